#include "lib/eval/rounding_check.h"

#include <algorithm>
#include <cmath>

#include "graphir/ir/walk.h"
#include "lib/eval/cpu/widened.h"

namespace graphir {
namespace {

// Two equivalent computations round at other places, so either may be the
// luckier by a few times, and the original may happen to be exact.
constexpr double kTimesOriginalError = 8;
constexpr double kEpsilons = 16;

// Sequences of one length are compared tensor by tensor.
std::vector<std::pair<Datum, Datum>> PartsOf(const Datum& a, const Datum& b) {
  std::vector<std::pair<Datum, Datum>> parts;
  if (a.sequence() && b.sequence() &&
      a.sequence()->size() == b.sequence()->size()) {
    for (size_t i = 0; i < a.sequence()->size(); ++i)
      parts.emplace_back((*a.sequence())[i], (*b.sequence())[i]);
  } else {
    parts.emplace_back(a, b);
  }
  return parts;
}

// Which elements are off by more than any rounding. Empty unless both are
// numeric tensors of one type.
std::vector<bool> LostElements(const Tensor* exact, const Tensor* computed) {
  if (!exact || !computed || !exact->is_numeric() ||
      exact->type() != computed->type())
    return {};
  const bool is_float = IsFloat(exact->element_type());
  std::vector<bool> lost(exact->num_elements());
  for (int64_t i = 0; i < exact->num_elements(); ++i) {
    const double x = exact->DoubleAt(i);
    const double y = computed->DoubleAt(i);
    const bool same = x == y || (std::isnan(x) && std::isnan(y));
    lost[i] = is_float ? !same && !std::isfinite(x - y)
                       : exact->IntAt(i) != computed->IntAt(i);
  }
  return lost;
}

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
  if (side == kOriginal) {
    AddOriginal(exact, cpu::Widened(computed));
  } else {
    replacements_.emplace_back(exact, cpu::Widened(computed));
  }
}

void RoundingCheck::AddOriginal(const Datum& exact, const Datum& computed) {
  // At this tolerance, only kinds, shapes and strings are left to mismatch.
  constexpr double kAnyFiniteError = 1e100;
  Lost lost;
  Difference rest;
  for (const auto& [a, b] : PartsOf(exact, computed)) {
    lost.push_back(LostElements(a.tensor(), b.tensor()));
    rest.Merge(Differ(a, b, kAnyFiniteError, {}, lost.back()));
  }
  if (rest.mismatch.empty()) {
    original_error_ = std::max(original_error_, rest.worst);
    lost_.emplace_back(std::move(lost));
  } else {
    lost_.emplace_back();
  }
}

Difference RoundingCheck::Judge(double tolerance) const {
  Difference total;
  for (size_t trial = 0; trial < replacements_.size(); ++trial) {
    const std::optional<Lost> lost =
        trial < lost_.size() ? lost_[trial] : Lost();
    if (!lost) continue;
    const auto parts =
        PartsOf(replacements_[trial].first, replacements_[trial].second);
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& [exact, computed] = parts[i];
      const size_t size = exact.tensor() ? exact.tensor()->num_elements() : 0;
      const std::vector<double> slack(size,
                                      kTimesOriginalError * original_error_);
      std::vector<bool> exempt;
      if (i < lost->size() && (*lost)[i].size() == size) exempt = (*lost)[i];
      total.Merge(Differ(exact, computed, tolerance, slack, exempt));
    }
  }
  return total;
}

}  // namespace graphir
