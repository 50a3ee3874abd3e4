#include "graphir/passes/builtin.h"

#include <utility>

#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_gelu.h"
#include "graphir/passes/split_concat.h"

namespace graphir {

PassRegistry BuiltinPasses() {
  PassRegistry registry;
  const auto add = [&](PassInfo info) {
    GRAPHIR_CHECK(registry.Register(std::move(info)).ok());
  };
  add({.name = "fuse-gelu",
       .summary =
           "Turns GELU's erf, tanh and sigmoid formulas into one operator.",
       .create = [](const PassOptions&) { return FuseGelu(); }});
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
