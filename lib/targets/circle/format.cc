// What every Circle or TFLite model needs of a pipeline.

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "lib/ops/declared_types.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/targets/circle/circle.h"
#include "lib/targets/circle/litert/aliases.h"
#include "lib/targets/circle/ops/ops.h"
#include "lib/targets/circle/result_types.h"

namespace graphir::circle {
namespace {

// Whether it holds the integers of a quantised operand, or ones made from them.
bool NeedsScale(const Value& result) {
  const ElementType element = result.type().element_type();
  return BitWidth(element) <= 16 &&
         std::ranges::any_of(
             result.producer()->inputs(), [&](const Value* input) {
               return input && input->type().element_type() == element &&
                      QuantizationOf(*input);
             });
}

class CircleFile final : public Format {
  // A model that is yet to be converted to ONNX gets its opset then.
  std::optional<Pass> FirstPass(const Target& target) const override {
    if (std::max(target.opset, target.max_opset) <= 0 ||
        !target.domains.Find(kDomain))
      return std::nullopt;
    return Pass("raise-opset", [](PassContext& context) {
      return Invalid(context.target().opset > 0 ? "--opset" : "--max-opset",
                     " is for ONNX; Circle and TFLite models have none");
    });
  }

  std::optional<Pass> Conclude(Module& module) const override {
    DeclareKnownSizes(module);
    return CopyAliases();
  }

  void DeclareTypes(Node& node) const override {
    if (Dialect::Of(node)) DeclareResultTypes(node);
  }

  // The numeric check cannot tell: a value's scale is not among its elements.
  std::optional<std::string> HarmOf(
      const check::PendingRewrite& rewrite) const override {
    // As they will be after the commit.
    HashMap<const Value*, std::optional<Quantization>> scales;
    for (const auto& [old, with] : rewrite.values) {
      const std::optional<Quantization> own = QuantizationOf(*with);
      const std::optional<Quantization> wanted = QuantizationOf(*old);
      const bool inherits = &with->graph() == &rewrite.replacement &&
                            with->name().empty() && !own;
      if (scales.try_emplace(with, inherits ? wanted : own).first->second !=
          wanted)
        return "would change the scale or zero point of " + Describe(*old);
    }
    for (const Node& node : rewrite.replacement.nodes()) {
      for (const Value* result : node.outputs()) {
        if (!result || scales.contains(result)) continue;
        if (!result->type().is_known()) {
          return absl::StrCat("needs the type of a result of ",
                              node.op().name(),
                              ", which graphir cannot work out");
        }
        if (!result->is_dead() && !QuantizationOf(*result) &&
            NeedsScale(*result)) {
          return absl::StrCat("would leave the result of ", node.op().name(),
                              " without a scale and zero point");
        }
      }
    }
    return std::nullopt;
  }
};

}  // namespace

const Format& CircleFormat() {
  static const absl::NoDestructor<CircleFile> kFormat;
  return *kFormat;
}

}  // namespace graphir::circle
