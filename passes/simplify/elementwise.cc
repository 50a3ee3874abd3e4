#include "passes/simplify/elementwise.h"

#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/graph.h"
#include "graphir/ops/views.h"
#include "passes/common/hash_tables.h"

namespace graphir::simplify {
namespace {

using Names = HashSet<std::string_view>;

constexpr std::string_view kElementwise =
    "Abs Add And Cast Ceil Clip Cos Div Elu Equal Erf Exp Floor Gelu Greater "
    "GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less "
    "LessOrEqual Log Max Min Mod Mul Neg Not Or Pow Reciprocal Relu Round "
    "Sigmoid Sign Sin Softplus Sqrt Sub Tanh Where Xor";

// Before it, attributes ask for another kind of broadcasting.
constexpr int64_t kBroadcastOpset = 7;

}  // namespace

bool IsElementwise(const Node& node) {
  static const absl::NoDestructor<Names> kNames(
      Names(absl::StrSplit(kElementwise, ' ')));
  const Op op = node.op();
  return op.domain().empty() && kNames->contains(op.name()) &&
         node.outputs().size() == 1 && node.output(0) && node.input(0) &&
         node.graph().opset() >= kBroadcastOpset && Applies(node, op);
}

bool BroadcastsSlowly(std::span<const Dim> operand,
                      std::span<const Dim> result) {
  constexpr int64_t kShortestRun = 16;
  Dim run = 1;
  bool run_repeats = false;
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim size = result[result.size() - back];
    if (size == 1) continue;
    const bool repeats =
        back > operand.size() || operand[operand.size() - back] == 1;
    if (run != 1 && repeats != run_repeats)
      return run.is_static() && run.size() < kShortestRun;
    run_repeats = repeats;
    run = run * size;
  }
  return false;
}

}  // namespace graphir::simplify
