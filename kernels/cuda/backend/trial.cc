#include "kernels/cuda/backend/trial.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "lib/eval/cpu/widened.h"

namespace graphir::cuda {
namespace {

using cpu::Widened;

// The errors of a sum of n terms mostly cancel and leave some √n / 4 epsilons,
// so this allows for sums of about 60,000.
constexpr double kEpsilonsOfArithmetic = 64;
// Those of tensor cores do not, as they truncate. They serve only 16-bit types.
constexpr double kEpsilonsOfResult = 1.0 / 8;
// How many times one nudge the roundings within a kernel may amount to.
constexpr double kNudges = 16;
// Below this the reference is itself noise, as in 1 + tanh(-20).
constexpr double kLeastError = 1e-15;
constexpr double kLeastFloat16 = 0x1p-24;

Tensor Nudged(const Tensor& tensor, double nudge, uint32_t seed) {
  std::mt19937 engine(seed);
  const cpu::Input<double> in(tensor);
  const cpu::Output<double> out(tensor.dims());
  for (int64_t i = 0; i < in.size(); ++i)
    out[i] = in[i] * (engine() % 2 == 0 ? 1 + nudge : 1 - nudge);
  return out.Finish();
}

// How far each element moved. One that by chance hardly did is given the median
// shift; the largest would let one masked element excuse all the others.
std::vector<double> Shifts(const Tensor& from, const Tensor& to) {
  std::vector<double> shifts(from.num_elements());
  std::vector<double> moved;
  for (int64_t i = 0; i < from.num_elements(); ++i) {
    const double shift = std::abs(from.DoubleAt(i) - to.DoubleAt(i));
    if (!std::isfinite(shift) || shift == 0) continue;
    shifts[i] = shift;
    moved.push_back(shift);
  }
  if (moved.empty()) return shifts;
  const auto median = moved.begin() + std::ssize(moved) / 2;
  std::ranges::nth_element(moved, median);
  for (double& shift : shifts) shift = std::max(shift, *median);
  return shifts;
}

// An `epsilon` of 0 demands the very result that the reference rounds to.
Difference JudgeOutput(const Tensor& computed, const Tensor& reference,
                       double epsilon, const Tensor* nudged) {
  const ElementType element = computed.element_type();
  const Datum expected = Widened(cpu::Convert(reference, element));
  if (epsilon == 0) return Differ(expected, Widened(computed), 0);
  const cpu::Input<double> exact(reference);
  const double least =
      element == ElementType::kF16 ? kLeastFloat16 : kLeastError;
  const std::vector<double> shifts =
      nudged ? Shifts(reference, *nudged) : std::vector<double>(exact.size());
  std::vector<double> slack(exact.size());
  // Two numbers that are close may still round to neighbours.
  for (int64_t i = 0; i < exact.size(); ++i) {
    slack[i] =
        Epsilon(element) * std::abs(exact[i]) + least + kNudges * shifts[i];
  }
  const double tolerance = std::max(kEpsilonsOfArithmetic * epsilon,
                                    kEpsilonsOfResult * Epsilon(element));
  return Differ(expected, Widened(computed), tolerance, slack);
}

}  // namespace

Trial Trial::Following(const Trial& reference) {
  Trial trial(reference.outer_);
  trial.reference_ = &reference;
  return trial;
}

Trial Trial::InFloat64(KernelContext& outer, double nudge) {
  Trial trial(outer);
  trial.nudge_ = nudge;
  return trial;
}

const Datum* Trial::input(size_t index) {
  const std::string operand = absl::StrCat("input ", index);
  const Datum* datum = MayUse(operand) ? outer_.input(index) : nullptr;
  if (!datum) return nullptr;
  used_.insert(operand);
  const Tensor* tensor = datum->tensor();
  if (!tensor || !IsFloat(tensor->element_type())) return datum;
  had_empty_floats_ |= tensor->num_elements() == 0;
  if (reference_) return datum;
  Datum& wide = widened_[index];
  if (wide.is_none()) {
    wide = nudge_ != 0 && tensor->num_elements() > 1
               ? Nudged(*tensor, nudge_, index)
               : Widened(*tensor);
  }
  return &wide;
}

const Attribute* Trial::attribute(std::string_view name) {
  const std::string operand = absl::StrCat("attribute '", name, "'");
  const Attribute* found = MayUse(operand) ? outer_.attribute(name) : nullptr;
  if (found) used_.insert(operand);
  return found;
}

void Trial::set_output(size_t index, Datum datum) {
  if (node().output(index) && datum.tensor())
    outputs_.insert_or_assign(index, *datum.tensor());
}

ElementType Trial::ResultType(ElementType element) const {
  return !reference_ && IsFloat(element) ? ElementType::kF64
                                         : outer_.ResultType(element);
}

absl::StatusOr<std::vector<Datum>> Trial::RunRegion(const Graph&,
                                                    std::vector<Datum>) {
  return absl::UnimplementedError("no operator on the device has a region");
}

absl::StatusOr<std::vector<Datum>> Trial::RunFunction(FunctionRef,
                                                      std::vector<Datum>) {
  return absl::UnimplementedError("no operator on the device calls a function");
}

std::string Trial::Overlooked() const {
  for (const std::string& operand : reference_->used_) {
    if (!used_.contains(operand)) return operand;
  }
  return "";
}

// A result may be far less exact than its arithmetic, if its terms cancel or a
// recurrence feeds errors back. So one that seems wrong gets a second look, and
// may also be off by as much as rounding the inputs moves the reference.
Difference Judge(const Trial& computed, const Trial& reference,
                 Arithmetic arithmetic, const Kernel& cpu_kernel,
                 KernelContext& context) {
  const double epsilon =
      arithmetic == Arithmetic::kFloat32   ? Epsilon(ElementType::kF32)
      : arithmetic == Arithmetic::kFloat64 ? Epsilon(ElementType::kF64)
                                           : 0;
  const auto against = [&](const Trial* nudged) {
    Difference total;
    for (const auto& [index, exact] : reference.outputs()) {
      const auto output = computed.outputs().find(index);
      if (output == computed.outputs().end())
        return Difference{HUGE_VAL, "an output is missing"};
      total.Merge(JudgeOutput(output->second, exact, epsilon,
                              nudged ? &nudged->outputs().at(index) : nullptr));
    }
    return total;
  };
  Difference first = against(nullptr);
  if (first.mismatch.empty() || epsilon == 0) return first;
  Trial nudged = Trial::InFloat64(context, epsilon);
  return cpu_kernel(nudged).ok() ? against(&nudged) : first;
}

}  // namespace graphir::cuda
