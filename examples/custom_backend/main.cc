// A backend that computes Sigmoid as an accelerator might, from a table, and
// leaves the rest to graphir. It shows what that table costs a model.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <vector>

#include "graphir/eval/evaluator.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"

namespace {

using namespace graphir;  // NOLINT(google-build-using-namespace)

// It never changes once it is made, so threads may share it.
class Accelerator final : public Backend {
 public:
  Accelerator() {
    for (int step = -kLastStep; step <= kLastStep; ++step)
      table_.push_back(1 / (1 + std::exp(-step * kStep)));
  }

  const Kernel* Find(Op op) const override {
    return op == Op("Sigmoid") ? &sigmoid_ : CpuKernels().Find(op);
  }

 private:
  static constexpr double kStep = 1.0 / 16;
  static constexpr int kLastStep = 128;

  double LookUp(double x) const {
    if (std::isnan(x)) return x;
    const double step = std::clamp<double>(x / kStep, -kLastStep, kLastStep);
    return table_[std::lround(step) + kLastStep];
  }

  absl::Status Sigmoid(KernelContext& context) const {
    const Tensor* x = context.input(0) ? context.input(0)->tensor() : nullptr;
    if (!x || !IsFloat(x->element_type()))
      return absl::InvalidArgumentError("it needs a float tensor");
    std::vector<double> y;
    for (int64_t i = 0; i < x->num_elements(); ++i)
      y.push_back(LookUp(x->DoubleAt(i)));
    context.set_output(0, Tensor::FromDoubles(x->element_type(), x->dims(), y));
    return absl::OkStatus();
  }

  std::vector<double> table_;
  const Kernel sigmoid_ = [this](KernelContext& c) { return Sigmoid(c); };
};

absl::Status Run() {
  GRAPHIR_ASSIGN_OR_RETURN(const Module module, ParseText(R"(
    graph swish(%x: f32[]) {
      %gate = Sigmoid(%x)
      %y = Mul(%x, %gate)
      return %y
    })"));
  const NamedData inputs = {{"x", Tensor::Scalar(ElementType::kF32, 0.9)}};
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData exact, Evaluate(module, inputs));
  GRAPHIR_ASSIGN_OR_RETURN(
      const NamedData own,
      Evaluate(module, inputs, {.backend = std::make_shared<Accelerator>()}));
  std::cout << "reference " << exact.at("y").tensor()->DoubleAt(0)
            << ", accelerator " << own.at("y").tensor()->DoubleAt(0) << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
