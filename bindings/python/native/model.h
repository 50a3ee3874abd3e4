// A module that Python holds. All of this runs under the interpreter's lock,
// and throws Error.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_MODEL_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_MODEL_H_

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

namespace graphir::python {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct StaleHandleError : Error {
  using Error::Error;
};

void Unwrap(const absl::Status& status);

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  Unwrap(result.status());
  return *std::move(result);
}

// What a callback may do with the module that a pipeline is working on.
enum class Access : uint8_t { kNone, kRead, kEdit };

// A module, and who may use it now.
class Model {
 public:
  // Keeps edits out, so that the interpreter's lock can be released.
  class Reading {
   public:
    explicit Reading(Model& model) : model_(model), module_(model.Whole()) {
      ++model_.readers_;
    }
    Reading(const Reading&) = delete;
    ~Reading() { --model_.readers_; }
    const Module& module() const { return module_; }

   private:
    Model& model_;
    const Module& module_;
  };

  // Lends the module to a callback of its pipeline.
  class Loan {
   public:
    Loan(Model& model, Access access)
        : model_(model), before_(std::exchange(model.access_, access)) {
      ++model_.epoch_;
    }
    Loan(const Loan&) = delete;
    ~Loan() { model_.access_ = before_; }

   private:
    Model& model_;
    Access before_;
  };

  // Types are inferred when they are first needed.
  Model(Module module, std::string format);

  // Shares the weights.
  std::shared_ptr<Model> Copy();

  Module& Read();
  // The same, with types that are up to date.
  Module& Typed();
  // The same again, for work that may read weights.
  Module& Whole();
  Module& Edit();

  // Fails if a mapped file has been written in place. Reading the weights would
  // then give other numbers, or end the process.
  void RequireFilesIntact() const;

  // Reserves a new copy for a pipeline on this thread. One that fails leaves it
  // half changed, so then all of its handles raise from there on.
  Module& BeginPipeline();
  void EndPipeline(bool succeeded, bool inferred_types);

  // "onnx", "circle" or "tflite".
  const std::string& format() const { return format_; }
  void set_format(std::string format) { format_ = std::move(format); }

  // These grow whenever something may have been erased, or was edited.
  uint64_t epoch() const { return epoch_; }
  uint64_t edits() const { return edits_; }

  void NoteErasure() { ++epoch_; }
  // For an edit that may have changed types.
  void ForgetTypes() { types_ = Types::kStale; }

 private:
  enum class Types : uint8_t { kMissing, kStale, kFresh };

  struct MappedFile {
    std::string path;
    struct stat when_loaded;
    Buffer mapping;  // So that no other file gets its inode.
  };

  Module module_;
  // A pipeline may give the module another, which lasts only as long as it.
  std::shared_ptr<const OpRegistry> registry_;
  std::vector<MappedFile> files_;
  std::string format_;
  std::optional<std::thread::id> pipeline_thread_;
  Access access_ = Access::kNone;
  int readers_ = 0;
  uint64_t epoch_ = 0;
  uint64_t edits_ = 0;
  Types types_ = Types::kMissing;
  bool abandoned_ = false;
};

using ModelPtr = std::shared_ptr<Model>;

// What `declared` should say now that an edit has taken the inferred type from
// `before` to `after`. Runtimes trust declared types.
Type Revised(const Type& declared, const Type& before, const Type& after);

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_MODEL_H_
