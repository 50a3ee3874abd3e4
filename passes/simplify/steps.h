// The steps of Simplify. Each looks at one live node whose types are current,
// changes only that node and earlier ones, and returns whether it did.

#ifndef GRAPHIR_PASSES_SIMPLIFY_STEPS_H_
#define GRAPHIR_PASSES_SIMPLIFY_STEPS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "graphir/pass/pass.h"

namespace graphir::simplify {

bool FoldNode(Node& node, PassContext& context, int64_t max_growth);
// Returns the branch's nodes, which now stand where the If stood.
bool InlineIf(Node& node, PassContext& context, std::vector<uint32_t>& inlined);
bool FoldKnownShape(Node& node, PassContext& context);

// These take only nodes that apply a standard operator and have a first input
// and output.
Pass::Result RemoveIdentity(Node& node, PassContext& context);
Pass::Result MergeChain(Node& node, PassContext& context);
Pass::Result FixReshape(Node& node, PassContext& context);
Pass::Result FoldBatchNorm(Node& node, PassContext& context,
                           int64_t max_growth);

// Whether a graph returns it. O(uses).
bool IsReturned(const Value& value);
// Whether no output is pinned or has more to it than its type says.
bool HasOrdinaryOutputs(const Node& node);
// Erases `node` for values that are the same by construction, so that there is
// nothing for a Rewrite to check. There is one for each output.
void Substitute(Node& node, std::span<Value* const> values,
                PassContext& context);
// The same, for data. Each new constant takes over its output's name and notes.
void Substitute(Node& node, std::span<const Tensor> data, PassContext& context);

// `derived` with the notes of the weight that it was made from, which say where
// it is stored. A small tensor goes without.
Tensor StoredLike(const Tensor& derived, const Tensor& source);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_SIMPLIFY_STEPS_H_
