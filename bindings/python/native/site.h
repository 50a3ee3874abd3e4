// A Rewrite, for the length of one callback.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_SITE_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_SITE_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "bindings/python/native/handles.h"
#include "graphir/pass/emitter.h"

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
  // As Emitter's. A callback emits into its region. A body gets the numbers of
  // the trip and the state. After a refusal, the results stand for nothing.
  using Numbers = std::vector<size_t>;
  using Region = std::function<Numbers(const Numbers&)>;
  Numbers If(size_t condition, const Region& then, const Region& otherwise,
             size_t num_outputs);
  Numbers Loop(size_t trips, const Numbers& state, const Region& body);
  Type TypeOf(size_t number) const;
  Value* At(size_t number) const;

  void Replace(const ValueHandle& old, size_t with);
  void InsertAfter(const ValueHandle& value, size_t with);
  void Cover(const NodeHandle& node);
  void AllowUnchecked() { rewrite().AllowUnchecked(); }
  void Refuse(std::string reason);

 private:
  Rewrite& rewrite() const;
  size_t Number(Value* value);
  Numbers Write(size_t num_outputs,
                const std::function<Values(Emitter&)>& write);
  Values Fill(const Region& region, Emitter& emitter, const Values& arguments);

  ModelPtr model_;
  Rewrite* rewrite_;
  Emitter* region_ = nullptr;  // While a callback fills one.
  Values values_;
};

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_SITE_H_
