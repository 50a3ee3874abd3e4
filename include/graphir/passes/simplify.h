// simplify, fold-constants and cse: leave less to compute. docs/simplify.md
// says what each step does, and what it assumes.

#ifndef GRAPHIR_PASSES_SIMPLIFY_H_
#define GRAPHIR_PASSES_SIMPLIFY_H_

#include <cstdint>

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct SimplifyOptions {
  bool fold_constants = true;
  // Merges equal nodes, and equal constants.
  bool cse = true;
  bool identities = true;
  // Merges neighbouring operators, such as two Casts, or a Pad and a Conv.
  bool chains = true;
  // Replaces shape arithmetic with constants where inference knows the sizes.
  bool shapes = true;
  bool constant_ifs = true;
  // Folds BatchNormalization, or any other constant scale or shift of a layer's
  // channels, into the layer.
  bool scales = true;
  // By how many bytes one fold may make the model's constants larger.
  int64_t max_growth = 4096;
};

// Takes all steps in one sweep, so each builds on what the others found earlier
// in the graph. Run it in Repeat, with dce, to leave nothing over.
//
// Folding, merging and inlining are not checked numerically. A function's body
// is simplified for the calls that it has now, so add no others afterwards.
Pass Simplify(const SimplifyOptions& options = {});

struct FoldConstantsOptions {
  int64_t max_growth = SimplifyOptions().max_growth;
};

// Each is one of those steps alone.
Pass FoldConstants(const FoldConstantsOptions& options = {});
Pass EliminateCommonSubexpressions();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_SIMPLIFY_H_
