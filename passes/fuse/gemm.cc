#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/passes/fuse_gemm.h"
#include "passes/cleanup/simplify/channels.h"
#include "passes/common/conditions.h"
#include "passes/fuse/rules.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

// Runtimes fuse a MatMul of dequantised weights in ways of their own.
Pattern Weights() {
  using enum ElementType;
  return Input("w", IsOneOf({kF32, kF16, kF64}) && IsConstant() && HasRank(2));
}

Pattern MatMul(const Pattern& x, const Pattern& w) {
  return Call(ops::kMatMul, {x, w});
}

Pattern Reshaped(const Pattern& x, std::string shape) {
  return Call(ops::kReshape, {x, Input(std::move(shape))})
      .WithAnyOtherAttributes();
}

// Whether the Reshapes only join the leading axes of "x", and part them again.
bool KeepsRows(const MatchResult& match) {
  const Type& x = match.value("x")->type();
  const auto weights = match.value("w")->type().dims();
  std::vector<Dim> dims(x.dims().begin(), x.dims().end());
  if (dims.empty() || dims.back() != weights[0]) return false;
  dims.back() = weights[1];
  return HaveSameShape(match.roots().front()->type(),
                       Type::Tensor(x.element_type(), std::move(dims)));
}

bool HasRowForBias(const MatchResult& match) {
  return IsRowOf(match.value("bias"), *match.value("w"));
}

Rule Dense(std::string name, const Pattern& from, const Pattern& to) {
  return Rule(std::move(name))
      .Match(from)
      .Where("no other use of the inner values",
             [](const MatchResult& match) { return IsUnshared(match); })
      .Replace(to)
      .Subject("dense layer");
}

}  // namespace

std::vector<Rule> GemmRules() {
  const Pattern x = Input("x");
  const Pattern w = Weights();
  const Pattern bias = Input("bias");
  const Pattern rows = Reshaped(x, "flat");
  constexpr char kRows[] = "Reshapes that only join and part the leading axes";
  constexpr char kBias[] = "a bias with a number for each column";
  return {Dense("gemm.bias", MatMul(Input("x", HasRank(2)), w) + bias,
                Call(ops::kGemm, {x, w, bias}))
              .Where(kBias, HasRowForBias)
              .Where("a bias that is not there to round",
                     [](const MatchResult& match) {
                       return !simplify::MayRound(match.value("bias"));
                     }),
          Dense("gemm.unflatten",
                Reshaped(Call(ops::kGemm, {rows, w, OneOf({bias, Omitted()})}),
                         "shape"),
                Optional(MatMul(x, w) + bias))
              .Where(kRows, KeepsRows)
              .Where(kBias, HasRowForBias),
          Dense("matmul.unflatten", Reshaped(MatMul(rows, w), "shape"),
                MatMul(x, w))
              .Where(kRows, KeepsRows)};
}

Pass FuseGemm() { return ApplyRules(GemmRules(), "fuse-gemm"); }

}  // namespace graphir
