// Moves the projections' biases into ONNX Runtime's MultiHeadAttention, which
// adds them while it splits the heads.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/fuse/attention/emitter.h"

namespace graphir::attention {
namespace {

constexpr size_t kBiasInput = 3;
// A projection without a bias gets this many zeros at most.
constexpr int64_t kWidestProjection = 1 << 20;

bool IsProjection(const Value* value) {
  return value && value->type().rank() == 3 &&
         IsFloat(value->type().element_type()) &&
         value->type().dims()[2].size() > 0 &&
         value->type().dims()[2].size() <= kWidestProjection;
}

// `value` as `lhs + rhs`, where that is a bias and nothing else needs the sum.
std::optional<ArithmeticView> ViewBias(const Value& value, const Graph& graph) {
  const Node* node = ProducerIn(graph, value);
  std::optional<ArithmeticView> sum =
      node ? ViewArithmetic(*node) : std::nullopt;
  if (!sum || sum->op != ops::kAdd || !value.has_one_use()) return std::nullopt;
  if (ViewConstant(*sum->lhs)) std::swap(sum->lhs, sum->rhs);
  if (!ViewConstant(*sum->rhs) ||
      !HaveSameShape(sum->lhs->type(), value.type()) ||
      !std::ranges::equal(sum->rhs->type().dims(), value.type().dims().last(1)))
    return std::nullopt;
  return sum;
}

Tensor ZeroBias(const Type& projection) {
  const int64_t width = projection.dims().back().size();
  return Tensor::FromDoubles(projection.element_type(), {width},
                             std::vector<double>(width));
}

}  // namespace

Pass::Result AbsorbBiases(Node& node, PassContext& context) {
  if (!Applies(node, ort::kMultiHeadAttention) || node.input(kBiasInput) ||
      !context.target().domains.Find(ort::kMultiHeadAttention.domain()))
    return false;
  std::array<std::optional<ArithmeticView>, kBiasInput> sums;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (!IsProjection(node.input(i))) return false;
    sums[i] = ViewBias(*node.input(i), node.graph());
  }
  if (std::ranges::none_of(sums,
                           [](const auto& sum) { return sum.has_value(); }))
    return false;

  Rewrite rewrite(context, node, "attention.biases", "attention");
  NodeSpec spec = SpecOf(node);
  Values biases;
  for (size_t i = 0; const std::optional<ArithmeticView>& sum : sums) {
    Value*& input = spec.inputs[i++];
    biases.push_back(sum ? sum->rhs
                         : rewrite.Constant(ZeroBias(input->type())));
    if (!sum) continue;
    rewrite.Cover(*input->producer());
    input = sum->lhs;
  }
  spec.inputs.resize(std::max(spec.inputs.size(), kBiasInput + 1));
  spec.inputs[kBiasInput] =
      rewrite.Emit(ops::kConcat, std::move(biases), {{"axis", 0}});
  const Values results = rewrite.Emit(std::move(spec));
  for (size_t i = 0; i < results.size(); ++i)
    rewrite.Replace(node.output(i), results[i]);
  return rewrite.Commit();
}

}  // namespace graphir::attention
