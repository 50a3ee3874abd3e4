// ONNX Runtime's GRU and LSTM end the process if the batch is empty, and on
// WebGPU they fail. So such a batch gets one spare sample, which is dropped
// from the results.

#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

// Before this opset, pads must be constant, so every batch gets the sample.
constexpr int64_t kComputedPadsOpset = 11;

Values EmitWithSpareSample(Provider provider, const RecurrentWriter& write,
                           Emitter& emit, NodeSpec spec) {
  constexpr size_t kX = 0, kLengths = 4, kInitial = 5, kInitialCell = 6;
  Value* is_empty = nullptr;
  Value* samples = nullptr;
  // WebGPU would leave the test to the CPU.
  if (emit.opset() >= kComputedPadsOpset && provider != Provider::kWebGpu) {
    Value* batch =
        emit.Call(ops::kGather,
                  {emit.Call(ops::kShape, {spec.inputs[kX]}), emit.Scalar(1)});
    is_empty = emit.Call("Equal", {batch, emit.Scalar(0)});
    // Unlike a Slice, a Gather of these leaves the results the batch's symbol.
    samples = emit.Call(ops::kRange, {emit.Scalar(0), batch, emit.Scalar(1)});
  }
  for (const size_t i : {kX, kInitial, kInitialCell, kLengths}) {
    if (i >= spec.inputs.size() || !spec.inputs[i]) continue;
    const Ints spare = i == kLengths ? Ints{0, 1} : Ints{0, 0, 0, 0, 1, 0};
    Value* none = emit.List(Ints(spare.size()));
    Value* pads = emit.List(spare);
    if (is_empty) pads = emit.Call(ops::kWhere, {is_empty, pads, none});
    spec.inputs[i] = emit.Call(ops::kPad, {spec.inputs[i], pads});
  }
  Values results = write(emit, std::move(spec));
  for (Value*& states : results) {
    // The states of all steps have one more axis before the batch.
    const int64_t axis = &states == results.data() ? 2 : 1;
    states = samples
                 ? emit.Call(ops::kGather, {states, samples}, {{"axis", axis}})
                 : emit.Slice(states, axis, 0, -1);
  }
  return results;
}

Values LowerRecurrent(Provider provider, const RecurrentWriter& write,
                      Emitter& emit, NodeSpec spec) {
  const Value* x = At(spec.inputs, 0);
  RequireWellFormed(x != nullptr);
  Require(
      ElementOf(x) != ElementType::kF64 && ElementOf(x) != ElementType::kBF16,
      "needs a kernel for ", ToString(ElementOf(x)),
      ", which ONNX Runtime lacks");
  // The runtime rejects the other layout, whatever the batch.
  const bool may_be_empty =
      spec.attributes.GetOr<int64_t>("layout", 0) == 0 &&
      (x->type().rank() != 3 || !(DimOf(x, 1) - 1).is_never_negative());
  return may_be_empty
             ? EmitWithSpareSample(provider, write, emit, std::move(spec))
             : write(emit, std::move(spec));
}

}  // namespace

Lowering RecurrentLowering(Provider provider, RecurrentWriter write) {
  return EmitWith(std::bind_front(LowerRecurrent, provider, std::move(write)));
}

}  // namespace graphir::ort
