// Operators whose weights have 2, 4 or 8 bits, and a scale for each block.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <span>

#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"
#include "lib/targets/onnxruntime/kernels/kernels.h"

namespace graphir::cpu {
namespace {

using enum ElementType;

int64_t CountGroups(int64_t count, int64_t group) {
  return count / group + (count % group > 0 ? 1 : 0);
}

int BitsOf(const Args& args) {
  const int64_t bits = args.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Unsupported("bits=", bits);
  return static_cast<int>(bits);
}

void RequireBlockSize(int64_t size) {
  Require(size >= 16 && std::has_single_bit(static_cast<uint64_t>(size)),
          "its block_size is not a power of two from 16");
}

// Number `index` of those that `packed` holds from the low bits up.
int FieldAt(const Tensor& packed, int bits, int64_t index) {
  const int field = static_cast<uint8_t>(packed.bytes()[index * bits / 8]) >>
                        (index * bits % 8) &
                    ((1 << bits) - 1);
  return packed.element_type() == kI4 && field >= 8 ? field - 16 : field;
}

// MatMulNBits's weights, which are stored column by column.
template <typename T>
class PackedColumns {
 public:
  PackedColumns(const Args& args, int64_t columns, int64_t length)
      : bits_(BitsOf(args)),
        block_size_(args.Int("block_size")),
        length_(length),
        weights_(args[1]),
        scales_(args[2]),
        zero_points_(args.Optional(3)) {
    RequireBlockSize(block_size_);
    // The runtime takes larger ones, but some of its kernels misread them.
    if (block_size_ > 256) Unsupported("a block_size above 256");
    if (weights_.num_elements() == 0) Unsupported("an empty weight");
    blocks_ = CountGroups(length, block_size_);
    Require(weights_.element_type() == kU8 &&
                weights_.dims() == Ints{columns, blocks_, block_bytes()},
            "its weights, ", weights_.type(), ", do not fit its attributes");
    const auto has_rows_of = [&](const Tensor& x, int64_t width) {
      return x.dims() == Ints{columns, width} ||
             x.dims() == Ints{columns * width};
    };
    Require(has_rows_of(args[2], blocks_), "its scales do not fit its weights");
    if (!zero_points_) return;
    if (zero_points_->element_type() != kU8) {
      RequireSameType(args[2], *zero_points_);
      if (bits_ == 8) Unsupported("a float zero point for 8 bits");
      float_zero_points_.emplace(*zero_points_);
    }
    Require(has_rows_of(*zero_points_,
                        float_zero_points_ ? blocks_ : zero_point_bytes()),
            "its zero points do not fit its weights");
  }

  int64_t block_size() const { return block_size_; }
  bool has_float_zero_points() const { return float_zero_points_.has_value(); }

  void Dequantize(int64_t column, T* out) const {
    const int mask = (1 << bits_) - 1;
    for (int64_t block = 0; block < blocks_; ++block) {
      const int64_t index = column * blocks_ + block;
      const T scale = scales_[index];
      const T zero = ZeroPoint(column, block);
      const auto* bytes =
          reinterpret_cast<const uint8_t*>(weights_.bytes().data()) +
          index * block_bytes();
      const int64_t end =
          std::min(block_size_, length_ - block * block_size_) * bits_;
      for (int64_t bit = 0; bit < end; bit += bits_)
        *out++ = ((bytes[bit >> 3] >> (bit & 7) & mask) - zero) * scale;
    }
  }

 private:
  int64_t block_bytes() const { return block_size_ * bits_ / 8; }
  // Those of each column start on a byte.
  int64_t zero_point_bytes() const { return CountGroups(blocks_, 8 / bits_); }

  T ZeroPoint(int64_t column, int64_t block) const {
    if (!zero_points_) return 1 << (bits_ - 1);
    if (float_zero_points_)
      return (*float_zero_points_)[column * blocks_ + block];
    return FieldAt(*zero_points_, bits_,
                   column * zero_point_bytes() * (8 / bits_) + block);
  }

  int bits_;
  int64_t block_size_;
  int64_t length_;
  int64_t blocks_ = 0;  // Of one column.
  const Tensor& weights_;
  Input<T> scales_;
  const Tensor* zero_points_;
  std::optional<Input<T>> float_zero_points_;
};

// Rounds each block of each row to int8, with its greatest magnitude at 127.
template <typename T>
Tensor RoundedToInt8(const Tensor& x, int64_t block_size) {
  const Input<T> in(x);
  const Output<T> out(x.dims());
  const int64_t length = x.dims().back();
  for (int64_t first = 0; first < in.size();) {
    const std::span block(in.data() + first,
                          std::min(block_size, length - first % length));
    T most = 0;
    for (const T number : block) most = std::max(most, std::abs(number));
    const T step = most / 127;
    for (const T number : block)
      out[first++] = step > 0 ? std::nearbyint(number / step) * step : number;
  }
  return out.Finish();
}

template <typename T>
Tensor MatMulNBitsIn(const Args& args) {
  // So many weights are dequantized at a time, and stay in the cache.
  constexpr int64_t kPanelElements = 1 << 17;
  constexpr int64_t kInt8Accuracy = 4;
  const Tensor& a = args[0];
  const int64_t k = args.Int("K");
  const int64_t n = args.Int("N");
  Require(a.rank() > 0 && a.dims().back() == k, "the rows of ", a.type(),
          " do not have K=", k, " elements");
  const PackedColumns<T> weights(args, n, k);
  // This level only allows int8. The CPU provider takes the offer wherever it
  // has such a kernel, and the error of a model should count that.
  const bool rounds = args.Int("accuracy_level", 0) == kInt8Accuracy &&
                      !weights.has_float_zero_points();
  const Input<T> left(rounds ? RoundedToInt8<T>(a, weights.block_size()) : a);
  const int64_t m = left.size() / k;
  const int64_t width = std::clamp<int64_t>(kPanelElements / k, 1, n);
  const Output<T> panel({width, k});
  const Output<T> by_column({n, m});
  Spend(static_cast<double>(n) * k);
  SpendOnProducts<T>(by_column.size(), k);
  for (int64_t first = 0; first < n; first += width) {
    const int64_t count = std::min(width, n - first);
    for (int64_t i = 0; i < count; ++i)
      weights.Dequantize(first + i, panel.data() + i * k);
    Multiply(panel.data(), left.data(), by_column.data() + first * m, count, m,
             k, false, true);
  }
  Ints dims = a.dims();
  dims.back() = n;
  return Reshaped(Transposed(by_column.Finish(), {1, 0}), std::move(dims));
}

void MatMulNBits(Args& args) {
  RequireSameType(args[0], args[2]);
  if (args.Optional(4)) Unsupported("g_idx");
  if (args.Flag("weight_prepacked")) Unsupported("weight_prepacked");
  const Tensor product =
      WithFloat(args[0], [&]<typename T>(T) { return MatMulNBitsIn<T>(args); });
  args.Return(
      Convert(WithBias(product, args.Optional(5)), args[0].element_type()));
}

// GatherBlockQuantized's table.
class PackedTable {
 public:
  explicit PackedTable(const Args& args)
      : bits_(BitsOf(args)),
        block_size_(args.Int("block_size", 128)),
        data_(args[0]),
        zero_points_(args.Optional(3)),
        dims_(data_.dims()),
        axis_(Axis(args.Int("quantize_axis", 1), dims_.size())) {
    RequireBlockSize(block_size_);
    const ElementType type = data_.element_type();
    if (type != kU8 && type != kU4 && type != kI4)
      Unsupported("type ", ToString(type));
    Require(type == kU8 || bits_ == 4, "its table does not have ", bits_,
            " bits");
    Require(type != kU8 || axis_ + 1 == dims_.size(),
            "a table of bytes needs its blocks along the last axis");
    if (data_.num_elements() == 0) Unsupported("an empty table");
    const int64_t per_element = type == kU8 ? 8 / bits_ : 1;
    dims_.back() *= per_element;
    inner_ = Product(dims_, axis_ + 1);
    Ints scale_dims = dims_;
    blocks_ = scale_dims[axis_] = CountGroups(dims_[axis_], block_size_);
    Require(args[2].dims() == scale_dims, "its scales do not fit its table");
    scale_dims[axis_] = CountGroups(blocks_, per_element);
    padded_blocks_ = scale_dims[axis_] * per_element;
    if (!zero_points_) return;
    RequireSameType(data_, *zero_points_);
    Require(zero_points_->dims() == scale_dims,
            "its zero points do not fit its table");
  }

  // In numbers, of which a byte may hold several.
  const Ints& dims() const { return dims_; }

  double At(int64_t index, const Tensor& scales) const {
    const int64_t outer = index / inner_ / dims_[axis_];
    const int64_t block = index / inner_ % dims_[axis_] / block_size_;
    const auto place_among = [&](int64_t blocks) {
      return (outer * blocks + block) * inner_ + index % inner_;
    };
    int zero = data_.element_type() == kU8 ? 1 << (bits_ - 1) : 0;
    if (zero_points_)
      zero = FieldAt(*zero_points_, bits_, place_among(padded_blocks_));
    return (FieldAt(data_, bits_, index) - zero) *
           scales.DoubleAt(place_among(blocks_));
  }

 private:
  int bits_;
  int64_t block_size_;
  const Tensor& data_;
  const Tensor* zero_points_;
  Ints dims_;
  size_t axis_;
  int64_t inner_ = 0;
  int64_t blocks_ = 0;
  int64_t padded_blocks_ = 0;  // Each run of zero points starts on a byte.
};

void GatherBlockQuantized(Args& args) {
  const PackedTable table(args);
  const Ints& from = table.dims();
  const Tensor& scales = args[2];
  RequireFloat(scales);
  const size_t axis = Axis(args.Int("gather_axis", 0), from.size());
  Require(args[0].element_type() != kU8 || (axis == 0 && from.size() > 1),
          "a table of bytes must be gathered by its rows");
  const int64_t length = from[axis];
  Ints rows = IntsOf(args[1]);
  for (int64_t& row : rows) {
    Require(row >= -length && row < length, "index ", row, " is out of range");
    if (row < 0) row += length;
  }
  Ints dims = from;
  dims.insert(dims.erase(dims.begin() + static_cast<ptrdiff_t>(axis)),
              args[1].dims().begin(), args[1].dims().end());
  const Output<double> y(dims);
  const int64_t inner = Product(from, axis + 1);
  for (int64_t part = 0; part * inner < y.size(); ++part) {
    const int64_t first =
        (part / std::ssize(rows) * length + rows[part % rows.size()]) * inner;
    for (int64_t i = 0; i < inner; ++i)
      y[part * inner + i] = table.At(first + i, scales);
  }
  args.Return(y.Finish(scales.element_type()));
}

}  // namespace

void AddBlockQuantizedKernels(KernelTable& table) {
  Register(table, "com.microsoft.GatherBlockQuantized", GatherBlockQuantized);
  Register(table, "com.microsoft.MatMulNBits", MatMulNBits);
}

}  // namespace graphir::cpu
