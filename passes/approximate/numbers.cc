#include "passes/approximate/numbers.h"

#include <cmath>
#include <stdexcept>
#include <string>

namespace graphir::approximate {

std::vector<float> FloatsOf(const Tensor& data) {
  std::vector<float> numbers(data.num_elements());
  if (data.element_type() == ElementType::kF32) {
    std::ranges::copy(data.bytes(), reinterpret_cast<char*>(numbers.data()));
  } else {
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<float>(data.DoubleAt(static_cast<int64_t>(i)));
  }
  data.buffer().Evict();
  return numbers;
}

Tensor Spilled(ElementType element, Ints sizes, std::string_view bytes) {
  absl::StatusOr<Buffer> buffer = Buffer::Spill(bytes);
  if (!buffer.ok())
    throw std::runtime_error(std::string(buffer.status().message()));
  return *Tensor::FromBytes(element, std::move(sizes), *std::move(buffer));
}

Tensor SpilledAs(ElementType element, Ints sizes,
                 std::span<const float> numbers) {
  constexpr size_t kPiece = 1 << 16;
  std::string bytes;
  bytes.reserve(numbers.size() * BitWidth(element) / 8);
  for (size_t at = 0; at < numbers.size(); at += kPiece) {
    const auto piece =
        numbers.subspan(at, std::min(kPiece, numbers.size() - at));
    const std::vector<double> wide(piece.begin(), piece.end());
    bytes += Tensor::FromDoubles(element, {std::ssize(wide)}, wide).bytes();
  }
  return Spilled(element, std::move(sizes), std::string_view(bytes));
}

bool AreModerate(std::span<const float> numbers) {
  return std::ranges::all_of(
      numbers, [](float number) { return std::abs(number) < 0x1p60F; });
}

Range RangeOf(std::span<const float> numbers) {
  Range range;
  for (const float number : numbers) range.Add(number);
  return range;
}

}  // namespace graphir::approximate
