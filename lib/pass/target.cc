#include "graphir/pass/target.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/advice.h"
#include "lib/ops/builtin_ops.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using Emitted = absl::StatusOr<std::vector<Value*>>;

// Before opset `since`, the inputs after the first were attributes, with these
// names. They were all lists of integers.
Lowering InputsSince(int64_t since, std::vector<std::string_view> names) {
  return [since, names = std::move(names)](const Builder& builder,
                                           NodeSpec spec) -> Emitted {
    for (; builder.graph().opset() < since && spec.inputs.size() > 1;
         spec.inputs.pop_back()) {
      const size_t index = spec.inputs.size() - 2;
      if (!spec.inputs.back()) continue;
      const std::optional<Tensor> list = ViewConstant(*spec.inputs.back());
      if (index >= names.size() || !list ||
          list->element_type() != ElementType::kI64)
        return Invalid(advice::NeedsOpset(since));
      spec.attributes.Set(names[index], list->ToInts());
    }
    return EmitAsIs(builder, std::move(spec));
  };
}

// Before opset 18, equal parts needed no count.
Emitted LowerSplit(const Builder& builder, NodeSpec spec) {
  if (builder.graph().opset() < 18) spec.attributes.Erase("num_outputs");
  return InputsSince(13, {"split"})(builder, std::move(spec));
}

// Before opset 11, the bounds were attributes.
Emitted LowerClip(const Builder& builder, NodeSpec spec) {
  for (; builder.graph().opset() < 11 && spec.inputs.size() > 1;
       spec.inputs.pop_back()) {
    if (!spec.inputs.back()) continue;
    const auto bound = ViewScalar(*spec.inputs.back());
    if (!bound || RoundTo(ElementType::kF32, bound->number) != bound->number)
      return Invalid(advice::NeedsOpset(11));
    spec.attributes.Set(spec.inputs.size() == 2 ? "min" : "max", bound->number);
  }
  return EmitAsIs(builder, std::move(spec));
}

}  // namespace

const Lowerings& OpsetSpellings() {
  static const absl::NoDestructor kSpellings([] {
    Lowerings all = {{ops::kClip, LowerClip},
                     {ops::kPad, InputsSince(11, {"pads"})},
                     {Op("ReduceSum"), InputsSince(13, {"axes"})},
                     {ops::kSlice, InputsSince(10, {"starts", "ends", "axes"})},
                     {ops::kSplit, LowerSplit},
                     {ops::kSqueeze, InputsSince(13, {"axes"})},
                     {ops::kUnsqueeze, InputsSince(13, {"axes"})}};
    for (const auto& [op, info] : StandardOps()) {
      if (info.Has(Trait::kReduces)) all.emplace(op, InputsSince(18, {"axes"}));
    }
    return all;
  }());
  return *kSpellings;
}

absl::Status CheckLegal(const Node& node, const Target& target) {
  if (const std::optional<std::string> lack = target.legal.Lack(node))
    return Invalid("needs ", *lack, ", which ", target.name, " lacks");
  return target.limits ? target.limits(node) : absl::OkStatus();
}

Emitted EmitAsIs(const Builder& builder, NodeSpec spec) {
  const auto outputs = builder.Create(std::move(spec)).outputs();
  return std::vector<Value*>(outputs.begin(), outputs.end());
}

}  // namespace graphir
