// Shows on a terminal what the command is busy with, once that takes a while.

#ifndef GRAPHIR_TOOLS_PROGRESS_H_
#define GRAPHIR_TOOLS_PROGRESS_H_

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace graphir::tool {

// It draws one line on standard error, and does nothing unless that is a
// terminal. Call Stop before writing anything else.
class Progress {
 public:
  explicit Progress(bool wanted = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Stop(); }

  void Show(std::string stage);
  // Erases the line for good.
  void Stop();

 private:
  void Draw();

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::string stage_;
  std::thread drawer_;
};

}  // namespace graphir::tool

#endif  // GRAPHIR_TOOLS_PROGRESS_H_
