// A Rewrite, for the length of one callback.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_SITE_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_SITE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings/python/native/handles.h"
#include "graphir/pass/rewrite.h"

namespace graphir::python {

// Its values may never come to be, so Python knows them by number and not by
// handle. After Close, each method throws StaleHandleError.
class Site {
 public:
  Site(ModelPtr model, Rewrite& rewrite)
      : model_(std::move(model)), rewrite_(&rewrite) {}

  void Close() { rewrite_ = nullptr; }

  size_t Use(const ValueHandle& handle);
  size_t Constant(const Tensor& data);
  std::vector<size_t> Emit(const std::string& op,
                           const std::vector<std::optional<size_t>>& inputs,
                           Attributes attributes, size_t num_outputs);
  Type TypeOf(size_t number) const;
  Value* At(size_t number) const;

  void Replace(const ValueHandle& old, size_t with);
  void Cover(const NodeHandle& node);
  void AllowUnchecked() { rewrite().AllowUnchecked(); }
  void Refuse(std::string reason);

 private:
  Rewrite& rewrite() const;
  void RequireBeside(const Node* node, const std::string& what) const;
  size_t Number(Value* value);

  ModelPtr model_;
  Rewrite* rewrite_;
  std::vector<Value*> values_;
};

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_SITE_H_
