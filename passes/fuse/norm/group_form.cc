// PyTorch exports a group normalisation as one of instances, between Reshapes.

#include <cmath>
#include <string>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/passes/fuse_norm.h"
#include "passes/fuse/norm/formula.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

// ONNX has it from opset 21. But ONNX Runtime refuses an empty image, which
// only opset 23 excuses.
constexpr int64_t kGroupNormOpset = 23;

Pattern Filled(const char* name, double number) {
  return Input(name, {"a constant of " + std::to_string(std::lround(number)),
                      [number](const Value& value) {
                        return IsConstantOf(&value, number);
                      }});
}

Pattern Reshaped(const Pattern& x, const char* shape) {
  return Call(ops::kReshape, {x, Input(shape)}).WithAnyOtherAttributes();
}

norm::Norm GroupNormOf(const MatchResult& match) {
  const Attribute* epsilon = match.attribute("epsilon");
  const float* stated = epsilon ? epsilon->get_if<float>() : nullptr;
  return {match.value("x"),
          {},
          stated ? *stated : 1e-5F,
          match.value("scale"),
          match.value("bias")};
}

// Runtimes compute it by ONNX's function, whose variance is E[x²] - mean². In
// float32 that cancels, and gives NaN for a flat group.
Value* EmitGroupNorm(const MatchResult& match, Emitter& emit) {
  emit.RequireOpset(kGroupNormOpset);
  return EmitByChannel(Op("GroupNormalization"), GroupNormOf(match),
                       {{"num_groups", DimOf(match.value("groups"), 1).size()},
                        {"stash_type", ElementType::kF64}},
                       emit);
}

}  // namespace

Pass FuseGroupNorm() {
  const Pattern x = norm::Operand("x");
  const Pattern groups = Reshaped(x, "grouped").As("groups");
  const Pattern normal = Call(ops::kInstanceNormalization,
                              {groups, Filled("ones", 1), Filled("zeros", 0)})
                             .With("epsilon", Captured{"epsilon"})
                             .Where(HasOneUse());
  const Pattern whole = Reshaped(normal, "shape").As("whole");
  return ApplyRules(
      {Rule("norm.group")
           .Match(norm::Shifted(norm::Scaled(whole)))
           .Where(fn::shape(whole) == fn::shape(x))
           .Where(fn::dim(groups, 0) == fn::dim(x, 0))
           .Where(fn::mod(fn::dim(x, 1), fn::dim(groups, 1)) == 0)
           .Where("a scale and a bias for each channel",
                  [](const MatchResult& match) {
                    return GroupNormOf(match).ParametersAreByChannel();
                  })
           .EmitWith(EmitGroupNorm)
           .Subject("GroupNorm")},
      "fuse-group-norm");
}

}  // namespace graphir
