#include "lib/pass/gru_lowering.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/pass/circle/lowerings.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using circle::Emitted;
using enum ElementType;
using Ints = std::vector<int64_t>;

constexpr const char* kShapeHint = "; --input-shape can fix the size";

// Of the standard operator.
enum Operand : uint8_t { kX, kW, kR, kB, kLengths, kInitial };

Value* OperandOf(const NodeSpec& spec, Operand operand) {
  return operand < spec.inputs.size() ? spec.inputs[operand] : nullptr;
}

absl::Status Malformed() {
  return Invalid("cannot be written: its GRU is malformed");
}

// ONNX Runtime's GRU ends the process if its batch is empty. This gives such a
// batch one spare sample, and drops that from the results.
class SpareSample {
 public:
  SpareSample(const Builder& builder, Value& x) : builder_(builder) {
    if (builder.graph().opset() < kComputedPadsOpset) return;
    Value* batch = builder.Call(ops::kGather,
                                {builder.Call(ops::kShape, {&x}), Number(1)});
    is_empty_ = builder.Call(Op("Equal"), {batch, Number(0)});
    // Unlike a Slice, a Gather of these leaves the results the batch's symbol.
    samples_ = builder.Call(ops::kRange, {Number(0), batch, Number(1)});
  }

  Value* Add(Value* tensor, size_t rank, size_t axis) const {
    Ints pads(2 * rank);
    Value* none = List(pads);
    pads[rank + axis] = 1;
    if (!is_empty_) return builder_.Call(Op("Pad"), {tensor}, {{"pads", pads}});
    return builder_.Call(
        Op("Pad"),
        {tensor, builder_.Call(ops::kWhere, {is_empty_, List(pads), none})});
  }

  Value* Drop(Value* tensor, int64_t axis) const {
    if (samples_)
      return builder_.Call(ops::kGather, {tensor, samples_}, {{"axis", axis}});
    if (builder_.graph().opset() < kComputedSliceOpset) {
      return builder_.Call(
          ops::kSlice, {tensor},
          {{"starts", Ints{0}}, {"ends", Ints{-1}}, {"axes", Ints{axis}}});
    }
    return builder_.Call(ops::kSlice,
                         {tensor, List({0}), List({-1}), List({axis})});
  }

 private:
  static constexpr int64_t kComputedSliceOpset = 10;
  static constexpr int64_t kComputedPadsOpset = 11;

  Value* List(const Ints& numbers) const {
    return builder_.Constant(Tensor::Int64s(numbers));
  }
  Value* Number(int64_t number) const {
    return builder_.Constant(Tensor::FromInts(kI64, {}, {&number, 1}));
  }

  const Builder& builder_;
  // Both are null where pads cannot be computed: every batch gets the sample.
  Value* is_empty_ = nullptr;
  Value* samples_ = nullptr;
};

// ONNX Runtime rejects the other layout, whatever the batch.
bool NeedsSpareSample(const NodeSpec& spec) {
  const Value* x = OperandOf(spec, kX);
  return x && spec.attributes.GetOr<int64_t>("layout", 0) == 0 &&
         (x->type().rank() != 3 ||
          !(x->type().dims()[1] - 1).is_never_negative());
}

std::vector<Value*> EmitWithSpareSample(const Builder& builder, NodeSpec spec) {
  const SpareSample spare(builder, *spec.inputs[kX]);
  for (const Operand operand : {kX, kInitial}) {
    if (Value* matrices = OperandOf(spec, operand))
      spec.inputs[operand] = spare.Add(matrices, 3, 1);
  }
  if (Value* lengths = OperandOf(spec, kLengths))
    spec.inputs[kLengths] = spare.Add(lengths, 1, 0);
  std::vector<Value*> results;
  // The states of all steps have one more axis before the batch.
  for (Value* states : builder.Create(std::move(spec)).outputs())
    results.push_back(spare.Drop(states, results.empty() ? 2 : 1));
  return results;
}

// ONE's kernels check none of this, and give wrong numbers without it.
absl::Status CheckCircleContract(const NodeSpec& spec) {
  const Value* x = OperandOf(spec, kX);
  if (!x || x->type().rank() != 3 || spec.num_outputs != 2) return Malformed();
  for (const NamedAttribute& attribute : spec.attributes) {
    const std::string& name = attribute.name;
    if (name != "hidden_size" && name != "linear_before_reset" &&
        name != "direction") {
      return Invalid("needs the option ", name, ", which Circle's GRU lacks");
    }
  }
  if (OperandOf(spec, kLengths))
    return Invalid("needs sequence lengths, which Circle's GRU lacks");
  if (spec.attributes.GetOr<int64_t>("linear_before_reset", 0) != 1) {
    return Invalid(
        "needs its reset before the product, and Circle's GRU has it after");
  }
  for (const Value* input : spec.inputs) {
    if (input &&
        (input->type().element_type() != kF32 || !circle::IsPlain(*input))) {
      return Invalid("needs a type other than f32, which Circle's GRU lacks");
    }
  }
  const std::span<const Dim> dims = x->type().dims();
  if (dims[1] != 1) {
    return Invalid("needs a batch of ",
                   dims[1].is_static() ? dims[1].ToString() : "any size",
                   ", and Circle's GRU computes one sample",
                   dims[1].is_static() ? "" : kShapeHint);
  }
  if (dims[0].size() < 1)
    return Invalid("needs a static sequence length for Circle's GRU",
                   kShapeHint);
  return absl::OkStatus();
}

// Share number `index` of the constant `whole`, which must be [1, ...] and hold
// `count` tensors of `dims`. The data is not copied.
absl::StatusOr<Value*> Share(const Builder& builder, const Value* whole,
                             Ints dims, size_t index = 0, size_t count = 1) {
  const std::optional<Tensor> data =
      whole ? ViewConstant(*whole) : std::nullopt;
  if (!data) return Invalid("needs constant weights for Circle's GRU");
  const size_t size = data->bytes().size() / count;
  absl::StatusOr<Tensor> share = Tensor::FromBytes(
      kF32, std::move(dims),
      data->buffer().Slice(data->bytes().substr(index * size, size)));
  if (!share.ok()) return Malformed();
  return builder.Constant(*std::move(share));
}

// The operator cannot go without a state.
absl::StatusOr<Value*> StateRow(const Builder& builder, Value* initial,
                                int64_t hidden) {
  if (!initial) {
    return builder.Constant(
        Tensor::FromDoubles(kF32, {1, hidden}, std::vector<double>(hidden)));
  }
  if (initial->type() != Type::Tensor(kF32, {1, 1, hidden})) return Malformed();
  const Node* reshape = initial->producer();
  if (reshape && IsReshape(*reshape) &&
      reshape->input(0)->type() == Type::Tensor(kF32, {1, hidden})) {
    return reshape->input(0);
  }
  Value* shape = builder.Constant(Tensor::Int64s({1, hidden}));
  GRAPHIR_ASSIGN_OR_RETURN(
      const std::vector<Value*> row,
      circle::Lower(builder, {ops::kReshape, {initial, shape}}));
  return row.front();
}

absl::StatusOr<Value*> InOrderOfSteps(const Builder& builder,
                                      const NodeSpec& spec) {
  Value* x = OperandOf(spec, kX);
  const auto way = spec.attributes.GetOr<std::string>("direction", "forward");
  if (way == "forward") return x;
  if (way != "reverse")
    return Invalid("needs both directions, and Circle's GRU has one");
  Value* axes = builder.Constant(Tensor::FromInts(kI32, {1}, Ints{0}));
  GRAPHIR_ASSIGN_OR_RETURN(
      const std::vector<Value*> reversed,
      circle::Emit(builder, {Op(circle::kDomain, "REVERSE_V2"), {x, axes}},
                   {x->type()}));
  return reversed.front();
}

}  // namespace

Emitted LowerGruForOnnx(const Builder& builder, NodeSpec spec) {
  const Value* x = OperandOf(spec, kX);
  const ElementType element = x ? x->type().element_type() : kUnknown;
  if (element == kF64 || element == kBF16) {
    return Invalid("needs a kernel for ", ToString(element),
                   ", which ONNX Runtime lacks");
  }
  if (NeedsSpareSample(spec))
    return EmitWithSpareSample(builder, std::move(spec));
  return EmitAsIs(builder, std::move(spec));
}

Emitted LowerGruForCircle(const Builder& builder, const NodeSpec& spec) {
  GRAPHIR_RETURN_IF_ERROR(CheckCircleContract(spec));
  const Value* r = OperandOf(spec, kR);
  if (!r || r->type().rank() != 3) return Malformed();
  const int64_t hidden = r->type().dims().back().size();
  const int64_t features = OperandOf(spec, kX)->type().dims().back().size();
  if (hidden < 1 || hidden > INT32_MAX) return Malformed();

  // ONE calls the matrix for x hidden_hidden, and that for the state
  // hidden_input. The positions decide.
  std::vector<Value*> inputs(6);
  GRAPHIR_ASSIGN_OR_RETURN(inputs[0], InOrderOfSteps(builder, spec));
  GRAPHIR_ASSIGN_OR_RETURN(
      inputs[1], Share(builder, OperandOf(spec, kW), {3 * hidden, features}));
  GRAPHIR_ASSIGN_OR_RETURN(inputs[3], Share(builder, r, {3 * hidden, hidden}));
  if (const Value* b = OperandOf(spec, kB)) {
    GRAPHIR_ASSIGN_OR_RETURN(inputs[2], Share(builder, b, {3 * hidden}, 0, 2));
    GRAPHIR_ASSIGN_OR_RETURN(inputs[4], Share(builder, b, {3 * hidden}, 1, 2));
  }
  GRAPHIR_ASSIGN_OR_RETURN(
      inputs[5], StateRow(builder, OperandOf(spec, kInitial), hidden));
  GRAPHIR_ASSIGN_OR_RETURN(
      const std::vector<Value*> last,
      circle::Emit(builder, {Op(circle::kDomain, "GRU"), std::move(inputs)},
                   {Type::Tensor(kF32, {1, 1, hidden})}));
  return std::vector<Value*>{nullptr, last.front()};
}

}  // namespace graphir
