// The steps of Simplify. Each looks at one live node whose types are current,
// changes only that node and earlier ones, and returns whether it did.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_STEPS_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_STEPS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "graphir/pass/pass.h"
#include "passes/cleanup/simplify/fold_budget.h"
#include "passes/cleanup/simplify/half_chains.h"

namespace graphir::simplify {

bool FoldNode(Node& node, PassContext& context, FoldBudget& budget,
              HalfChains& chains);
// Appends to `inlined` the ids of the branch's nodes, which replace the If.
bool InlineIf(Node& node, PassContext& context, std::vector<uint32_t>& inlined);
bool FoldKnownShape(Node& node, PassContext& context);
// Changes nothing, but reports a node that would fold if the inputs that have
// defaults were constants.
void NoteBlockingDefaults(const Node& node, PassContext& context);

// These take only nodes that have a first input and output, and that apply a
// standard operator or a builtin. The latter are plain, or only move elements.
Pass::Result RemoveIdentity(Node& node, PassContext& context);
Pass::Result DelayExpand(Node& node, PassContext& context);
Pass::Result MergeChain(Node& node, PassContext& context);

Pass::Result FixReshape(Node& node, PassContext& context);
Pass::Result FoldAffine(Node& node, PassContext& context, int64_t max_growth);
// These take only standard operators.
Pass::Result TakeLastState(Node& node, PassContext& context);
Pass::Result RemoveGrid(Node& node, PassContext& context);
Pass::Result ScaleDense(Node& node, PassContext& context);
// And this only builtins.
Pass::Result UseFullyConnected(Node& node, PassContext& context,
                               int64_t max_growth);

// The parts of MergeChain, each for the operator that ends the chain.
Pass::Result MergeTransposes(Node& node, PassContext& context);
Pass::Result JoinSlices(Node& node, PassContext& context);
// Requires KeepsOrder of both, and that `node` reshapes the output of `inner`.
Pass::Result MergeReshapes(Node& node, const Node& inner, PassContext& context);
// These three remove a reshape together with an earlier one that it undoes.
Pass::Result UnwrapTranspose(Node& node, PassContext& context);
Pass::Result UnwrapDense(Node& node, PassContext& context);
Pass::Result UnwrapBuiltin(Node& node, PassContext& context);

// The standard operator that the steps take `node` for: all that a view says is
// a reshape is a Reshape, for example. Else its own.
Op KindOf(const Node& node);
// IsReshape, or a builtin that stacks or unstacks just one tensor.
bool KeepsOrder(const Node& node);
// Whether new weights may take the place of these, without storing more than
// `max_growth` bytes twice.
bool MayReplaceWeights(const Value& weights, int64_t max_growth);

// The node that computes `value`, if that is in the graph of `user` and nothing
// else needs it. `value` may be null.
const Node* SoleProducer(const Value* value, const Node& user);
bool IsSingleConstant(const Value& value);
// Whether an operand of these sizes leaves a kernel only a few elements to
// compute at a time, as `[3]` does for a result of `[n, 3]`. ONNX Runtime is
// then several times slower than it is on a full operand.
bool BroadcastsSlowly(std::span<const Dim> operand,
                      std::span<const Dim> result);
// Whether it is a Shape of an input of its own graph.
bool IsShapeOfInput(const Node& node);
// Whether a graph returns it. O(uses).
bool IsReturned(const Value& value);
// The same in O(1), for a value that each of its users may ask about. It is
// also true of a value with very many uses.
bool MayBeReturned(const Value& value);
// Whether no output is pinned or has more to it than its type says.
bool HasOrdinaryOutputs(const Node& node);
// Erases `node` for values that are the same by construction, so that there is
// nothing for a Rewrite to check. There is one for each output.
void Substitute(Node& node, std::span<Value* const> values,
                PassContext& context);
// The same, for data. Each new constant takes over its output's name and notes.
// `notify` sees each output with its constant.
void Substitute(
    Node& node, std::span<const Tensor> data, PassContext& context,
    const std::function<void(const Value&, const Value&)>& notify = {});

// `derived` with the notes of the weight that it was made from, which say where
// it is stored. A small tensor goes without.
Tensor StoredLike(const Tensor& derived, const Tensor& source);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_STEPS_H_
