// The operators that copy or select elements.

#include <algorithm>
#include <vector>

#include "kernels/cuda/backend/operators.h"
#include "lib/eval/cpu/shape.h"

namespace graphir::cuda {
namespace {

using cpu::Axis;
using cpu::Product;
using cpu::StridedPart;
using cpu::StridesOf;

// `x` is the node's first input, on the device.
Tensor Rearranged(Call& call, const void* x, const StridedPart& part) {
  RearrangeArgs args{
      .type = call.type(), .dims = {}, .strides = {}, .x = x, .y = nullptr};
  for (size_t axis = 0; axis < part.dims.size(); ++axis) {
    if (part.dims[axis] == 1) continue;
    args.dims.push_back(part.dims[axis]);
    args.strides.push_back(part.strides[axis]);
  }
  if (args.dims.size() > kMaxRank) cpu::Unsupported("rank ", args.dims.size());
  const Result y = call.Make(part.dims);
  args.x = static_cast<const char*>(x) + part.offset * SizeOf(args.type);
  args.y = y.data;
  Call::Check(Rearrange(args, call.stream()));
  return call.Download(y);
}

Tensor Rearranged(Call& call, const StridedPart& part) {
  return Rearranged(call, call.Upload(call.args[0]), part);
}

void RunTranspose(Call& call) {
  const Ints& dims = call.args[0].dims();
  const Ints strides = StridesOf(dims);
  Ints reversed = cpu::Iota(dims.size());
  std::ranges::reverse(reversed);
  StridedPart part;
  for (const int64_t axis : call.args.Get<Ints>("perm", reversed)) {
    part.dims.push_back(dims[axis]);
    part.strides.push_back(strides[axis]);
  }
  call.args.Return(Rearranged(call, part));
}

void RunSlice(Call& call) {
  call.args.Return(Rearranged(call, cpu::SliceOf(call.args)));
}

void RunSplit(Call& call) {
  const Tensor& x = call.args[0];
  const size_t axis = Axis(call.args.Int("axis", 0), x.rank());
  const Ints sizes = cpu::SplitSizes(call.args, x.dims()[axis]);
  const void* data = call.Upload(x);
  StridedPart part{x.dims(), StridesOf(x.dims())};
  for (size_t i = 0; i < sizes.size(); ++i) {
    part.dims[axis] = sizes[i];
    call.args.Return(Rearranged(call, data, part), i);
    part.offset += sizes[i] * part.strides[axis];
  }
}

void RunExpand(Call& call) {
  const Ints& from = call.args[0].dims();
  const Ints dims = cpu::BroadcastDims(from, cpu::IntsOf(call.args[1]));
  call.args.Return(Rearranged(call, {dims, cpu::BroadcastStrides(from, dims)}));
}

// Each axis gets a new one before it, along which it repeats.
void RunTile(Call& call) {
  Ints dims = call.args[0].dims();
  const Ints strides = StridesOf(dims);
  const Ints repeats = cpu::IntsOf(call.args[1]);
  StridedPart part;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    part.dims.insert(part.dims.end(), {repeats[axis], dims[axis]});
    part.strides.insert(part.strides.end(), {0, strides[axis]});
    dims[axis] *= repeats[axis];
  }
  call.args.Return(cpu::Reshaped(Rearranged(call, part), dims));
}

void RunConcat(Call& call) {
  Ints dims = call.args[0].dims();
  const size_t axis = Axis(call.args.Int("axis"), dims.size());
  dims[axis] = 0;
  std::vector<ConcatPart> parts;
  for (const Tensor& part : call.args.Tensors()) {
    dims[axis] += part.dims()[axis];
    parts.push_back({call.Upload(part), Product(part.dims(), axis)});
  }
  const Result y = call.Make(dims);
  Call::Check(Concat(call.type(), Product(dims, 0, axis), parts, y.data,
                     call.stream()));
  call.args.Return(call.Download(y));
}

void RunGather(Call& call) {
  const Ints& from = call.args[0].dims();
  const Tensor& indices = call.args[1];
  const size_t axis = Axis(call.args.Int("axis", 0), from.size());
  Ints dims = indices.dims();
  dims.insert(dims.begin(), from.begin(), from.begin() + axis);
  dims.insert(dims.end(), from.begin() + axis + 1, from.end());
  const Result y = call.Make(dims);
  Call::Check(
      Gather({.type = call.type(),
              .batch = Product(from, 0, axis),
              .table = {from[axis], Product(from, axis + 1)},
              .count = indices.num_elements(),
              .x = call.Upload(call.args[0]),
              .indices = call.UploadAs<int64_t>(ElementType::kI64, indices),
              .y = y.data},
             call.stream()));
  call.args.Return(call.Download(y));
}

void RunWhere(Call& call) {
  const Tensor& condition = call.args[0];
  const Tensor& a = call.args[1];
  const Tensor& b = call.args[2];
  const Result y = call.Make(cpu::BroadcastDims(
      condition.dims(), cpu::BroadcastDims(a.dims(), b.dims())));
  if (y.dims.size() > kMaxRank) cpu::Unsupported("rank ", y.dims.size());
  Call::Check(Where({call.type(), condition.dims(), a.dims(), b.dims(),
                     call.UploadAs<uint8_t>(ElementType::kBool, condition),
                     call.Upload(a), call.Upload(b), y.data},
                    call.stream()));
  call.args.Return(call.Download(y));
}

}  // namespace

OperatorTable LayoutOperators() {
  constexpr Arithmetic kExact = Arithmetic::kExact;
  return {
      {Op("Concat"),
       {.run = RunConcat, .arithmetic = kExact, .takes_empty = true}},
      {Op("Expand"), {RunExpand, kExact}},
      {Op("Gather"), {RunGather, kExact}},
      {Op("Slice"), {RunSlice, kExact}},
      {Op("Split"), {RunSplit, kExact}},
      {Op("Tile"), {RunTile, kExact}},
      {Op("Transpose"), {RunTranspose, kExact}},
      {Op("Where"), {.run = RunWhere, .arithmetic = kExact, .data_operand = 1}},
  };
}

}  // namespace graphir::cuda
