#include "lib/io/npy.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graphir/support/status.h"
#include "lib/eval/cpu/layout.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using enum ElementType;

constexpr std::string_view kMagic = "\x93NUMPY";

struct Dtype {
  std::string_view code;
  ElementType element;
};
constexpr Dtype kDtypes[] = {
    {"f2", kF16}, {"f4", kF32},  {"f8", kF64}, {"i1", kI8},   {"i2", kI16},
    {"i4", kI32}, {"i8", kI64},  {"u1", kU8},  {"u2", kU16},  {"u4", kU32},
    {"u8", kU64}, {"b1", kBool}, {"c8", kC64}, {"c16", kC128}};

// The header is a Python dictionary. Returns the text from the value of `key`
// on.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos
             ? ""
             : absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

// What stands between the first character of `text` and the next of `closers`.
std::string_view Enclosed(std::string_view text, std::string_view closers) {
  return text.empty() ? text
                      : text.substr(1, text.find_first_of(closers, 1) - 1);
}

}  // namespace

absl::StatusOr<Tensor> DecodeNpy(std::string bytes) {
  constexpr size_t kLengthAt = 8;
  if (bytes.size() < kLengthAt + 4 || !bytes.starts_with(kMagic))
    return Invalid("this is not a NumPy array");
  const size_t length_bytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &bytes[kLengthAt], length_bytes);
  const size_t start = kLengthAt + length_bytes + length;
  if (start > bytes.size()) return Invalid("its header is cut short");
  const std::string header = bytes.substr(kLengthAt + length_bytes, length);

  const std::string_view descr = Enclosed(ValueOf(header, "descr"), "'\"");
  const auto* dtype = std::ranges::find(
      kDtypes, descr.substr(std::min<size_t>(1, descr.size())), &Dtype::code);
  if (dtype == std::end(kDtypes))
    return Invalid("its dtype ", Quote(descr), " is not a plain number");
  const std::string_view shape = ValueOf(header, "shape");
  if (!shape.starts_with('(')) return Invalid("its header has no shape");
  std::vector<int64_t> dims;
  for (const std::string_view size :
       absl::StrSplit(Enclosed(shape, ")"), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &dims.emplace_back()))
      return Invalid("its shape is damaged");
  }

  if (descr.starts_with('>')) {
    const size_t width =
        BitWidth(dtype->element) / (dtype->code.starts_with('c') ? 16 : 8);
    for (size_t at = start; at + width <= bytes.size(); at += width)
      std::reverse(&bytes[at], &bytes[at + width]);
  }
  const bool by_columns = ValueOf(header, "fortran_order").starts_with("True");
  if (by_columns) std::ranges::reverse(dims);
  const Buffer whole(std::move(bytes));
  GRAPHIR_ASSIGN_OR_RETURN(
      Tensor tensor,
      Tensor::FromBytes(dtype->element, dims,
                        whole.Slice(whole.bytes().substr(start))));
  if (!by_columns) return tensor;
  std::iota(dims.rbegin(), dims.rend(), 0);
  return cpu::Transposed(tensor, dims);
}

absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor) {
  const auto* dtype =
      std::ranges::find(kDtypes, tensor.element_type(), &Dtype::element);
  if (dtype == std::end(kDtypes))
    return Invalid("NumPy has no type for ", ToString(tensor.element_type()));
  std::string header = absl::StrCat(
      "{'descr': '<", dtype->code, "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(tensor.dims(), ", "), tensor.rank() == 1 ? ",)}" : ")}");
  // Version 2.0 has 12 bytes before the header, and the data is aligned to 64.
  header.append(63 - (12 + header.size()) % 64, ' ') += '\n';
  const auto length = static_cast<uint32_t>(header.size());
  return absl::StrCat(
      kMagic, std::string_view("\2\0", 2),
      std::string_view(reinterpret_cast<const char*>(&length), sizeof length),
      header, tensor.bytes());
}

}  // namespace graphir
