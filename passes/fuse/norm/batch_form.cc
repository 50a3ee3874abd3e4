// Keras computes a layer normalisation whose epsilon is large enough for cuDNN
// as a batch normalisation in training mode, with each row for a channel.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/fuse/norm/formula.h"

namespace graphir::norm {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

constexpr float kDefaultEpsilon = 1e-5F;

// A tensor of which each element is `number`.
Pattern Filled(const std::string& name, double number) {
  const auto is_filled = [number](const Value& value) {
    return IsConstantOf(&value, number);
  };
  const Pattern stored =
      Input(name, {absl::StrCat("only the number ", number), is_filled});
  return OneOf({stored, Call(ops::kExpand, {stored, Input(name + " shape")})});
}

Pattern Reshaped(const Pattern& x, const std::string& shape) {
  return Call(ops::kReshape, {x, Input(shape)}).WithAnyOtherAttributes();
}

Norm OverLastAxis(const MatchResult& match) {
  const Attribute* given = match.attribute("epsilon");
  const float* epsilon = given ? given->get_if<float>() : &kDefaultEpsilon;
  return {.x = match.value("x"),
          .axes = {-1},
          .epsilon = epsilon ? *epsilon : -1,
          .scale = match.value("scale"),
          .bias = match.value("bias")};
}

bool MakesEachRowAChannel(const MatchResult& match) {
  const Type& x = match.value("x")->type();
  const std::span<const Dim> rows = match.value("rows")->type().dims();
  return !x.dims().empty() && rows.size() == 4 && rows[0] == 1 &&
         rows[2].is_static() && rows[2] == x.dims().back() && rows[3] == 1 &&
         *match.attribute("axes") == std::vector<int64_t>{-4, -2, -1} &&
         IsShareOf(match.scalar("share").value_or(0),
                   static_cast<double>(rows[2].size()), x.element_type()) &&
         HaveSameShape(match.value("standard")->type(), x);
}

}  // namespace

Rule BatchForm() {
  const Pattern rows = Reshaped(Operand("x"), "shape of rows").As("rows");
  const Pattern mean = Mean(rows);
  const Pattern flat_mean =
      OneOf({Call(ops::kSqueeze, {mean, Input("squeezed")}),
             Call(ops::kSqueeze, {mean}).WithAnyOtherAttributes()});
  const Pattern variance =
      Scalar("share") *
      Reduce(Op("ReduceSumSquare"), rows - mean, {"axes"}).With("keepdims", 0);
  const Pattern batch_norm =
      Call(ops::kBatchNormalization,
           {rows, Filled("ones", 1), Filled("zeros", 0), flat_mean, variance})
          .With("epsilon", Captured{"epsilon"})
          .With("momentum", Captured{"momentum"});
  return Rule("norm.layer-as-batch")
      .Match(Shifted(Scaled(Reshaped(batch_norm, "shape").As("standard"))))
      .Where("a channel for each row of the input", MakesEachRowAChannel)
      .Where("a scale and a bias with the size of a row",
             [](const MatchResult& match) {
               return OverLastAxis(match).ParametersFit();
             })
      .EmitWith([](const MatchResult& match, Emitter& emit) {
        return Emit(ops::kLayerNormalization, OverLastAxis(match), emit);
      })
      .ThroughCasts()
      .Subject("LayerNorm");
}

}  // namespace graphir::norm
