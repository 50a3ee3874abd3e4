// Operators on sequences and optionals.

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/memory.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// A negative position counts from the end.
int64_t SequencePosition(int64_t position, const Datum::Sequence& items,
                         bool may_be_end = false) {
  const int64_t length = std::ssize(items);
  Require(position >= -length && position < length + (may_be_end ? 1 : 0),
          "position ", position, " is out of range for length ", length);
  return position < 0 ? position + length : position;
}

void SequenceEmpty(Args& args) {
  args.TypeAttribute("dtype", ElementType::kF32);  // Only items have a type.
  args.Return(Datum::Sequence());
}

void SequenceConstruct(Args& args) {
  Datum::Sequence items = args.Tensors();
  Require(!items.empty(), "it has no inputs");
  for (const Tensor& item : items) RequireSameType(items.front(), item);
  args.Return(std::move(items));
}

void SequenceAt(Args& args) {
  const Datum::Sequence& items = args.Sequence(0);
  args.Return(items[SequencePosition(IntOf(args[1]), items)]);
}

void SequenceInsert(Args& args) {
  Datum::Sequence items = args.Sequence(0);
  if (!items.empty()) RequireSameType(items.front(), args[1]);
  const int64_t position =
      args.Optional(2) ? IntOf(args[2]) : std::ssize(items);
  items.insert(
      items.begin() + SequencePosition(position, items, /*may_be_end=*/true),
      args[1]);
  args.Return(std::move(items));
}

void SequenceErase(Args& args) {
  Datum::Sequence items = args.Sequence(0);
  items.erase(items.begin() +
              SequencePosition(args.Optional(1) ? IntOf(args[1]) : -1, items));
  args.Return(std::move(items));
}

void SequenceLength(Args& args) {
  args.Return(Tensor::Scalar(ElementType::kI64, args.Sequence(0).size()));
}

// `split` lists the sizes, or is one size for all parts but the last.
Ints PartSizes(const Tensor* split, int64_t size) {
  if (split && split->rank() == 1) return IntsOf(*split);
  const int64_t each = split ? IntOf(*split) : 1;
  Require(each > 0, "cannot split into parts of size ", each);
  RequireRoom(static_cast<double>(size) / each * kBytesPerTensor);
  Ints sizes(size / each, each);
  if (size % each != 0) sizes.push_back(size % each);
  return sizes;
}

void SplitToSequence(Args& args) {
  const Tensor& x = args[0];
  const Tensor* split = args.Optional(1);
  const size_t axis = Axis(args.Int("axis", 0), x.rank());
  // As in ONNX Runtime. The specification keeps it beside a scalar too.
  const bool keeps_axis =
      args.Flag("keepdims", true) || (split && split->rank() > 0);
  Ints other_dims = x.dims();
  other_dims.erase(other_dims.begin() + axis);
  Datum::Sequence parts;
  int64_t start = 0;
  for (const int64_t size : PartSizes(split, x.dims()[axis])) {
    Require(keeps_axis || size == 1, "cannot drop an axis of size ", size);
    const Tensor part = Sliced(x, axis, start, size);
    parts.push_back(keeps_axis ? part : Reshaped(part, other_dims));
    start += size;
  }
  Require(start == x.dims()[axis], "its parts add up to ", start, ", not ",
          x.dims()[axis]);
  args.Return(std::move(parts));
}

void ConcatFromSequence(Args& args) {
  const Datum::Sequence& parts = args.Sequence(0);
  const int64_t axis = args.Int("axis");
  args.Return(args.Flag("new_axis") ? Stacked(parts, axis)
                                    : Concatenated(parts, axis));
}

void Optional(Args& args) {
  const Type* type = args.Find<Type>("type");
  const Datum* element = args.context().input(0);
  Require(element || type, "it needs an input or a type");
  args.Return(element ? *element : Datum());
}

void OptionalHasElement(Args& args) {
  const Datum* optional = args.context().input(0);
  args.Return(Tensor::Scalar(ElementType::kBool,
                             optional && !optional->is_none() ? 1 : 0));
}

void OptionalGetElement(Args& args) {
  Require(!args.AnyDatum(0).is_none(), "its input is empty");
  args.Return(args.AnyDatum(0));
}

}  // namespace

void AddSequenceKernels(KernelTable& table) {
  Register(table, "ConcatFromSequence", ConcatFromSequence);
  Register(table, "Optional", Optional);
  Register(table, "OptionalGetElement", OptionalGetElement);
  Register(table, "OptionalHasElement", OptionalHasElement);
  Register(table, "SequenceAt", SequenceAt);
  Register(table, "SequenceConstruct", SequenceConstruct);
  Register(table, "SequenceEmpty", SequenceEmpty);
  Register(table, "SequenceErase", SequenceErase);
  Register(table, "SequenceInsert", SequenceInsert);
  Register(table, "SequenceLength", SequenceLength);
  Register(table, "SplitToSequence", SplitToSequence);
}

}  // namespace graphir::cpu
