#include "lib/eval/rounding_check.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "lib/eval/cpu/widened.h"

namespace graphir {
namespace {

// Two equivalent computations round at other places, so either may be the
// luckier by a few times, and the original may happen to be exact.
constexpr double kTimesOriginalError = 8;
constexpr double kEpsilons = 16;

}  // namespace

double RoundingCheck::ToleranceOf(const Module& module) {
  // Attributes are float32 in any model.
  double epsilon = Epsilon(ElementType::kF32);
  const auto see = [&](const Value* value) {
    if (value && IsFloat(value->type().element_type()))
      epsilon = std::max(epsilon, Epsilon(value->type().element_type()));
  };
  ForEachNode(module, [&](const Node& node) {
    for (const Value* input : node.inputs()) see(input);
    for (const Value* output : node.outputs()) see(output);
  });
  return kEpsilons * epsilon;
}

void RoundingCheck::Add(Side side, const Datum& exact, const Datum& computed) {
  // At this tolerance, only infinities, NaNs and integers can mismatch.
  constexpr double kAnyFiniteError = 1e100;
  if (side == kOriginal) {
    original_.Merge(Differ(exact, cpu::Widened(computed), kAnyFiniteError));
  } else {
    replacements_.emplace_back(exact, cpu::Widened(computed));
  }
}

Difference RoundingCheck::Judge(double tolerance) const {
  Difference total;
  const auto add = [&](const Tensor& exact, const Tensor& computed) {
    const std::vector<double> slack(exact.num_elements(),
                                    kTimesOriginalError * original_.worst);
    total.Merge(Differ(exact, computed, tolerance, slack));
  };
  for (const auto& [exact, computed] : replacements_) {
    if (exact.tensor() && computed.tensor()) {
      add(*exact.tensor(), *computed.tensor());
    } else if (exact.sequence() && computed.sequence() &&
               exact.sequence()->size() == computed.sequence()->size()) {
      for (size_t i = 0; i < exact.sequence()->size(); ++i)
        add((*exact.sequence())[i], (*computed.sequence())[i]);
    } else {
      total.Merge(Differ(exact, computed, tolerance));
    }
  }
  if (!original_.mismatch.empty()) total.mismatch.clear();
  return total;
}

}  // namespace graphir
