#include "lib/eval/cpu/array.h"

#include <algorithm>

#include "lib/eval/cpu/memory.h"
#include "lib/eval/meter.h"
#include "lib/ir/codec.h"

namespace graphir::cpu {
namespace {

constexpr int64_t kPieceElements = 1024;

// Decodes and encodes a piece at a time, so that each pair of types does not
// need a loop of its own.
template <typename Via>
Tensor ConvertVia(const Tensor& from, ElementType element) {
  const Block to(element, from.dims());
  Via piece[kPieceElements];
  for (int64_t first = 0; first < to.size(); first += kPieceElements) {
    const int64_t count = std::min(kPieceElements, to.size() - first);
    WithCodec(from.element_type(), [&]<typename Codec>(Codec) {
      const auto* bits =
          reinterpret_cast<const Codec::Bits*>(from.bytes().data()) + first;
      for (int64_t i = 0; i < count; ++i) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): i8 is a number.
        piece[i] = static_cast<Via>(Codec::Decode(bits[i]));
      }
    });
    WithCodec(element, [&]<typename Codec>(Codec) {
      auto* bits = reinterpret_cast<Codec::Bits*>(to.bytes()) + first;
      for (int64_t i = 0; i < count; ++i) bits[i] = Codec::Encode(piece[i]);
    });
  }
  return to.Finish();
}

}  // namespace

Tensor Convert(const Tensor& tensor, ElementType element) {
  const ElementType from = tensor.element_type();
  if (from == element) return tensor;
  if (!tensor.is_numeric()) Unsupported("type ", ToString(from));
  if (!IsFloat(element) && !IsInteger(element) &&
      element != ElementType::kBool) {
    Unsupported("type ", ToString(element));
  }
  if (IsFloat(from)) return ConvertVia<double>(Aligned(tensor), element);
  return from == ElementType::kU64
             ? ConvertVia<uint64_t>(Aligned(tensor), element)
             : ConvertVia<int64_t>(Aligned(tensor), element);
}

Block::Block(ElementType element, Ints dims)
    : element_(element),
      dims_(std::move(dims)),
      size_(OrThrow(CountElements(dims_))),
      num_bytes_(OrThrow(CountBytes(element, dims_))) {
  if (BitWidth(element) == 0) Unsupported("type ", ToString(element));
  RequireRoom(static_cast<double>(num_bytes_));
  Spend(static_cast<double>(size_));
  bytes_ = Allocate(num_bytes_);
}

Tensor Block::Finish() const {
  return OrThrow(Tensor::FromBytes(element_, dims_,
                                   Buffer({bytes(), num_bytes_}, bytes_)));
}

Tensor Aligned(const Tensor& tensor) {
  // Whoever asks is about to read it all.
  Spend(tensor.num_elements());
  const size_t width = std::max(BitWidth(tensor.element_type()) / 8, 1);
  if (reinterpret_cast<uintptr_t>(tensor.bytes().data()) % width == 0)
    return tensor;
  const Block copy(tensor.element_type(), tensor.dims());
  std::ranges::copy(tensor.bytes(), copy.bytes());
  return copy.Finish();
}

void RequireFloat(const Tensor& tensor) {
  if (!IsFloat(tensor.element_type()))
    Unsupported("type ", ToString(tensor.element_type()));
}

void RequireSameType(const Tensor& a, const Tensor& b) {
  Require(a.element_type() == b.element_type(), "its inputs have types ",
          ToString(a.element_type()), " and ", ToString(b.element_type()));
}

}  // namespace graphir::cpu
