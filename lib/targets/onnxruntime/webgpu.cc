// What the WebGPU provider needs beyond its table.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "graphir/ops/ivit.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/decomposer.h"
#include "lib/support/errors.h"
#include "lib/targets/description.h"
#include "lib/targets/onnx/onnx.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

// A shader has 8 storage buffers, and an operator's other side takes one.
constexpr int64_t kMostParts = 7;

enum RecurrentInput : uint8_t {
  kX,
  kW,
  kR,
  kB,
  kLengths,
  kInitial,
  kPeepholes = 7
};

Legality WithinBuffers(const Legality& table) {
  Legality legal;
  for (const Op op : table.operators()) {
    for (OpForm form : table.FormsOf(op)) {
      if (op == ops::kConcat || op == ops::kEinsum)
        form.max_inputs = kMostParts;
      if (op == ops::kSplit) form.max_outputs = kMostParts;
      legal.Allow(op, std::move(form));
    }
  }
  return legal;
}

const Legality& WebGpuTable() {
  static const absl::NoDestructor<Legality> kTable(WithinBuffers(BuiltinTable(
#include "tables/webgpu.inc"
      )));
  return *kTable;
}

// A step's shader has room for just one of these.
int CountOptionalBuffers(const Node& layer) {
  const Value* optional[] = {layer.input(kB), layer.input(kLengths),
                             layer.input(kPeepholes), layer.output(0)};
  return std::ssize(optional) - std::ranges::count(optional, nullptr);
}

absl::Status Accepts(const Node& node) {
  const std::string& domain = node.op().domain();
  if ((domain == kDomain || domain == ops::kGraphirDomain) &&
      WebGpuTable().FormsOf(node.op()).empty())
    return Invalid("needs ", node.op().ToString(), ", which webgpu lacks");
  return CpuAccepts(node);
}

absl::Status WithinLimits(const Node& node) {
  if ((node.op() == ops::kGru || node.op() == ops::kLstm) &&
      CountOptionalBuffers(node) > 1)
    return Invalid("needs more than 8 storage buffers for ", node.op().name());
  // The runtime keeps on the CPU whatever it computes from a Shape.
  const Value* result = node.output(0);
  if (result && result->elements() && node.op() != ops::kShape)
    return Invalid("needs arithmetic on sizes, which runs on the CPU");
  return absl::OkStatus();
}

Value* Padded(Emitter& emit, Value* x, int64_t axis, double fill) {
  Ints after(RankOf(x));
  after[axis] = 1;
  return emit.Pad(x, Ints(after.size()), after, emit.Like(x, fill));
}

// Gives each of the three gates of GRU's W, R or half of B one more unit.
Value* WithSpareUnit(Emitter& emit, Value* weights, int64_t hidden) {
  Ints sizes = SizesOf(weights);
  Value* by_gate = emit.Reshape(weights, {sizes[0], 3, hidden, sizes[2]});
  sizes[1] += 3;
  return emit.Reshape(Padded(emit, by_gate, 2, 0), sizes);
}

// GRU's reset gate scales a part of the bias, which must therefore come from
// the state. So that gets a spare unit, which starts at 1. Its update gate has
// a bias that makes it 1 in float32, so the unit never changes.
Values GruWithSpareUnit(Emitter& emit, NodeSpec spec, const Values& biases) {
  constexpr double kShut = 64;
  Values& inputs = spec.inputs;
  const int64_t directions = SizesOf(inputs[kR])[0];
  const int64_t hidden = SizesOf(inputs[kR])[2];
  std::vector<double> gates(3 * (hidden + 1));
  gates[hidden] = kShut;
  Value* shut = emit.Constant(Tensor::FromDoubles(
      ElementOf(inputs[kX]), {std::ssize(gates), 1}, gates));
  inputs[kW] =
      WithSpareUnit(emit, emit.Concat({inputs[kW], biases[0]}, 2), hidden);
  inputs[kR] = emit.Concat(
      {WithSpareUnit(emit, inputs[kR], hidden),
       emit.Call(ops::kAdd, {WithSpareUnit(emit, biases[1], hidden), shut})},
      2);
  inputs.resize(kInitial + 1);
  if (inputs[kInitial]) {
    inputs[kInitial] = Padded(emit, inputs[kInitial], 2, 1);
  } else {
    // The ones of the first step have the batch's size, with no Shape.
    Value* ones = emit.Slice(emit.Slice(inputs[kX], 0, 0, 1), 2, -1, INT64_MAX);
    inputs[kInitial] = emit.Concat(
        Values(directions, emit.Pad(ones, {0, 0, hidden}, {0, 0, 0})), 0);
  }
  spec.attributes.Set("hidden_size", hidden + 1);
  Values results = emit.Emit(std::move(spec));
  for (Value*& states : results) states = emit.Slice(states, -1, 0, hidden);
  return results;
}

// Frees the buffer of the bias: X gets a column of ones, and W the bias.
Values WithBiasAsWeights(Emitter& emit, NodeSpec spec) {
  Values& inputs = spec.inputs;
  const bool resets_after =
      spec.attributes.GetOr<int64_t>("linear_before_reset", 0) != 0;
  Require(spec.attributes.GetOr<int64_t>("layout", 0) == 0 &&
              !(resets_after && (spec.attributes.Find("clip") ||
                                 spec.attributes.Find("activations"))),
          "needs more than 8 storage buffers for ", spec.op.name());
  RequireWellFormed(RankOf(inputs[kX]) == 3 && RankOf(inputs[kW]) == 3 &&
                    RankOf(inputs[kR]) == 3);
  const int64_t rows = SizesOf(inputs[kW])[1];
  const Values biases = emit.Split(
      emit.Unsqueeze(std::exchange(inputs[kB], nullptr), {2}), 1, {rows, rows});
  inputs[kX] = Padded(emit, inputs[kX], 2, 1);
  if (resets_after) return GruWithSpareUnit(emit, std::move(spec), biases);
  inputs[kW] = emit.Concat({inputs[kW], emit.Call(ops::kAdd, biases)}, 2);
  while (!inputs.back()) inputs.pop_back();
  return emit.Emit(std::move(spec));
}

Values DecomposeBias(Decomposer& s) {
  if (!s.node().input(kB)) return {};
  // The target's lowering would add a guard that the source did without.
  Emitter plain(s.builder());
  return WithBiasAsWeights(plain, SpecOf(s.node()));
}

Values WriteWithoutBias(Emitter& emit, NodeSpec spec) {
  const bool has_bias = spec.inputs.size() > kB && spec.inputs[kB];
  return has_bias ? WithBiasAsWeights(emit, std::move(spec))
                  : emit.Emit(std::move(spec));
}

// The kernels take the variance as E[x²] - mean², which cancels to a negative
// number, and so gives NaN, unless the mean is small.
Values LowerCentredNorm(Emitter& emit, NodeSpec spec) {
  Value*& x = At(spec.inputs, 0);
  const int64_t usual = spec.op == ops::kInstanceNormalization ? 2 : -1;
  const int64_t axis =
      AxisIn(spec.attributes.GetOr("axis", usual).value_or(0), RankOf(x));
  Require(spec.num_outputs == 1, "needs the mean as a result");
  x = emit.Call(ops::kSub,
                {x, emit.Reduce("ReduceMean", x, Iota(axis, RankOf(x)))});
  return emit.Emit(std::move(spec));
}

Lowering Refusing(std::string reason) {
  return [reason = std::move(reason)](const Builder&, const NodeSpec&) {
    return Invalid(reason);
  };
}

// The kernel rounds 1 / σ to float16, which has no such number for a small σ.
Lowering InFloat32Only(Lowering usual) {
  return [usual = std::move(usual)](const Builder& builder,
                                    NodeSpec spec) -> absl::StatusOr<Values> {
    if (!spec.inputs.empty() && spec.inputs[0] &&
        ElementOf(spec.inputs[0]) == ElementType::kF16)
      return Invalid("would lose precision in WebGPU's float16 kernel");
    return usual(builder, std::move(spec));
  };
}

}  // namespace

void AdaptToWebGpu(Target& target) {
  target.legal = WebGpuTable();
  target.limits = WithinLimits;
  target.accepts = Accepts;
  Lowerings& lowerings = target.lowerings;
  for (const Op op : {ops::kGru, ops::kLstm})
    lowerings[op] = RecurrentLowering(Provider::kWebGpu, WriteWithoutBias);
  for (const Op op : {ops::kLayerNormalization, ops::kInstanceNormalization})
    lowerings[op] = EmitWith(LowerCentredNorm);
  lowerings[ops::kRMSNormalization] =
      InFloat32Only(lowerings[ops::kRMSNormalization]);
  lowerings[kSkipLayerNorm] =
      Refusing("would give NaN for a flat row in WebGPU's kernel");
  target.decompositions = {{ops::kGru, DecomposeBias},
                           {ops::kLstm, DecomposeBias}};
  AddDefaultPasses(target, ",split-concat{limit=7},legalize");
}

}  // namespace graphir::ort
