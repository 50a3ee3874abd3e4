#include "lib/pass/circle/one_faults.h"

#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/rewrite.h"

namespace graphir::circle {
namespace {

// onert gives zeros, and onert-micro makes all parts alike.
Pass::Result SliceParts(Node& node, PassContext& context) {
  const auto split = node.op() == kSplitV ? ViewSplit(node) : std::nullopt;
  if (!split || !split->sizes) return false;
  Rewrite rewrite(context, node, "SPLIT_V");
  const auto list = [&](int64_t number) {
    return rewrite.Constant(Tensor::Int64s({number}));
  };
  int64_t start = 0;
  for (Value* part : node.outputs()) {
    const int64_t end = start + (*split->sizes)[part->index()];
    rewrite.Replace(
        part, rewrite.Emit(ops::kSlice, {split->input, list(start), list(end),
                                         list(split->axis)}));
    start = end;
  }
  return rewrite.Commit();
}

}  // namespace

Pass::Result AvoidFaultsOfOne(PassContext& context) {
  return Pass::OnEachNode("", SliceParts).Run(context);
}

}  // namespace graphir::circle
