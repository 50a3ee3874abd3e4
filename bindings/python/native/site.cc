#include "bindings/python/native/site.h"

#include "absl/cleanup/cleanup.h"
#include "bindings/python/native/edits.h"
#include "lib/driver/guards.h"

namespace graphir::python {

size_t Site::Use(const ValueHandle& handle) {
  const Node& site = rewrite().site();
  Value& value = handle.GetIn(model_);
  // A rule that looks through Casts has emitted its own for what it binds.
  const bool is_new = !GraphHandle(model_, value.graph()).Find();
  // Within the site's graph, Commit moves later nodes up.
  if (!is_new) Unwrap(driver::CheckInReach(value, site.graph(), nullptr));
  return Number(&value);
}

size_t Site::Constant(const Tensor& data) {
  return Number(rewrite().Constant(data));
}

std::vector<size_t> Site::Emit(const std::string& op,
                               const std::vector<std::optional<size_t>>& inputs,
                               Attributes attributes, size_t num_outputs) {
  NodeSpec spec{ParseOp(op),
                {},
                std::move(attributes),
                CheckedCount(num_outputs, "outputs")};
  for (const std::optional<size_t>& input : inputs)
    spec.inputs.push_back(input ? At(*input) : nullptr);
  return Write(num_outputs,
               [&](Emitter& emit) { return emit.Emit(std::move(spec)); });
}

Site::Numbers Site::If(size_t condition, const Region& then,
                       const Region& otherwise, size_t num_outputs) {
  return Write(num_outputs, [&](Emitter& emit) {
    return emit.If(
        At(condition), [&](Emitter& inner) { return Fill(then, inner, {}); },
        [&](Emitter& inner) { return Fill(otherwise, inner, {}); });
  });
}

Site::Numbers Site::Loop(size_t trips, const Numbers& state,
                         const Region& body) {
  Values initial;
  for (const size_t number : state) initial.push_back(At(number));
  const auto trip = [&](Emitter& inner, Value* number, Values arguments) {
    arguments.insert(arguments.begin(), number);
    return Emitter::Trip{Fill(body, inner, arguments)};
  };
  return Write(state.size(), [&](Emitter& emit) {
    return emit.Loop(At(trips), nullptr, initial, trip);
  });
}

// A refusal must not unwind through Python's frames, so it ends here.
Site::Numbers Site::Write(size_t num_outputs,
                          const std::function<Values(Emitter&)>& write) {
  Values results(num_outputs);
  rewrite().Write(
      [&](Emitter& emit) { results = write(region_ ? *region_ : emit); });
  Numbers numbers;
  for (Value* result : results) numbers.push_back(Number(result));
  return numbers;
}

Values Site::Fill(const Region& region, Emitter& emitter,
                  const Values& arguments) {
  const absl::Cleanup leave = [this, outer = std::exchange(region_, &emitter)] {
    region_ = outer;
  };
  Numbers numbers;
  for (Value* argument : arguments) numbers.push_back(Number(argument));
  Values results;
  for (const size_t number : region(numbers)) results.push_back(At(number));
  return results;
}

Type Site::TypeOf(size_t number) const {
  return At(number) ? At(number)->type() : Type();
}

void Site::Replace(const ValueHandle& old, size_t with) {
  Value& value = old.GetIn(model_);
  Unwrap(driver::CheckBeside(value, rewrite().site()));
  rewrite().Replace(&value, At(with));
}

void Site::InsertAfter(const ValueHandle& value, size_t with) {
  rewrite().InsertAfter(&value.GetIn(model_), At(with));
}

void Site::Cover(const NodeHandle& node) {
  Unwrap(driver::CheckBeside(node.Get(), rewrite().site()));
  rewrite().Cover(node.Get());
}

void Site::Refuse(std::string reason) { rewrite().Refuse(std::move(reason)); }

Value* Site::At(size_t number) const {
  rewrite();
  return values_.at(number);
}

Rewrite& Site::rewrite() const {
  if (!rewrite_) throw StaleHandleError("the rewrite is over");
  model_->Read();
  return *rewrite_;
}

size_t Site::Number(Value* value) {
  values_.push_back(value);
  return values_.size() - 1;
}

}  // namespace graphir::python
