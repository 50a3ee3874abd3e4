#include "graphir/eval/compare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graphir/eval/evaluator.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/effects.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"
#include "lib/text/table.h"

namespace graphir {
namespace {

// A right rewrite differs, in float64, by the rounding of its constants. For
// float32 that is dominated by exporters' five-digit constants, which move GELU
// by 3e-5; its erf and tanh forms are 4.7e-4 apart.
constexpr double kLeastTolerance = 5e-5;

struct Difference {
  double worst = 0;
  std::string mismatch = {};
  bool has_number = false;

  void Merge(Difference other) {
    worst = std::max(worst, other.worst);
    has_number |= other.has_number;
    if (mismatch.empty()) mismatch = std::move(other.mismatch);
  }
};

// So that an element near zero is judged by the size of its fellows. The median
// is not moved by the huge numbers that stand for masked positions.
double TypicalSize(const Tensor& tensor) {
  std::vector<double> sizes;
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    const double size = std::abs(tensor.DoubleAt(i));
    if (size > 0 && size < 1e30) sizes.push_back(size);
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

Difference Differ(const Tensor& a, const Tensor& b, double tolerance) {
  if (a.type() != b.type()) {
    return {HUGE_VAL, absl::StrCat(a.type().ToString(), " against ",
                                   b.type().ToString())};
  }
  if (!a.is_numeric())
    return a == b ? Difference{.has_number = true}
                  : Difference{HUGE_VAL, "other data"};
  const bool exact = !IsFloat(a.element_type());
  const double typical = exact ? 0 : TypicalSize(a);
  Difference difference;
  double worst_wrong = -1;
  for (int64_t i = 0; i < a.num_elements(); ++i) {
    const double x = a.DoubleAt(i);
    const double y = b.DoubleAt(i);
    difference.has_number |= !std::isnan(x);
    if (exact ? a.IntAt(i) == b.IntAt(i)
              : x == y || (std::isnan(x) && std::isnan(y)))
      continue;
    const double error = std::isfinite(x - y) ? std::abs(x - y) : HUGE_VAL;
    difference.worst = std::max(difference.worst, error);
    const bool close = !exact && std::isfinite(error) &&
                       error <= tolerance * (std::abs(x) + typical);
    if (close || error <= worst_wrong) continue;
    worst_wrong = error;
    difference.mismatch =
        absl::StrFormat("element %d is %.9g against %.9g", i, x, y);
  }
  return difference;
}

Difference Differ(const Datum& a, const Datum& b, double tolerance) {
  if (a.tensor() && b.tensor())
    return Differ(*a.tensor(), *b.tensor(), tolerance);
  if (a.is_empty() && b.is_empty()) return {};
  if (!a.sequence() || !b.sequence() ||
      a.sequence()->size() != b.sequence()->size()) {
    return {HUGE_VAL, "another kind of value, or another length"};
  }
  Difference difference;
  for (size_t i = 0; i < a.sequence()->size(); ++i) {
    difference.Merge(Differ((*a.sequence())[i], (*b.sequence())[i], tolerance));
  }
  return difference;
}

// The constants of a 16-bit model are only as exact as that type.
double ToleranceFor(const Module& module) {
  double tolerance = kLeastTolerance;
  ForEachNode(module, [&](const Node& node) {
    for (const Value* input : node.inputs()) {
      const ElementType element =
          input ? input->type().element_type() : ElementType::kUnknown;
      if (IsFloat(element)) tolerance = std::max(tolerance, Epsilon(element));
    }
  });
  return tolerance;
}

// Float64 would hide a changed element type, so types are compared apart.
std::string InterfaceOf(const Module& module) {
  std::map<std::string, std::string_view> inputs;
  std::map<std::string, std::string_view> outputs;
  for (const Value* input : module.main().inputs()) {
    inputs[QuoteUnlessWord(input->name())] =
        ToString(input->type().element_type());
  }
  for (const GraphOutput& output : module.main().outputs()) {
    outputs[QuoteUnlessWord(output.name())] =
        ToString(RefineType(output.value().type(), output.declared_type())
                     .element_type());
  }
  return absl::StrCat(
      "(", absl::StrJoin(inputs, ", ", absl::PairFormatter(": ")), ") -> (",
      absl::StrJoin(outputs, ", ", absl::PairFormatter(": ")), ")");
}

absl::Status CheckNotRandom(const Module& module) {
  const EffectAnalysis effects(module);
  absl::Status status;
  ForEachNode(module, [&](const Node& node) {
    if (effects.EffectOf(node) == Effect::kRandom) {
      status.Update(absl::FailedPreconditionError(
          Describe(node) + " is random, so its results cannot be compared"));
    }
  });
  return status;
}

absl::StatusOr<std::string> FirstDivergence(const Module& a, const Module& b,
                                            const NamedData& inputs,
                                            EvalOptions options,
                                            double tolerance) {
  NamedData expected;
  options.observe = [&](const Value& value, const Datum& datum) {
    expected[value.name()] = datum;
  };
  GRAPHIR_RETURN_IF_ERROR(Evaluate(a, inputs, options).status());
  expected.erase("");
  std::string first;
  options.observe = [&](const Value& value, const Datum& datum) {
    const auto namesake = expected.find(value.name());
    if (!first.empty() || namesake == expected.end()) return;
    const std::string mismatch =
        Differ(namesake->second, datum, tolerance).mismatch;
    if (!mismatch.empty()) {
      first = absl::StrCat(Describe(value), ", from ",
                           value.producer()->op().ToString(), ": ", mismatch);
    }
  };
  GRAPHIR_RETURN_IF_ERROR(Evaluate(b, inputs, options).status());
  return first;
}

}  // namespace

bool Comparison::equal() const {
  return interface_mismatch.empty() &&
         std::ranges::all_of(outputs, [](const OutputComparison& output) {
           return output.mismatch.empty();
         });
}

std::string Comparison::ToText() const {
  if (!interface_mismatch.empty())
    return absl::StrCat("the interfaces differ: ", interface_mismatch, "\n");
  std::vector<TableRow> rows = {{"output", "worst error"}};
  for (const OutputComparison& output : outputs) {
    rows.push_back(
        {QuoteUnlessWord(output.name),
         absl::StrFormat("%.2e", output.worst_error),
         output.mismatch.empty() ? "agrees" : "differs: " + output.mismatch});
  }
  std::string text = FormatTable(rows, 1);
  if (!first_divergence.empty())
    absl::StrAppend(&text, "\nfirst to diverge: ", first_divergence, "\n");
  return text;
}

absl::StatusOr<Comparison> Compare(const Module& a, const Module& b,
                                   const std::vector<NamedData>& trials,
                                   const CompareOptions& options) {
  if (InterfaceOf(a) != InterfaceOf(b))
    return Comparison{InterfaceOf(a) + " against " + InterfaceOf(b)};
  GRAPHIR_RETURN_IF_ERROR(Within(CheckNotRandom(a), "the first model"));
  GRAPHIR_RETURN_IF_ERROR(Within(CheckNotRandom(b), "the second model"));
  const double tolerance = std::max(ToleranceFor(a), ToleranceFor(b));
  const EvalOptions run{.backend = options.backend, .all_float64 = true};

  Comparison comparison;
  std::map<std::string, Difference> totals;
  const NamedData* first_bad = nullptr;
  for (const NamedData& inputs : trials) {
    const absl::StatusOr<NamedData> expected = Evaluate(a, inputs, run);
    GRAPHIR_RETURN_IF_ERROR(Within(expected.status(), "the first model"));
    const absl::StatusOr<NamedData> found = Evaluate(b, inputs, run);
    GRAPHIR_RETURN_IF_ERROR(Within(found.status(), "the second model"));
    for (const auto& [name, datum] : *expected) {
      totals[name].Merge(Differ(datum, found->at(name), tolerance));
      if (!first_bad && !totals[name].mismatch.empty()) first_bad = &inputs;
    }
  }
  for (const GraphOutput& output : a.main().outputs()) {
    const Difference& total = totals[output.name()];
    if (!total.has_number && !first_bad) {
      return absl::FailedPreconditionError(absl::StrCat(
          "output ", Quote(output.name()),
          " is empty or all NaN on these inputs, so it shows nothing"));
    }
    comparison.outputs.push_back({output.name(), total.worst, total.mismatch});
  }
  if (first_bad) {
    GRAPHIR_ASSIGN_OR_RETURN(comparison.first_divergence,
                             FirstDivergence(a, b, *first_bad, run, tolerance));
  }
  return comparison;
}

}  // namespace graphir
