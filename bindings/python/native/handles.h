// Weak handles to the IR, and edits that check their preconditions.
//
// Python keeps objects for as long as it likes, and a mistake there must raise.
// So a handle finds its object anew on each use, and each edit leaves a module
// that passes Verify. All of this runs under the interpreter's lock, and throws
// Error.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_HANDLES_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_HANDLES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/graph.h"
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
    explicit Reading(Model& model) : model_(model), module_(model.Typed()) {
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

  Model(Module module, std::string format)
      : module_(std::move(module)), format_(std::move(format)) {}

  // Shares the weights.
  std::shared_ptr<Model> Copy();

  Module& Read();
  // The same, with types that are up to date.
  Module& Typed();
  Module& Edit();

  // Reserves the module for a pipeline on this thread. One that fails leaves it
  // half changed, so then all of its handles raise from there on.
  Module& BeginPipeline();
  void EndPipeline(bool succeeded);

  // "onnx", "circle" or "tflite".
  const std::string& format() const { return format_; }
  void set_format(std::string format) { format_ = std::move(format); }

  // These grow whenever something may have been erased, or was edited.
  uint64_t epoch() const { return epoch_; }
  uint64_t edits() const { return edits_; }

  void NoteErasure() { ++epoch_; }
  void ForgetTypes() { has_types_ = false; }

 private:
  Module module_;
  std::string format_;
  std::optional<std::thread::id> pipeline_thread_;
  Access access_ = Access::kNone;
  int readers_ = 0;
  uint64_t epoch_ = 0;
  uint64_t edits_ = 0;
  bool has_types_ = true;
  bool abandoned_ = false;
};

using ModelPtr = std::shared_ptr<Model>;

class Handle {
 public:
  const ModelPtr& model() const { return model_; }
  // Among handles of one class, equal only for the same object.
  std::pair<uintptr_t, uintptr_t> key() const {
    return {reinterpret_cast<uintptr_t>(model_.get()), id_};
  }

 protected:
  Handle(ModelPtr model, uintptr_t id) : model_(std::move(model)), id_(id) {}

  ModelPtr model_;
  uintptr_t id_;
};

// In each handle, Find gives null where Get throws StaleHandleError.

class NodeHandle : public Handle {
 public:
  NodeHandle(ModelPtr model, const Node& node)
      : Handle(std::move(model), node.id()) {}

  Node* Find() const { return model_->Read().FindNode(id_); }
  Node& Get() const;
};

class GraphHandle : public Handle {
 public:
  GraphHandle(ModelPtr model, const Graph& graph);

  Graph* Find() const;
  Graph& Get() const;

 private:
  std::optional<uint32_t> parent_;
  std::optional<Op> function_;
};

class ValueHandle : public Handle {
 public:
  ValueHandle(const ModelPtr& model, Value& value);

  // O(1), unless it is an input or constant that has lost the use by which it
  // was last seen.
  Value* Find() const;
  Value& Get() const;
  // Also fails unless it belongs to `model`.
  Value& GetIn(const ModelPtr& model) const;

 private:
  Value* Search() const;
  void Remember(Value& value) const;

  GraphHandle graph_;
  bool is_result_;
  // Its producer or else a user, and where it stands there.
  mutable std::optional<uint32_t> witness_;
  mutable size_t index_ = 0;
  // Good for as long as the model is in this epoch.
  mutable Value* value_ = nullptr;
  mutable uint64_t epoch_ = 0;
};

// "Add", or "com.microsoft.Gelu".
Op ParseOp(const std::string& text);

// Bounds what a slip can allocate.
size_t CheckedCount(size_t count, const char* what);

// Fails unless a node of `graph` that stands before `before`, or else at the
// end, may use `value`.
void RequireInReach(const Value& value, const Graph& graph, const Node* before);

NodeHandle AddNode(const GraphHandle& graph, const std::string& op,
                   const std::vector<std::optional<ValueHandle>>& inputs,
                   Attributes attributes, size_t num_outputs,
                   const std::optional<NodeHandle>& before);
void AddOutput(const GraphHandle& graph, const ValueHandle& value,
               std::string name);
void RemoveOutput(const GraphHandle& graph, size_t index);
void SetInput(const NodeHandle& node, size_t index,
              const std::optional<ValueHandle>& value);
// Nothing removes it.
void SetAttribute(const NodeHandle& node, const std::string& name,
                  std::optional<Attribute> value);
void Erase(const NodeHandle& node);
void Rename(const ValueHandle& value, std::string name);
// All but the uses by the node that computes `with`.
void ReplaceUses(const ValueHandle& value, const ValueHandle& with);

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_HANDLES_H_
