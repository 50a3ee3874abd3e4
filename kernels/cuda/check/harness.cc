#include "kernels/cuda/check/harness.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <sstream>
#include <stdexcept>

#include "lib/ir/half.h"

namespace graphir::cuda::check {
namespace {

constexpr int kMargin = 16;  // Elements: a whole number of packs.
constexpr double kMarginNumber = -96;

// Little-endian, so the low bytes are the element.
uint64_t Encode(DataType type, double number) {
  if (type == DataType::kF16) return F16Format::Encode(number);
  if (type == DataType::kBF16) return BF16Format::Encode(number);
  if (type == DataType::kF64) return std::bit_cast<uint64_t>(number);
  return std::bit_cast<uint32_t>(static_cast<float>(number));
}

double Decode(DataType type, uint64_t bits) {
  if (type == DataType::kF16) return F16Format::Decode(bits);
  if (type == DataType::kBF16) return BF16Format::Decode(bits);
  if (type == DataType::kF64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

double EpsilonOf(DataType type) {
  return Decode(type, Encode(type, 1) + 1) - 1;
}

}  // namespace

const char* NameOf(DataType type) {
  constexpr const char* kNames[] = {"f32", "f16", "bf16", "f64"};
  return kNames[static_cast<int>(type)];
}

void OrThrow(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

double RoundTo(DataType type, double number) {
  return Decode(type, Encode(type, number));
}

Numbers Random(int64_t size, double low, double high) {
  static std::mt19937 engine;
  Numbers numbers(size);
  for (double& number : numbers)
    number = low + (high - low) * 0x1p-32 * static_cast<double>(engine());
  return numbers;
}

Tensor::Tensor(const Device& device, DataType type, const Numbers& numbers,
               int before, int after)
    : device_(&device), type_(type), before_(before), after_(after) {
  std::string bytes;
  const auto append = [&](double number) {
    const uint64_t bits = Encode(type, number);
    bytes.append(reinterpret_cast<const char*>(&bits), SizeOf(type));
    return Decode(type, bits);
  };
  for (int i = 0; i < before; ++i) append(kMarginNumber);
  for (const double number : numbers) numbers_.push_back(append(number));
  for (int i = 0; i < after; ++i) append(kMarginNumber);
  OrThrow(device.Allocate(bytes.size(), memory_));
  OrThrow(device.Upload(memory_.get(), bytes.data(), bytes.size()));
}

Tensor Tensor::Input(const Device& device, DataType type,
                     const Numbers& numbers, int offset) {
  return {device, type, numbers, offset, 0};
}

Tensor Tensor::Output(const Device& device, DataType type, int64_t size,
                      int offset) {
  return {device, type, Numbers(size, NAN), kMargin + offset, kMargin};
}

void* Tensor::At(int64_t index) const {
  return static_cast<char*>(memory_.get()) + (before_ + index) * SizeOf(type_);
}

void Tensor::ExpectNear(const Numbers& expected, double scale) const {
  const double arithmetic = 64 * EpsilonOf(DataType::kF32);
  // Rounding takes half an epsilon, and the fast forms for 16 bits a little.
  Expect(expected, 0.6 * EpsilonOf(type_) + arithmetic,
         arithmetic * scale + Decode(type_, 1));
}

void Tensor::ExpectClose(const Numbers& expected) const {
  double largest = 1;
  for (const double number : expected)
    largest = std::fmax(largest, std::abs(number));
  Expect(expected, EpsilonOf(type_), 1e-11 * largest);
}

void Tensor::ExpectEqual(const Numbers& expected) const {
  Expect(expected, 0, 0);
}

void Tensor::Expect(const Numbers& expected, double relative,
                    double absolute) const {
  if (expected.size() != numbers_.size())
    throw std::runtime_error("the reference is of another size");
  const int64_t size = std::ssize(expected);
  std::string bytes((before_ + size + after_) * SizeOf(type_), '\0');
  OrThrow(device_->Download(bytes.data(), memory_.get(), bytes.size()));
  for (int64_t i = -before_; i < size + after_; ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[(before_ + i) * SizeOf(type_)], SizeOf(type_));
    const double found = Decode(type_, bits);
    const bool inside = i >= 0 && i < size;
    const double wanted = inside ? expected[i] : kMarginNumber;
    if (found == RoundTo(type_, wanted) ||
        (std::isnan(found) && std::isnan(wanted)) ||
        (inside && std::isfinite(wanted) &&
         std::abs(found - wanted) <= relative * std::abs(wanted) + absolute))
      continue;
    std::ostringstream message;
    message.precision(10);
    message << "element " << i << " of " << size << " is " << found
            << (inside ? ", not " : ", and should have stayed ") << wanted;
    throw std::runtime_error(message.str());
  }
}

}  // namespace graphir::cuda::check
