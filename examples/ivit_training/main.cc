// Trains a small classifier through I-ViT's forward and backward operators,
// once with each kind of gradient, and fails unless the loss falls. The task is
// to tell which of a sample's first four features is the largest.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "graphir/eval/evaluator.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"

namespace {

using graphir::ElementType;
using graphir::Module;
using graphir::NamedData;
using graphir::Tensor;

constexpr int64_t kSamples = 64;
constexpr int64_t kFeatures = 8;
constexpr int64_t kHidden = 16;
constexpr int64_t kClasses = 4;
constexpr int kSteps = 100;

// One step of gradient descent on half the squared error.
constexpr const char* kStep = R"(
  graph step(%x: f32[n, 8], %labels: f32[n, 4], %gamma: f32[8], %beta: f32[8],
             %w1: f32[8, 16], %w2: f32[16, 4]) {
    %fine = const f32[] {0.000244140625}
    %coarse = const f32[] {0.0625}
    %normal = graphir.ILayerNorm(%x, %fine, %gamma, %beta)
    %hidden = MatMul(%normal, %w1)
    %active = graphir.ShiftGELU(%hidden, %coarse)
    %scores = MatMul(%active, %w2)
    %odds = graphir.ShiftMax(%scores, %coarse) {bits = 16}
    %miss = Sub(%odds, %labels)
    %squares = ReduceSumSquare(%miss) {keepdims = 0}
    %loss = Mul(%squares, 0.5)

    %d_scores = graphir.ShiftMaxGrad(%miss, %scores, %coarse)
        {bits = 16, gradient = "KIND"}
    %d_w2 = Gemm(%active, %d_scores) {transA = 1}
    %d_active = Gemm(%d_scores, %w2) {transB = 1}
    %d_hidden = graphir.ShiftGELUGrad(%d_active, %hidden, %coarse)
        {gradient = "KIND"}
    %d_w1 = Gemm(%normal, %d_hidden) {transA = 1}
    %d_normal = Gemm(%d_hidden, %w1) {transB = 1}
    _, %d_gamma, %d_beta = graphir.ILayerNormGrad(
        %d_normal, %x, %fine, %gamma, %beta) {gradient = "KIND"}

    %rate = const f32[] {0.01}
    %gamma_step = Mul(%d_gamma, %rate)
    %beta_step = Mul(%d_beta, %rate)
    %w1_step = Mul(%d_w1, %rate)
    %w2_step = Mul(%d_w2, %rate)
    %new_gamma = Sub(%gamma, %gamma_step)
    %new_beta = Sub(%beta, %beta_step)
    %new_w1 = Sub(%w1, %w1_step)
    %new_w2 = Sub(%w2, %w2_step)
    return %loss, %new_gamma, %new_beta, %new_w1, %new_w2
  })";

NamedData DataAndFirstWeights() {
  std::mt19937 random(0);
  const auto gaussian = [&](int64_t count, double sigma) {
    std::normal_distribution<double> normal(0, sigma);
    std::vector<double> numbers(count);
    for (double& each : numbers) each = normal(random);
    return numbers;
  };
  const auto tensor = [](const std::vector<int64_t>& dims,
                         const std::vector<double>& numbers) {
    return Tensor::FromDoubles(ElementType::kF32, dims, numbers);
  };
  const std::vector<double> x = gaussian(kSamples * kFeatures, 1);
  std::vector<double> labels(kSamples * kClasses);
  for (int64_t i = 0; i < kSamples; ++i) {
    const double* row = &x[i * kFeatures];
    labels[i * kClasses + (std::max_element(row, row + kClasses) - row)] = 1;
  }
  return {
      {"x", tensor({kSamples, kFeatures}, x)},
      {"labels", tensor({kSamples, kClasses}, labels)},
      {"gamma", tensor({kFeatures}, std::vector<double>(kFeatures, 1))},
      {"beta", tensor({kFeatures}, std::vector<double>(kFeatures, 0))},
      {"w1", tensor({kFeatures, kHidden}, gaussian(kFeatures * kHidden, 0.3))},
      {"w2", tensor({kHidden, kClasses}, gaussian(kHidden * kClasses, 0.3))}};
}

absl::Status Train(const std::string& gradient) {
  GRAPHIR_ASSIGN_OR_RETURN(
      const Module step,
      graphir::ParseText(absl::StrReplaceAll(kStep, {{"KIND", gradient}})));
  NamedData state = DataAndFirstWeights();
  std::vector<double> losses;
  absl::PrintF("gradient = \"%s\"\n", gradient);
  for (int i = 0; i <= kSteps; ++i) {
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData results,
                             graphir::Evaluate(step, state));
    for (const std::string name : {"gamma", "beta", "w1", "w2"})
      state[name] = results.at("new_" + name);
    losses.push_back(results.at("loss").tensor()->DoubleAt(0) / kSamples);
    if (i % 20 != 0) continue;
    absl::PrintF("  step %3d  loss %.4f  beta[0] %.4f\n", i, losses.back(),
                 state["beta"].tensor()->DoubleAt(0));
  }
  return losses.back() < losses.front() / 2
             ? absl::OkStatus()
             : absl::InternalError("the loss did not fall by half");
}

}  // namespace

int main() {
  for (const char* gradient : {"straight-through", "exact"}) {
    if (const absl::Status status = Train(gradient); !status.ok()) {
      std::cerr << status.message() << "\n";
      return 1;
    }
  }
}
