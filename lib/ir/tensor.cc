#include "graphir/ir/tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_join.h"
#include "graphir/support/status.h"
#include "lib/ir/codec.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

static_assert(std::endian::native == std::endian::little);

using enum ElementType;

// Leaves room to count bits of the widest element type.
constexpr int64_t kMostElements = std::numeric_limits<int64_t>::max() / 256;

template <typename Number>
Tensor FromNumbers(ElementType element, std::vector<int64_t> dims,
                   std::span<const Number> numbers) {
  GRAPHIR_CHECK(std::cmp_equal(CountElements(dims).value(), numbers.size()));
  std::string bytes;
  WithCodec(element, [&]<typename Codec>(Codec) {
    bytes.resize(numbers.size() * sizeof(typename Codec::Bits));
    for (size_t i = 0; i < numbers.size(); ++i) {
      const typename Codec::Bits bits = Codec::Encode(numbers[i]);
      std::memcpy(&bytes[i * sizeof bits], &bits, sizeof bits);
    }
  });
  return Tensor::FromBytes(element, std::move(dims), Buffer(std::move(bytes)))
      .value();
}

template <typename Number>
Number NumberAt(const Tensor& tensor, int64_t index) {
  GRAPHIR_CHECK(index >= 0 && index < tensor.num_elements());
  return WithCodec(tensor.element_type(), [&]<typename Codec>(Codec) {
    typename Codec::Bits bits;
    std::memcpy(&bits, tensor.bytes().data() + index * sizeof bits,
                sizeof bits);
    return static_cast<Number>(Codec::Decode(bits));
  });
}

Type StaticType(ElementType element, const std::vector<int64_t>& dims) {
  return Type::Tensor(element, {dims.begin(), dims.end()});
}

}  // namespace

NotNumeric::NotNumeric(ElementType type)
    : BadStatusOrAccess(
          Invalid("needs a float, an integer or bool, not ", ToString(type))) {}

absl::StatusOr<int64_t> CountElements(std::span<const int64_t> dims) try {
  // Zeros are skipped, so that no stride of an empty tensor overflows either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : dims) {
    if (size < 0 || size > kMostElements / count) {
      return Invalid("the shape [", absl::StrJoin(dims, ", "), "] ",
                     size < 0 ? "has a negative size" : "is too large");
    }
    empty |= size == 0;
    count *= std::max<int64_t>(size, 1);
  }
  return empty ? 0 : count;
} catch (...) {
  return CaughtException();
}

absl::StatusOr<int64_t> CountBytes(ElementType element,
                                   std::span<const int64_t> dims) try {
  GRAPHIR_ASSIGN_OR_RETURN(const int64_t count, CountElements(dims));
  return (count * BitWidth(element) + 7) / 8;
} catch (...) {
  return CaughtException();
}

struct Tensor::Storage {
  Type type;
  std::vector<int64_t> dims;
  int64_t num_elements = 0;
  Buffer buffer;
  std::shared_ptr<const std::vector<std::string>> strings;
  std::shared_ptr<const Notes> notes;
};

Tensor::Tensor(Storage storage)
    : storage_(std::make_shared<const Storage>(std::move(storage))) {}

absl::StatusOr<Tensor> Tensor::FromBytes(ElementType element,
                                         std::vector<int64_t> dims,
                                         Buffer data) try {
  if (BitWidth(element) == 0) {
    return Invalid("elements of type ", ToString(element),
                   " cannot be stored as bytes");
  }
  GRAPHIR_ASSIGN_OR_RETURN(const int64_t size, CountBytes(element, dims));
  Type type = StaticType(element, dims);
  if (std::cmp_not_equal(data.size(), size)) {
    return Invalid(type.ToString(), " needs ", size, " bytes, but has ",
                   data.size());
  }
  const int64_t count = *CountElements(dims);
  return Tensor({std::move(type), std::move(dims), count, std::move(data)});
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Tensor> Tensor::FromStrings(
    std::vector<int64_t> dims, std::vector<std::string> strings) try {
  GRAPHIR_ASSIGN_OR_RETURN(const int64_t count, CountElements(dims));
  Type type = StaticType(kString, dims);
  if (std::cmp_not_equal(strings.size(), count)) {
    return Invalid(type.ToString(), " needs ", count, " strings, but has ",
                   strings.size());
  }
  return Tensor(
      {std::move(type), std::move(dims), count, Buffer(),
       std::make_shared<std::vector<std::string>>(std::move(strings))});
} catch (...) {
  return CaughtException();
}

Tensor Tensor::FromDoubles(ElementType element, std::vector<int64_t> dims,
                           std::span<const double> numbers) {
  return FromNumbers(element, std::move(dims), numbers);
}

Tensor Tensor::FromInts(ElementType element, std::vector<int64_t> dims,
                        std::span<const int64_t> numbers) {
  return FromNumbers(element, std::move(dims), numbers);
}

Tensor Tensor::Scalar(ElementType element, double number) {
  return FromDoubles(element, {}, {&number, 1});
}

Tensor Tensor::Int64s(const std::vector<int64_t>& numbers) {
  return FromInts(kI64, {std::ssize(numbers)}, numbers);
}

const Type& Tensor::type() const { return storage_->type; }
ElementType Tensor::element_type() const { return type().element_type(); }
const std::vector<int64_t>& Tensor::dims() const { return storage_->dims; }
int64_t Tensor::num_elements() const { return storage_->num_elements; }
const Buffer& Tensor::buffer() const { return storage_->buffer; }

const std::vector<std::string>& Tensor::strings() const {
  static const absl::NoDestructor<std::vector<std::string>> kNone;
  return storage_->strings ? *storage_->strings : *kNone;
}

bool Tensor::is_numeric() const {
  const ElementType element = element_type();
  return IsFloat(element) || IsInteger(element) || element == kBool;
}

double Tensor::DoubleAt(int64_t index) const {
  return NumberAt<double>(*this, index);
}

int64_t Tensor::IntAt(int64_t index) const {
  GRAPHIR_CHECK(!IsFloat(element_type()));
  return NumberAt<int64_t>(*this, index);
}

std::vector<int64_t> Tensor::ToInts() const {
  std::vector<int64_t> numbers(num_elements());
  for (int64_t i = 0; i < num_elements(); ++i) numbers[i] = IntAt(i);
  return numbers;
}

std::vector<double> Tensor::ToDoubles() const {
  std::vector<double> numbers(num_elements());
  for (int64_t i = 0; i < num_elements(); ++i) numbers[i] = DoubleAt(i);
  return numbers;
}

const Notes& Tensor::notes() const {
  static const absl::NoDestructor<Notes> kNone;
  return storage_->notes ? *storage_->notes : *kNone;
}

Tensor Tensor::Reshaped(std::vector<int64_t> dims) const {
  return FromBytes(element_type(), std::move(dims), buffer()).value();
}

Tensor Tensor::WithNotes(Notes notes) const {
  if (notes == this->notes()) return *this;
  Storage copy = *storage_;
  copy.notes = std::make_shared<const Notes>(std::move(notes));
  return Tensor(std::move(copy));
}

// GCC does not apply the header's visibility to a friend.
[[gnu::visibility("default")]] bool operator==(const Tensor& a,
                                               const Tensor& b) {
  return a.storage_ == b.storage_ ||
         (a.type() == b.type() && a.bytes() == b.bytes() &&
          a.strings() == b.strings());
}

}  // namespace graphir
