// The specification's schemas have a body for Attention, but that gives NaN for
// a fully masked row and misplaces the causal mask in a padded cache, against
// ONNX's own tests.

#include "lib/eval/cpu/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"
#include "lib/eval/cpu/vector_math.h"

namespace graphir::cpu {
namespace {

// What is added to each score: minus infinity where a query may not see a key.
class Bias {
 public:
  // `scores` is [batch, head, query, key].
  Bias(Args& args, const Ints& scores, int64_t num_past)
      : behind_(WindowSize(args, "left_window_size")),
        ahead_(WindowSize(args, "right_window_size")),
        queries_(scores[2]),
        keys_(scores[3]),
        num_past_(num_past) {
    if (args.Flag("is_causal")) ahead_ = 0;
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
        key - position > ahead_ || position - key > behind_)
      return -HUGE_VAL;
    if (!mask_) return 0;
    const double given = (*mask_)[batch * strides_[0] + head * strides_[1] +
                                  query * strides_[2] + key * strides_[3]];
    return !boolean_ ? given : given != 0 ? 0 : -HUGE_VAL;
  }

 private:
  static int64_t WindowSize(const Args& args, std::string_view name) {
    const int64_t size = args.Int(name, -1);
    Require(size >= -1, name, " is ", size);
    return size == -1 ? INT64_MAX : size;
  }

  // How far from its own position a query sees.
  int64_t behind_;
  int64_t ahead_;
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

// `adjust` gives the score for a batch, a head, a query, a key and their
// product.
template <typename T>
Tensor AttendIn(const AttentionOperands& operands, const auto& adjust,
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

Tensor Attend(const AttentionOperands& operands, const auto& adjust,
              double if_masked) {
  return WithFloat(operands.q, [&]<typename T>(T) {
    return AttendIn<T>(operands, adjust, if_masked);
  });
}

// The fourth output, which shows the scores at one stage of `adjust`, or their
// softmax. AttendIn never holds more than one head's, so they are made again.
// The operands must have passed its checks.
template <typename T>
Tensor AllScores(const AttentionOperands& x, const auto& adjust,
                 bool normalizes) {
  const Ints dims = x.ScoreDims();
  const Output<T> scores(dims);
  if (scores.size() == 0) return scores.Finish(x.q.element_type());
  // The queries that share a head of keys become one matrix.
  const int64_t shared = x.k.dims()[1];
  const Tensor queries =
      Reshaped(Convert(x.q, kElementOf<T>),
               {dims[0], shared, dims[1] / shared * dims[2], x.q.dims()[3]});
  const Input<T> products(
      MatMul(queries, Transposed(Convert(x.k, kElementOf<T>), {0, 1, 3, 2})));
  int64_t first = 0;
  ForEachIndex({dims[0], dims[1], dims[2]}, [&](const Ints& at) {
    const std::span row(scores.data() + first, dims[3]);
    for (int64_t key = 0; key < dims[3]; ++key)
      row[key] = adjust(at[0], at[1], at[2], key, products[first + key]);
    if (normalizes) Normalize(row, 0);
    first += dims[3];
  });
  return scores.Finish(x.q.element_type());
}

// The values of qk_matmul_output_mode.
enum ScoreStage : uint8_t { kScaled, kCapped, kBiased, kNormalized };

void Attention(Args& args) {
  const int64_t kv_heads = args.Int("kv_num_heads", 0);
  const Tensor fresh = ByHead(args[1], kv_heads);
  const AttentionOperands x = {
      ByHead(args[0], args.Int("q_num_heads", 0)),
      AfterPast(args.Optional(4), fresh),
      AfterPast(args.Optional(5), ByHead(args[2], kv_heads))};
  const float* given_scale = args.Find<float>("scale");
  const double scale =
      given_scale ? *given_scale : 1 / std::sqrt(x.q.dims()[3]);
  const double cap = args.Float("softcap", 0);
  args.Int("softmax_precision", 0);  // It is never less than float32.
  const int64_t shown = args.Int("qk_matmul_output_mode", kScaled);
  const Bias bias(args, x.ScoreDims(), x.k.dims()[2] - fresh.dims()[2]);
  const auto up_to = [&](int64_t stage) {
    return [&, stage](int64_t batch, int64_t head, int64_t query, int64_t key,
                      double product) {
      double score = product * scale;
      if (stage >= kCapped && cap != 0) score = cap * std::tanh(score / cap);
      return stage >= kBiased ? score + bias.At(batch, head, query, key)
                              : score;
    };
  };
  const Tensor result = Attend(x, up_to(kBiased), 0);
  args.Return(args[0].rank() == 4 ? result : WithHeadsMerged(result));
  args.Return(x.k, 1);
  args.Return(x.v, 2);
  if (!args.Wants(3)) return;
  if (shown < kScaled || shown > kNormalized)
    Unsupported("qk_matmul_output_mode=", shown);
  WithFloat(x.q, [&]<typename T>(T) {
    args.Return(AllScores<T>(x, up_to(shown), shown == kNormalized), 3);
  });
}

}  // namespace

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

Tensor WithHeadsMerged(const Tensor& x) {
  return Reshaped(Transposed(x, {0, 2, 1, 3}),
                  {x.dims()[0], x.dims()[2], x.dims()[1] * x.dims()[3]});
}

Tensor AttendWithBias(const AttentionOperands& x, double scale,
                      const Tensor& bias) {
  const Ints strides = BroadcastStrides(bias.dims(), x.ScoreDims());
  const Input<double> biases(bias);
  const auto adjust = [&](int64_t batch, int64_t head, int64_t query,
                          int64_t key, double product) {
    return product * scale + biases[batch * strides[0] + head * strides[1] +
                                    query * strides[2] + key * strides[3]];
  };
  return Attend(x, adjust, std::nan(""));
}

void AddAttentionKernels(KernelTable& table) {
  Register(table, "Attention", Attention);
}

}  // namespace graphir::cpu
