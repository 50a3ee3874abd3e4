// Attention, and ONNX Runtime's MultiHeadAttention. libonnx 1.22 has a body for
// the first, but that gives NaN for a fully masked row and misplaces the causal
// mask in a padded cache, against ONNX's own tests.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"
#include "lib/eval/cpu/vector_math.h"

namespace graphir::cpu {
namespace {

// As [batch, head, position, channel].
Tensor ByHead(const Tensor& x, int64_t heads) {
  if (x.rank() == 4) return x;
  Require(x.rank() == 3 && heads > 0 && x.dims()[2] % heads == 0, x.type(),
          " does not hold ", heads, " heads");
  return Transposed(
      Reshaped(x, {x.dims()[0], x.dims()[1], heads, x.dims()[2] / heads}),
      {0, 2, 1, 3});
}

Tensor AfterPast(const Tensor* past, const Tensor& x) {
  return past ? Concatenated({*past, x}, 2) : x;
}

// What is added to each score: minus infinity where a query may not see a key.
class Bias {
 public:
  // `scores` is [batch, head, query, key].
  Bias(Args& args, const Ints& scores, int64_t num_past)
      : causal_(args.Flag("is_causal")),
        queries_(scores[2]),
        keys_(scores[3]),
        num_past_(num_past) {
    if (const Tensor* mask = args.Optional(3)) {
      Require(mask->rank() > 0 && mask->dims().back() <= keys_,
              "its mask does not fit its keys");
      boolean_ = mask->element_type() == ElementType::kBool;
      Ints dims = scores;
      // From opset 24 a short mask hides the keys past its end.
      if (args.opset() >= 24) {
        if (mask->dims().back() == 1 && keys_ > 1)
          Unsupported("a mask of one key, which may be padded or broadcast,");
        keys_ = dims[3] = mask->dims().back();
      }
      strides_ = BroadcastStrides(mask->dims(), dims);
      mask_.emplace(*mask);
    }
    if (const Tensor* lengths = args.Optional(6)) {
      lengths_ = IntsOf(*lengths);
      Require(std::ssize(lengths_) == scores[0] && num_past == 0 &&
                  std::ranges::all_of(
                      lengths_,
                      [&](int64_t n) { return n >= 0 && n <= scores[3]; }),
              "its nonpad_kv_seqlen does not fit its keys");
    }
  }

  double At(int64_t batch, int64_t head, int64_t query, int64_t key) const {
    const bool padded = !lengths_.empty();
    const int64_t position =
        query + (padded ? lengths_[batch] - queries_ : num_past_);
    if (key >= keys_ || (padded && key >= lengths_[batch]) ||
        (causal_ && key > position))
      return -HUGE_VAL;
    if (!mask_) return 0;
    const double given = (*mask_)[batch * strides_[0] + head * strides_[1] +
                                  query * strides_[2] + key * strides_[3]];
    return !boolean_ ? given : given != 0 ? 0 : -HUGE_VAL;
  }

 private:
  bool causal_;
  int64_t queries_;
  int64_t keys_;
  int64_t num_past_;
  bool boolean_ = false;
  std::optional<Input<double>> mask_;
  Ints strides_;
  Ints lengths_;
};

// A row that is masked whole becomes `if_masked`.
template <typename T>
void Normalize(std::span<T> row, double if_masked) {
  if (std::ranges::all_of(row, [](T x) { return x == -HUGE_VAL; })) {
    std::ranges::fill(row, if_masked);
  } else if constexpr (std::is_same_v<T, float>) {
    SoftmaxOfVectors(row.data(), row.size());
  } else {
    const double most = std::ranges::max(row);
    double sum = 0;
    for (double& x : row) sum += x = std::exp(x - most);
    for (double& x : row) x /= sum;
  }
}

// Queries, keys and values by head.
struct Operands {
  Tensor q;
  Tensor k;
  Tensor v;

  Ints ScoreDims() const {
    return {q.dims()[0], q.dims()[1], q.dims()[2], k.dims()[2]};
  }
};

// `adjust` gives the score for a batch, a head, a query, a key and their
// product.
template <typename T>
Tensor AttendIn(const Operands& operands, const auto& adjust,
                double if_masked) {
  const auto& [q, k, v] = operands;
  const int64_t heads = q.dims()[1];
  const int64_t queries = q.dims()[2];
  const int64_t channels = q.dims()[3];
  const int64_t keys = k.dims()[2];
  const int64_t width = v.dims()[3];
  Require((k.dims()[1] > 0 ? heads % k.dims()[1] : heads) == 0 &&
              k.dims() == Ints{q.dims()[0], k.dims()[1], keys, channels} &&
              v.dims() == Ints{q.dims()[0], k.dims()[1], keys, width},
          "its queries, keys and values do not fit each other");
  const Input<T> all_q(q);
  const Input<T> all_k(k);
  const Input<T> all_v(v);
  const Output<T> scores({queries, keys});
  const Output<T> y({q.dims()[0], heads, queries, width});
  if (y.size() > 0) {
    SpendOnProducts<T>(static_cast<double>(y.size()) / width * keys,
                       channels + width);
  }
  for (int64_t i = 0; i * queries * width < y.size(); ++i) {
    const int64_t shared = i / (heads / k.dims()[1]);
    Multiply(all_q.data() + i * queries * channels,
             all_k.data() + shared * keys * channels, scores.data(), queries,
             keys, channels, false, true);
    for (int64_t query = 0; query < queries; ++query) {
      const std::span row(scores.data() + query * keys, keys);
      for (int64_t key = 0; key < keys; ++key)
        row[key] = adjust(i / heads, i % heads, query, key, row[key]);
      Normalize(row, if_masked);
    }
    Multiply(scores.data(), all_v.data() + shared * keys * width,
             y.data() + i * queries * width, queries, width, keys);
  }
  return y.Finish(q.element_type());
}

Tensor Attend(const Operands& operands, const auto& adjust, double if_masked) {
  return WithFloat(operands.q, [&]<typename T>(T) {
    return AttendIn<T>(operands, adjust, if_masked);
  });
}

Tensor WithHeadsMerged(const Tensor& x) {
  return Reshaped(Transposed(x, {0, 2, 1, 3}),
                  {x.dims()[0], x.dims()[2], x.dims()[1] * x.dims()[3]});
}

void Attention(Args& args) {
  const int64_t kv_heads = args.Int("kv_num_heads", 0);
  const Tensor fresh = ByHead(args[1], kv_heads);
  const Operands x = {ByHead(args[0], args.Int("q_num_heads", 0)),
                      AfterPast(args.Optional(4), fresh),
                      AfterPast(args.Optional(5), ByHead(args[2], kv_heads))};
  const float* given_scale = args.Find<float>("scale");
  const double scale =
      given_scale ? *given_scale : 1 / std::sqrt(x.q.dims()[3]);
  const double cap = args.Float("softcap", 0);
  args.Int("softmax_precision", 0);      // It is never less than float32.
  args.Int("qk_matmul_output_mode", 0);  // That output is refused.
  const Bias bias(args, x.ScoreDims(), x.k.dims()[2] - fresh.dims()[2]);
  const auto adjust = [&](int64_t batch, int64_t head, int64_t query,
                          int64_t key, double product) {
    const double score = product * scale;
    return (cap != 0 ? cap * std::tanh(score / cap) : score) +
           bias.At(batch, head, query, key);
  };
  const Tensor result = Attend(x, adjust, 0);
  args.Return(args[0].rank() == 4 ? result : WithHeadsMerged(result));
  args.Return(x.k, 1);
  args.Return(x.v, 2);
}

// Input `index` of MultiHeadAttention by head, with its part of the bias.
Tensor Projection(const Args& args, size_t index, int64_t heads) {
  const Tensor& x = args[index];
  const Tensor* bias = args.Optional(3);
  if (!bias) return ByHead(x, heads);
  Ints widths;
  for (const size_t i : {0, 1, 2}) {
    if (args[i].rank() != 3) Unsupported("a bias for keys that are by head");
    widths.push_back(args[i].dims()[2]);
  }
  Require(bias->dims() == Ints{widths[0] + widths[1] + widths[2]},
          "its bias does not fit its queries, keys and values");
  const int64_t first = std::reduce(widths.data(), widths.data() + index);
  const Input<double> terms(x);
  const Input<double> biases(*bias);
  const Output<double> sums(x.dims());
  for (int64_t i = 0; i < sums.size(); ++i)
    sums.data()[i] = terms[i] + biases[first + i % widths[index]];
  return ByHead(sums.Finish(x.element_type()), heads);
}

// It asks no less of its inputs than ONNX Runtime's CPU kernel does.
void MultiHeadAttention(Args& args) {
  if (args[0].rank() != 3 || !args.Optional(2)) Unsupported("packed input");
  if (args.Flag("unidirectional")) Unsupported("unidirectional attention");
  if (args.Optional(4)) Unsupported("key_padding_mask");
  args.Float("mask_filter_value", 0);  // Only those two use it.
  const bool has_past = args.Optional(6) || args.Optional(7);
  // The kernel joins a past to the keys only as it writes the presents.
  if (has_past && !(args.Wants(1) && args.Wants(2)))
    Unsupported("a past without both presents");
  Require(args[1].rank() == args[2].rank(),
          "its keys and values differ in rank");
  const int64_t heads = args.Int("num_heads");
  const Operands x = {Projection(args, 0, heads),
                      AfterPast(args.Optional(6), Projection(args, 1, heads)),
                      AfterPast(args.Optional(7), Projection(args, 2, heads))};
  Require(x.k.dims()[1] == heads, "its keys do not have ", heads, " heads");
  Require(
      x.k.dims() == x.v.dims() || (!has_past && args[1].rank() == 3),
      "with a past, or by head, its values need as many channels as its keys");
  const float given_scale = args.Float("scale", 0);
  const double scale =
      given_scale != 0 ? given_scale : 1 / std::sqrt(x.q.dims()[3]);
  const Ints scores = x.ScoreDims();
  const Tensor* given = args.Optional(5);
  Require(!given || (given->rank() == 4 && given->dims()[2] == scores[2] &&
                     given->dims()[3] == scores[3]),
          "its attention_bias does not fit its queries and keys");
  const Tensor bias = given ? *given : Tensor::Scalar(ElementType::kF64, 0);
  const Ints strides = BroadcastStrides(bias.dims(), scores);
  const Input<double> biases(bias);
  const auto adjust = [&](int64_t batch, int64_t head, int64_t query,
                          int64_t key, double product) {
    return product * scale + biases[batch * strides[0] + head * strides[1] +
                                    query * strides[2] + key * strides[3]];
  };
  args.Return(WithHeadsMerged(Attend(x, adjust, std::nan(""))));
  args.Return(x.k, 1);
  args.Return(x.v, 2);
}

}  // namespace

void AddAttentionKernels(KernelTable& table) {
  Register(table, "Attention", Attention);
  Register(table, "com.microsoft.MultiHeadAttention", MultiHeadAttention);
}

}  // namespace graphir::cpu
