// Circle's GRU. ONE's kernels check none of its contract, and give wrong
// numbers without it.

#include <algorithm>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/support/advice.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

// The inputs of the standard GRU.
enum GruInput : uint8_t { kX, kW, kR, kB, kLengths, kInitial };

void RequireGruContract(const Writer& w) {
  RequireWellFormed(w.input(kX)->type().rank() == 3 &&
                    w.node().outputs().size() == 2);
  Require(!w.node().input(kLengths),
          "needs sequence lengths, which Circle's GRU lacks");
  Require(w.Int("linear_before_reset") == 1,
          "needs its reset before the product, and Circle's GRU has it after");
  for (const Value* input : w.node().inputs()) {
    Require(!input || (ElementOf(input) == kF32 && IsPlain(*input)),
            "needs a type other than f32, which Circle's GRU lacks");
  }
  const Dim batch = DimOf(w.input(kX), 1);
  Require(batch.is_static(),
          "needs a batch of any size, and Circle's GRU computes one sample: ",
          advice::kFixInputShapes);
  Require(batch == 1, "needs a batch of ", batch.size(),
          ", and Circle's GRU computes one sample");
  Require(DimOf(w.input(kX), 0).size() > 0,
          "needs a static sequence length for Circle's GRU: ",
          advice::kFixInputShapes);
}

// The initial state as [1, hidden]. Circle's GRU requires one.
Value* StateRow(const Writer& w, int64_t hidden) {
  Value* initial = w.node().input(kInitial);
  if (!initial) {
    return w.Constant(
        Tensor::FromDoubles(kF32, {1, hidden}, std::vector<double>(hidden)));
  }
  RequireWellFormed(initial->type() == TensorType(kF32, {1, 1, hidden}));
  const Node* reshape = initial->producer();
  if (reshape && IsReshape(*reshape) &&
      reshape->input(0)->type() == TensorType(kF32, {1, hidden}))
    return reshape->input(0);
  return w.Reshape(initial, {1, hidden});
}

}  // namespace

Values LowerGru(Writer& w) {
  RequireGruContract(w);
  w.Ignore("hidden_size");
  Value* x = w.input(kX);
  const int64_t features = DimOf(x, 2).size();
  const int64_t hidden = DimOf(w.input(kR), 2).size();
  RequireWellFormed(hidden > 0 && hidden <= INT32_MAX);
  if (const std::string way = w.String("direction", "forward");
      way != "forward") {
    Require(way == "reverse",
            "needs both directions, and Circle's GRU has one");
    // onert-micro, which alone has GRU, lacks REVERSE_V2.
    Ints steps = w.Positions(DimOf(x, 0).size());
    std::ranges::reverse(steps);
    x = w.Gather(x, w.Int32s(steps), 0);
  }
  const auto weights = [&](GruInput input, Ints sizes, size_t index = 0,
                           size_t count = 1) {
    return w.ConstantPart(KnownData(w.input(input), "weights"), index, count,
                          std::move(sizes));
  };
  // ONE calls the matrix for x hidden_hidden, and that for the state
  // hidden_input. The positions decide.
  Values inputs = {x, weights(kW, {3 * hidden, features}), nullptr,
                   weights(kR, {3 * hidden, hidden}), nullptr};
  for (size_t i = 0; w.node().input(kB) && i < 2; ++i)
    inputs[2 + 2 * i] = weights(kB, {3 * hidden}, i, 2);
  inputs.push_back(StateRow(w, hidden));
  return {nullptr, w.Add({Op(kDomain, "GRU"), std::move(inputs)},
                         {TensorType(kF32, {1, 1, hidden})})
                       .front()};
}

}  // namespace graphir::circle::lowering
