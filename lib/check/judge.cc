#include "lib/check/judge.h"

#include <algorithm>
#include <cfenv>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/check/numbers.h"
#include "lib/eval/cpu/widened.h"
#include "lib/eval/difference.h"
#include "lib/text/literal_printer.h"

namespace graphir::check {
namespace {

// What float64 itself may lose on numbers near 1, as in `1 + erf(x)`.
constexpr double kFloat64Error = 1e-14;
// In place of the usual tolerance, so that a step in float32 shows.
constexpr double kFloat64Tolerance = 1e-11;
// Two equivalent computations round at other places, so either may be the
// luckier by a few times, and the source may happen to be exact.
constexpr double kTimesSourceError = 8;
constexpr double kEpsilonsOfResult = 8;
constexpr double kTimesDisturbance = 2;
// One disturbed run may by chance leave an element where it was.
constexpr int kLeastDisturbedRuns = 2;
constexpr int kMostDisturbedRuns = 16;
// If this many suspects remain and a run explains few, more runs will not help.
constexpr size_t kConclusiveSuspects = 64;

std::span<const Tensor> TensorsOf(const Datum& datum) {
  if (datum.sequence()) return *datum.sequence();
  return {datum.tensor(), datum.tensor() ? size_t{1} : 0};
}

std::string KindOf(const Datum& datum) {
  if (datum.sequence())
    return absl::StrCat("a sequence of ", datum.sequence()->size());
  return datum.tensor() ? "a tensor" : "nothing";
}

// Infinite if just one is NaN. Integers past 2^53 may differ as doubles do not.
double Distance(const Tensor& a, const Tensor& b, int64_t index) {
  const double x = a.DoubleAt(index);
  const double y = b.DoubleAt(index);
  if (!IsFloat(a.element_type()) && !IsFloat(b.element_type()))
    return a.IntAt(index) == b.IntAt(index) ? 0
                                            : std::max(std::abs(x - y), 1.0);
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  return std::isnan(x - y) ? HUGE_VAL : std::abs(x - y);
}

// A loop that makes no trip cannot know the dynamic sizes of what it would have
// stacked, and gives 0 for them.
bool MayComeFromEmptyLoop(const Tensor& source, const Tensor& result) {
  return source.element_type() == result.element_type() &&
         result.num_elements() == 0 &&
         std::ranges::equal(
             source.dims(), result.dims(),
             [](int64_t a, int64_t b) { return a == b || a == 0; });
}

bool HasLoop(const Module& module) {
  bool found = false;
  ForEachNode(module, [&](const Node& node) {
    found |= node.op() == ops::kLoop || node.op() == ops::kScan;
  });
  return found;
}

// Whether its operators round real numbers to integers, unseen within them.
bool HasQuantizedValues(const Module& module) {
  bool found = false;
  ForEachNode(module, [&](const Node& node) {
    for (const Value* output : node.outputs())
      found =
          found || (output && !IsPlain(*output) && ViewQuantization(*output));
  });
  return found;
}

bool HasFloats(const Module& module) {
  bool found = false;
  const auto see = [&](const Value* value) {
    const ElementType element =
        value ? value->type().element_type() : ElementType::kBool;
    found |= !IsInteger(element) && element != ElementType::kBool;
  };
  ForEachNode(module, [&](const Node& node) {
    std::ranges::for_each(node.inputs(), see);
    std::ranges::for_each(node.outputs(), see);
  });
  return found;
}

}  // namespace

// One tensor of an output, as both sides gave it in their own types.
struct Part {
  std::string output;
  size_t position;  // Within a sequence.
  Tensor source;
  Tensor result;

  // The same tensor from another run. Null if it has another shape there.
  const Tensor* In(const absl::StatusOr<NamedData>& run) const {
    if (!run.ok()) return nullptr;
    const std::span<const Tensor> tensors = TensorsOf(run->at(output));
    return position < tensors.size() &&
                   tensors[position].dims() == source.dims()
               ? &tensors[position]
               : nullptr;
  }
};

// An element that differs by `gap`, of which `allowed` is explained so far.
struct Suspect {
  size_t part;
  int64_t index;
  double gap = HUGE_VAL;
  double allowed = 0;
};

// The judging of one set of inputs.
class Judge::Inquiry {
 public:
  Inquiry(Judge& judge, const NamedData& inputs)
      : judge_(judge), inputs_(inputs) {}

  Judgement Decide(const NamedData& source, const NamedData& result) {
    for (const auto& [output, datum] : source)
      ScreenOutput(output, datum, result.at(output));
    if (suspects_.empty()) return std::move(judgement_);

    // Integer arithmetic does not round.
    const bool is_quantized = HasQuantizedValues(judge_.source_.module());
    if (!is_quantized && !HasFloats(judge_.source_.module())) {
      RecordMismatches(suspects_, Mismatch::Kind::kValue);
      return std::move(judgement_);
    }
    RunInFloat64();
    std::vector<Suspect> wrong;
    std::vector<Suspect> imprecise;
    WeighSuspects(wrong, imprecise);
    DisturbWhileItHelps(wrong, [&](uint64_t seed) {
      DropIfRounding(judge_.source_, source64_,
                     judge_.source_rounding_->WithRoundedConstants(seed),
                     wrong);
      DropIfRounding(judge_.result_, result64_,
                     judge_.result_rounding_->WithRoundedConstants(~seed),
                     wrong);
    });
    // Where huge terms cancel, float64 too depends on the order of a sum.
    DropIfRounding(judge_.source_, source64_,
                   judge_.source_rounding_->WithRoundedArithmetic(0), wrong,
                   Epsilon(ElementType::kF64) / Epsilon(ElementType::kF32));
    RecordMismatches(wrong, Mismatch::Kind::kValue);
    // Next to a tie, either step is right. Float64 has shown that no more than
    // that differs.
    if (!wrong.empty() || is_quantized) return std::move(judgement_);
    DisturbWhileItHelps(imprecise, [&](uint64_t seed) {
      DropIfRounding(judge_.source_, source64_,
                     judge_.source_rounding_->WithRoundedArithmetic(seed),
                     imprecise);
    });
    RecordMismatches(imprecise, Mismatch::Kind::kPrecision);
    return std::move(judgement_);
  }

 private:
  void ScreenOutput(const std::string& output, const Datum& source,
                    const Datum& result) {
    OutputJudgement& verdict = judgement_.outputs[output];
    const auto differ = [&](std::string expected, std::string found) {
      verdict = {HUGE_VAL, true, true,
                 Mismatch{Mismatch::Kind::kShape, std::move(expected),
                          std::move(found)}};
    };
    if (KindOf(source) != KindOf(result))
      return differ(KindOf(source), KindOf(result));
    for (size_t i = 0; i < TensorsOf(source).size(); ++i) {
      const Tensor& a = TensorsOf(source)[i];
      const Tensor& b = TensorsOf(result)[i];
      if (a.type() != b.type() &&
          !(MayComeFromEmptyLoop(a, b) && HasLoop(judge_.source_.module())))
        return differ(a.type().ToString(), b.type().ToString());
      if (!a.is_numeric() && a != b) return differ("some data", "other data");
      verdict.has_element |= a.num_elements() > 0;
      verdict.has_number |= a.num_elements() > 0 && !a.is_numeric();
      if (!a.is_numeric()) continue;
      parts_.push_back({output, i, a, b});
      ScreenElements(verdict);
    }
  }

  double RoundingTolerance(ElementType element) const {
    return element == ElementType::kF64 ? kFloat64Tolerance
                                        : judge_.options_.tolerance;
  }

  // Finds the suspects among the elements of the newest part.
  void ScreenElements(OutputJudgement& verdict) {
    const Tensor& a = parts_.back().source;
    const Tensor& b = parts_.back().result;
    for (int64_t i = 0; i < a.num_elements() && !verdict.has_number; ++i)
      verdict.has_number = !std::isnan(a.DoubleAt(i));
    if (a.bytes() == b.bytes()) return;
    const bool is_float = IsFloat(a.element_type());
    const double tolerance = is_float ? RoundingTolerance(a.element_type()) : 0;
    const double typical = is_float ? TypicalMagnitude(a) : 0;
    for (int64_t i = 0; i < a.num_elements(); ++i) {
      const double gap = Distance(a, b, i);
      if (gap == 0) continue;
      const double x = a.DoubleAt(i);
      if (std::isfinite(x)) {
        verdict.worst_error = std::max(verdict.worst_error, gap);
        if (gap <= tolerance * (std::abs(x) + typical)) continue;
      } else if (judge_.options_.keeps_nan) {
        RecordMismatches({{parts_.size() - 1, i}}, Mismatch::Kind::kValue);
        continue;
      } else if (std::isnan(x)) {
        judgement_.defines_more = true;
        continue;
      }
      suspects_.push_back({parts_.size() - 1, i, gap});
    }
  }

  void RunInFloat64() {
    const Module& source = judge_.source_.module();
    const Module& result = judge_.result_.module();
    if (!judge_.source_rounding_) {
      judge_.source_rounding_ =
          std::make_unique<Rounding>(source, result, /*is_source=*/true);
      judge_.result_rounding_ =
          std::make_unique<Rounding>(result, source, /*is_source=*/false);
    }
    std::feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
    source64_ =
        judge_.source_.RunInFloat64(inputs_, judge_.source_rounding_->Exact());
    source64_left_its_range_ =
        std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
    result64_ =
        judge_.result_.RunInFloat64(inputs_, judge_.result_rounding_->Exact());
  }

  // Lists each suspect as possibly wrong, as possibly imprecise, or as both.
  void WeighSuspects(std::vector<Suspect>& wrong,
                     std::vector<Suspect>& imprecise) {
    size_t last_part = parts_.size();
    double typical = 0;
    for (const auto& [part, i, gap, allowed] : suspects_) {
      const Tensor& a = parts_[part].source;
      const Tensor& b = parts_[part].result;
      const Tensor* a64 = parts_[part].In(source64_);
      const Tensor* b64 = parts_[part].In(result64_);
      const ElementType element = a.element_type();
      const bool is_float = IsFloat(element);
      if (is_float && std::exchange(last_part, part) != part)
        typical = TypicalMagnitude(a64 ? *a64 : a);
      const auto add = [&](std::vector<Suspect>& list, double by, double most) {
        if (!(by <= most) || std::isinf(by))
          list.push_back({part, i, by, most});
      };
      // Where float64 gives other sizes, as Floor(10 * 0.7) does, it is no
      // guide.
      if (!a64 || !b64) {
        add(wrong, gap,
            is_float ? kEpsilonsOfResult * Epsilon(element) *
                           (std::abs(a.DoubleAt(i)) + typical)
                     : 0);
        continue;
      }
      const double exact = a64->DoubleAt(i);
      if (std::isinf(a.DoubleAt(i)) || !std::isfinite(exact)) {
        if (IsMeantToBeInfinite(a.DoubleAt(i), exact, b.DoubleAt(i))) {
          wrong.push_back({part, i});
        } else {
          judgement_.defines_more = true;
        }
        continue;
      }
      const double source_error = kTimesSourceError * Distance(a, *a64, i);
      if (!is_float) {
        add(wrong, Distance(*a64, *b64, i), 0);
        add(imprecise, Distance(b, *b64, i), source_error);
        continue;
      }
      const double tolerance =
          judge_.options_.tolerance * (std::abs(exact) + typical);
      add(wrong, Distance(*a64, *b64, i), tolerance + kFloat64Error);
      // Just past the largest float is infinity, by no more than rounding.
      const double largest = LargestFinite(element);
      const double error = std::abs(
          std::clamp(b.DoubleAt(i), -largest, largest) - b64->DoubleAt(i));
      // Runtimes' own kernels have errors near epsilon even for tiny results.
      add(imprecise, std::isnan(error) ? HUGE_VAL : error,
          RoundingTolerance(element) * (std::abs(exact) + typical) +
              source_error +
              kEpsilonsOfResult * Epsilon(element) *
                  (std::abs(exact) + std::max(typical, 1.0)));
    }
  }

  // An infinity that comes of a mask or of a division by zero must be kept. One
  // that comes of overflow, as in Log(Exp(1000)), may become a number.
  bool IsMeantToBeInfinite(double source, double exact, double result) const {
    return source == exact &&
           !(source64_left_its_range_ && source * result > 0);
  }

  static void DisturbWhileItHelps(std::vector<Suspect>& suspects,
                                  const auto& disturb) {
    for (int run = 0; run < kMostDisturbedRuns && !suspects.empty(); ++run) {
      const size_t before = suspects.size();
      disturb(run);
      if (run + 1 >= kLeastDisturbedRuns &&
          suspects.size() >= kConclusiveSuspects &&
          suspects.size() > before - before / 8)
        return;
    }
  }

  // Drops the suspects whose gap a disturbed run of `side` shows to be
  // rounding, where only `share` of its shift counts.
  void DropIfRounding(Runner& side,
                      const absl::StatusOr<NamedData>& undisturbed,
                      const Adjustment& disturbance,
                      std::vector<Suspect>& suspects, double share = 1) const {
    if (suspects.empty()) return;
    const absl::StatusOr<NamedData> disturbed =
        side.RunInFloat64(inputs_, disturbance);
    const bool is_source = &side == &judge_.source_;
    std::erase_if(suspects, [&](const Suspect& suspect) {
      const Tensor* from = parts_[suspect.part].In(undisturbed);
      const Tensor* to = parts_[suspect.part].In(disturbed);
      const double shift = from && to ? Distance(*from, *to, suspect.index) : 0;
      // A disturbance gave NaN or infinity, so this side is at the edge of its
      // domain. That excuses a gap only if it is the source.
      if (std::isinf(shift)) return is_source && share == 1;
      return suspect.gap <=
                 suspect.allowed + kTimesDisturbance * share * shift &&
             std::isfinite(suspect.gap);
    });
  }

  // Gives each output the worst of its suspects.
  void RecordMismatches(const std::vector<Suspect>& suspects,
                        Mismatch::Kind kind) {
    std::map<std::string, const Suspect*> worst;
    for (const Suspect& suspect : suspects) {
      const Suspect*& known = worst[parts_[suspect.part].output];
      if (!known || suspect.gap > known->gap) known = &suspect;
    }
    for (const auto& [output, suspect] : worst) {
      const Part& part = parts_[suspect->part];
      OutputJudgement& verdict = judgement_.outputs[output];
      verdict.worst_error =
          std::max(verdict.worst_error,
                   Distance(part.source, part.result, suspect->index));
      if (verdict.mismatch) continue;
      verdict.mismatch = {kind, NumberText(part.source, suspect->index),
                          NumberText(part.result, suspect->index),
                          suspect->index, part.source.dims()};
    }
  }

  Judge& judge_;
  const NamedData& inputs_;
  Judgement judgement_;
  std::vector<Part> parts_;
  std::vector<Suspect> suspects_;
  absl::StatusOr<NamedData> source64_;
  absl::StatusOr<NamedData> result64_;
  bool source64_left_its_range_ = false;
};

std::string NumberText(const Tensor& tensor, int64_t index) {
  return std::string(absl::StripSuffix(ElementText(tensor, index), ".0"));
}

std::string Mismatch::ToString() const {
  if (kind == Kind::kError) return found;
  return absl::StrCat(
      kind == Kind::kShape ? "" : absl::StrCat("element ", index, " is "),
      expected, " against ", found);
}

const Mismatch* Judgement::mismatch() const {
  for (const auto& [name, output] : outputs) {
    if (output.mismatch) return &*output.mismatch;
  }
  return nullptr;
}

void Judgement::Merge(const Judgement& other) {
  defines_more |= other.defines_more;
  for (const auto& [name, from] : other.outputs) {
    OutputJudgement& to = outputs[name];
    to.worst_error = std::max(to.worst_error, from.worst_error);
    to.has_element |= from.has_element;
    to.has_number |= from.has_number;
    if (from.mismatch) to.mismatch = from.mismatch;
  }
}

absl::StatusOr<Judgement> Judge::Try(const NamedData& inputs,
                                     double most_work) {
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData expected,
                           source_.Run(inputs, most_work));
  const absl::StatusOr<NamedData> found = result_.Run(inputs);
  if (found.ok()) return Inquiry(*this, inputs).Decide(expected, *found);
  if (!absl::IsInvalidArgument(found.status())) return found.status();
  Judgement judgement;
  for (const auto& [name, datum] : expected) {
    judgement.outputs[name] = {HUGE_VAL, true, true,
                               Mismatch{Mismatch::Kind::kError, "",
                                        std::string(found.status().message())}};
  }
  return judgement;
}

absl::StatusOr<Judgement> Judge::TryOn(
    const std::shared_ptr<const Backend>& device, const NamedData& inputs) {
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData expected,
                           source_.RunOn(device, inputs));
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData found,
                           result_.RunOn(device, inputs));
  Judgement judgement = Inquiry(*this, inputs).Decide(expected, found);
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData exact,
                           source_.RunInFloat64(inputs, {}));
  for (auto& [name, output] : judgement.outputs)
    output.worst_error =
        Differ(exact.at(name), cpu::Widened(found.at(name)), 0).worst;
  return judgement;
}

absl::StatusOr<Judgement> Judge::TryExtremeOn(
    const std::shared_ptr<const Backend>& device, const NamedData& inputs) {
  const absl::StatusOr<NamedData> expected = source_.RunOn(device, inputs);
  if (absl::IsInvalidArgument(expected.status())) return Judgement();
  GRAPHIR_RETURN_IF_ERROR(expected.status());
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData found,
                           result_.RunOn(device, inputs));
  Judgement judgement = Inquiry(*this, inputs).Decide(*expected, found);
  for (auto& [name, output] : judgement.outputs) output.worst_error = 0;
  return judgement;
}

}  // namespace graphir::check
