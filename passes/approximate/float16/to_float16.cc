#include "graphir/passes/to_float16.h"

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/eval/inputs.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "passes/approximate/float16/widths.h"
#include "passes/approximate/numbers.h"
#include "passes/approximate/site.h"
#include "passes/common/builtins.h"
#include "passes/common/integer_builtins.h"

namespace graphir {

namespace approximate {
namespace {

using enum ElementType;

// Ten times what the rounding of operands and results should cost.
constexpr double kMostErrorAtSite = 0.01;
// Fewer are not worth a Cast.
constexpr int64_t kLeastStoredElements = 256;
constexpr int kHalfDequantizeVersion = 3;

// For each operand of a node: its data in float16, if it is a constant.
using Halves = std::vector<std::optional<Tensor>>;

Value* AsHalf(Emitter& emit, Value* x) {
  const auto cast = x->producer() ? ViewCast(*x->producer()) : std::nullopt;
  return cast && ElementOf(cast->input) == kF16 ? cast->input
                                                : emit.Cast(x, kF16);
}

// It goes through no lowering, as the node has the target's form already.
Values Again(Emitter& emit, const Node& node, Values operands) {
  NodeSpec spec = SpecOf(node);
  spec.inputs = std::move(operands);
  Node& copy = emit.builder().Create(std::move(spec));
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!node.output(i)) copy.OmitOutput(i);
  }
  if (builtins::IsBuiltin(node)) {
    copy.set_notes(node.notes());
    for (Value* result : copy.outputs()) {
      if (result)
        result->set_declared_type(node.output(result->index())->type());
    }
  }
  InferTypes(copy);
  return {copy.outputs().begin(), copy.outputs().end()};
}

class Halver {
 public:
  Halver(PassContext& context, Widths widths)
      : context_(context), widths_(std::move(widths)) {}

  std::vector<Site> FindSites() {
    for (const auto& [node, reason] : widths_.reasons)
      context_.NoteRefusal("float16", reason, *node);
    std::vector<Site> sites;
    ForEachNode(context_.module(), [&](Node& node) {
      Site site{{&node}, "float16"};
      const Halves weights = HalvesOf(node, kLeastStoredElements);
      for (const std::optional<Tensor>& half : weights)
        site.bytes +=
            half ? 2.0 * static_cast<double>(half->bytes().size()) : 0;
      if (widths_.halved.contains(&node))
        site.forms.push_back({"float16", "float16", site.bytes / 2,
                              Computing(HalvesOf(node, 0))});
      if (site.bytes > 0)
        site.forms.push_back({"float16.weights", "float16 weights",
                              site.bytes / 2, Storing(weights)});
      if (!site.forms.empty()) sites.push_back(std::move(site));
    });
    return sites;
  }

 private:
  Halves HalvesOf(const Node& node, int64_t least_elements) {
    Halves halves(node.inputs().size());
    const bool may_store =
        builtins::IsBuiltin(node)
            ? builtins::IsAllPlain(node) &&
                  context_.effects().EffectOf(node) == Effect::kNone &&
                  NodeModel::CanHold(node)
            : CanHalve(node);
    for (size_t i = 0; may_store && i < halves.size(); ++i) {
      const std::optional<Tensor> data =
          HalvesOperand(node, i) ? ViewConstant(*node.input(i)) : std::nullopt;
      if (!data || data->num_elements() < least_elements) continue;
      const auto [found, is_new] = halves_.try_emplace(node.input(i));
      if (is_new && FitsFloat16(*data))
        found->second = SpilledAs(kF16, data->dims(), FloatsOf(*data));
      halves[i] = found->second;
    }
    return halves;
  }

  Writer Computing(Halves halves) const {
    return [halves = std::move(halves), &target = context_.target()](
               Emitter& emit, const Node& node, Values operands) {
      for (size_t i = 0; i < operands.size(); ++i) {
        if (const std::optional<Tensor>& half = halves[i]) {
          operands[i] = emit.Constant(*half);
        } else if (HalvesOperand(node, i)) {
          operands[i] = AsHalf(emit, operands[i]);
        }
      }
      Values results = Again(emit, node, std::move(operands));
      RequireRunnable(*results.front()->producer(), target);
      for (size_t i = 0; i < results.size(); ++i) {
        if (node.output(i) && ElementOf(node.output(i)) == kF32)
          results[i] = emit.Cast(results[i], kF32);
      }
      return results;
    };
  }

  Writer Storing(Halves halves) const {
    return [halves = std::move(halves), &target = context_.target()](
               Emitter& emit, const Node& node, Values operands) {
      for (size_t i = 0; i < operands.size(); ++i) {
        const std::optional<Tensor>& half = halves[i];
        if (!half) continue;
        Value* stored = emit.Constant(*half);
        operands[i] =
            builtins::IsBuiltin(node)
                ? builtins::CallWithScales(
                      {builtins::Named("DEQUANTIZE"), {stored}},
                      kHalfDequantizeVersion, operands[i]->type(), {}, emit)
                : emit.Cast(stored, kF32);
        RequireRunnable(*operands[i]->producer(), target);
      }
      return Again(emit, node, std::move(operands));
    };
  }

  static void RequireRunnable(const Node& node, const Target& target) {
    absl::Status status =
        target.accepts ? target.accepts(node) : absl::OkStatus();
    status.Update(CheckLegal(node, target));
    Require(status.ok(), status.message());
  }

  PassContext& context_;
  const Widths widths_;
  HashMap<const Value*, std::optional<Tensor>> halves_;
};

Pass::Result RunToFloat16(const ToFloat16Options& options,
                          PassContext& context) {
  GRAPHIR_RETURN_IF_ERROR(options.Validate());
  GRAPHIR_RETURN_IF_ERROR(CheckOutputBound(options.max_output_error, context));
  const Module& module = context.module();
  const bool made_up = context.model_inputs().empty();
  Calibration calibration(context, context.model_inputs());
  if (made_up)
    calibration.UseInputs(
        GenerateInputs(module).value_or(std::vector<NamedData>()));
  absl::StatusOr<HashSet<const Value*>> large =
      FindLargeValues(calibration, module);
  if (!made_up) GRAPHIR_RETURN_IF_ERROR(large.status());
  Widths widths;
  if (large.ok() && !calibration.empty()) {
    widths = ChooseWidths(module, *large);
  } else {
    calibration.UseInputs({});
    context.Warn(
        absl::StrCat("only weights become float16, as the model does not run "
                     "on made-up inputs: ",
                     advice::kGiveInputs));
  }
  return Narrow(
      Halver(context, std::move(widths)).FindSites(),
      {.at_outputs = options.max_output_error, .at_site = kMostErrorAtSite},
      calibration, context, made_up);
}

}  // namespace
}  // namespace approximate

absl::Status ToFloat16Options::Validate() const {
  return approximate::CheckBound("max-output-error", max_output_error);
}

Pass ToFloat16(const ToFloat16Options& options) {
  return Pass("to-float16", std::bind_front(approximate::RunToFloat16, options))
      .Approximating();
}

}  // namespace graphir
