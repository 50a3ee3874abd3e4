#include "tools/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace graphir::tool {
namespace {

bool IsTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && kind && std::string_view(kind) != "dumb";
}

}  // namespace

Progress::Progress(bool wanted) {
  if (wanted && IsTerminal()) drawer_ = std::thread([this] { Draw(); });
}

void Progress::Show(std::string stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = std::move(stage);
}

void Progress::Stop() {
  if (!drawer_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  drawer_.join();
}

void Progress::Draw() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval(500);
  constexpr const char* kEraseLine = "\r\x1b[K";
  const Clock::time_point start = Clock::now();
  bool drawn = false;
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, kInterval, [&] { return stopping_; })) {
    const std::chrono::duration<double> spent = Clock::now() - start;
    std::fprintf(stderr, "%s%.1f s  %s", kEraseLine, spent.count(),
                 stage_.c_str());
    drawn = true;
  }
  if (drawn) std::fputs(kEraseLine, stderr);
}

}  // namespace graphir::tool
