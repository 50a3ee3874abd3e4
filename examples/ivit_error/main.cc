// Prints how far each of I-ViT's operators is from the exact one, forward and
// backward, on Gaussian rows: first where it works well, then where it fails.

#include <cmath>
#include <cstdint>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "graphir/eval/deviation.h"
#include "graphir/eval/evaluator.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"

namespace {

using graphir::Deviation;
using graphir::ElementType;
using graphir::Module;
using graphir::NamedData;
using graphir::Tensor;

constexpr int64_t kRows = 64;

struct Case {
  std::string op;
  int bits;  // 0 for ILayerNorm, which has none.
  int64_t width;
  int scale_exponent;
  double sigma;  // In steps of the scale.
};

std::string ModelFor(const Case& c) {
  const bool norm = c.op == "ILayerNorm";
  const char* exact = norm ? "LayerNormalization(%x, %gamma) {epsilon = 0.0}"
                      : c.op == "ShiftMax" ? "Softmax(%x)"
                                           : "Gelu(%x)";
  return absl::StrFormat(R"(
    graph main(%%x, %%dy, %%scale, %%gamma, %%beta) {
      %%exact_y = %1$s
      %%y = graphir.%2$s(%3$s) {%4$s}
      %%dx = graphir.%2$sGrad(%%dy, %3$s) {%4$s}
      %%exact_dx = graphir.%2$sGrad(%%dy, %3$s) {gradient = "exact"}
      return %%y, %%exact_y, %%dx, %%exact_dx
    })",
                         exact, c.op,
                         norm ? "%x, %scale, %gamma, %beta" : "%x, %scale",
                         norm ? "" : absl::StrFormat("bits = %d", c.bits));
}

NamedData InputsFor(const Case& c) {
  const double scale = std::ldexp(1.0, c.scale_exponent);
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  std::vector<double> x(kRows * c.width);
  std::vector<double> dy(x.size());
  for (double& each : x) each = std::round(normal(random) * c.sigma) * scale;
  for (double& each : dy) each = normal(random);
  const auto rows = [&](const std::vector<double>& numbers) {
    return Tensor::FromDoubles(ElementType::kF64, {kRows, c.width}, numbers);
  };
  const auto row_of = [&](double number) {
    return Tensor::FromDoubles(ElementType::kF64, {c.width},
                               std::vector<double>(c.width, number));
  };
  return {{"x", rows(x)},
          {"dy", rows(dy)},
          {"scale", Tensor::Scalar(ElementType::kF64, scale)},
          {"gamma", row_of(1)},
          {"beta", row_of(0)}};
}

absl::Status Measure(const Case& c) {
  GRAPHIR_ASSIGN_OR_RETURN(const Module module,
                           graphir::ParseText(ModelFor(c)));
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData results,
                           graphir::Evaluate(module, InputsFor(c)));
  Deviation y;
  Deviation dx;
  y.Add(results.at("exact_y"), results.at("y"));
  dx.Add(results.at("exact_dx"), results.at("dx"));
  absl::PrintF("%-10s  %4s  %5d  2^%-3d  %5g  %9.2g  %9.2g  %11.2g\n", c.op,
               c.bits == 0 ? "-" : std::to_string(c.bits), c.width,
               c.scale_exponent, c.sigma, y.max(), y.rms(), dx.relative());
  return absl::OkStatus();
}

}  // namespace

int main() {
  absl::PrintF(
      "operator    bits  width  scale  sigma  max error  rms error  "
      "relative dx\n");
  for (const Case& c : std::vector<Case>{{"ShiftMax", 8, 49, -4, 30},
                                         {"ShiftMax", 16, 197, -4, 30},
                                         {"ShiftGELU", 8, 768, -5, 30},
                                         {"ILayerNorm", 0, 192, -4, 30},
                                         {"ILayerNorm", 0, 768, -12, 5000},
                                         {"ShiftGELU", 8, 768, -3, 30},
                                         {"ILayerNorm", 0, 192, -4, 2}}) {
    if (const absl::Status status = Measure(c); !status.ok()) {
      std::cerr << status.message() << "\n";
      return 1;
    }
  }
}
