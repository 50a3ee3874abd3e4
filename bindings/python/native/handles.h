// Weak handles to the IR.
//
// Python keeps objects for as long as it likes, and a mistake there must raise.
// So a handle finds its object anew on each use. All of this runs under the
// interpreter's lock, and throws Error.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_HANDLES_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_HANDLES_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "bindings/python/native/model.h"
#include "graphir/ir/graph.h"

namespace graphir::python {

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

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_HANDLES_H_
