#include "graphir/passes/builtin.h"

#include <utility>

#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_gelu.h"
#include "graphir/passes/fuse_gru.h"
#include "graphir/passes/simplify.h"
#include "graphir/passes/split_concat.h"

namespace graphir {

namespace {

OptionInfo MaxGrowthOption() {
  return {"max-growth", SimplifyOptions().max_growth,
          "The most bytes that one fold may add to the model."};
}

PassInfo SimplifyInfo() {
  static constexpr struct {
    const char* name;
    bool SimplifyOptions::* flag;
    const char* help;
  } kSteps[] = {
      {"fold-constants", &SimplifyOptions::fold_constants,
       "Computes what depends on no input."},
      {"cse", &SimplifyOptions::cse, "Merges equal nodes and constants."},
      {"identities", &SimplifyOptions::identities,
       "Removes nodes that change nothing."},
      {"chains", &SimplifyOptions::chains,
       "Merges runs of Cast, Transpose, Reshape and Slice."},
      {"shapes", &SimplifyOptions::shapes, "Replaces shape arithmetic."},
      {"constant-ifs", &SimplifyOptions::constant_ifs,
       "Inlines an If whose condition is known."},
      {"batch-norm", &SimplifyOptions::batch_norm,
       "Folds BatchNormalization into the layer before."}};
  PassInfo info{.name = "simplify",
                .summary = "Takes these steps in one sweep."};
  for (const auto& step : kSteps)
    info.options.push_back({step.name, true, step.help});
  info.options.push_back(MaxGrowthOption());
  info.create = [](const PassOptions& given) {
    SimplifyOptions options{.max_growth = given.Get<int64_t>("max-growth")};
    for (const auto& step : kSteps)
      options.*step.flag = given.Get<bool>(step.name);
    return Simplify(options);
  };
  return info;
}

}  // namespace

PassRegistry BuiltinPasses() {
  PassRegistry registry;
  const auto add = [&](PassInfo info) {
    GRAPHIR_CHECK(registry.Register(std::move(info)).ok());
  };
  add({.name = "fuse-gelu",
       .summary =
           "Turns GELU's erf, tanh and sigmoid formulas into one operator.",
       .create = [](const PassOptions&) { return FuseGelu(); }});
  add({.name = "fuse-gru",
       .summary = "Turns a GRU that is looped or unrolled into one operator.",
       .create = [](const PassOptions&) { return FuseGru(); }});
  add(SimplifyInfo());
  add({.name = "fold-constants",
       .summary = "Computes what depends on no input: one step of simplify.",
       .options = {MaxGrowthOption()},
       .create = [](const PassOptions& given) {
         return FoldConstants(given.Get<int64_t>("max-growth"));
       }});
  add({.name = "cse",
       .summary =
           "Merges equal nodes and equal constants: one step of simplify.",
       .create = [](const PassOptions&) {
         return EliminateCommonSubexpressions();
       }});
  add({.name = "split-concat",
       .summary =
           "Turns each wide Concat and Split into a tree of narrow ones.",
       .options = {{"limit", SplitConcatOptions().limit,
                    "The most inputs of a Concat, and outputs of a Split."}},
       .create = [](const PassOptions& given) -> absl::StatusOr<Pass> {
         const SplitConcatOptions options{.limit = given.Get<int64_t>("limit")};
         GRAPHIR_RETURN_IF_ERROR(options.Validate());
         return SplitConcat(options);
       }});
  add({.name = "dce",
       .summary =
           "Removes nodes, weights, outputs and functions that nothing needs.",
       .create = [](const PassOptions&) { return EliminateDeadCode(); }});
  return registry;
}

}  // namespace graphir
