// Attention. libonnx 1.22 has a body for it, but that gives NaN for a fully
// masked row and misplaces the causal mask in a padded cache, against ONNX's
// own tests.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"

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

// A row that is masked whole becomes zeros.
void Normalize(std::span<double> row) {
  const double most = row.empty() ? 0 : std::ranges::max(row);
  double sum = 0;
  for (double& x : row) sum += x = x == -HUGE_VAL ? 0 : std::exp(x - most);
  for (double& x : row) x = sum == 0 ? 0 : x / sum;
}

void Attention(Args& args) {
  const int64_t kv_heads = args.Int("kv_num_heads", 0);
  const Tensor q = ByHead(args[0], args.Int("q_num_heads", 0));
  const Tensor fresh = ByHead(args[1], kv_heads);
  const Tensor k = AfterPast(args.Optional(4), fresh);
  const Tensor v = AfterPast(args.Optional(5), ByHead(args[2], kv_heads));
  const int64_t heads = q.dims()[1];
  const int64_t queries = q.dims()[2];
  const int64_t channels = q.dims()[3];
  const int64_t keys = k.dims()[2];
  const int64_t width = v.dims()[3];
  Require(k.dims()[1] > 0 && heads % k.dims()[1] == 0 &&
              k.dims() == Ints{q.dims()[0], k.dims()[1], keys, channels} &&
              v.dims() == Ints{q.dims()[0], k.dims()[1], keys, width},
          "its queries, keys and values do not fit each other");
  if (!IsFloat(q.element_type()))
    Unsupported("type ", ToString(q.element_type()));
  const float* given_scale = args.Find<float>("scale");
  const double scale = given_scale ? *given_scale : 1 / std::sqrt(channels);
  const double cap = args.Float("softcap", 0);
  args.Int("softmax_precision", 0);      // All of it is computed in double.
  args.Int("qk_matmul_output_mode", 0);  // That output is refused.
  const Bias bias(args, {q.dims()[0], heads, queries, keys},
                  keys - fresh.dims()[2]);

  const Input<double> all_q(q);
  const Input<double> all_k(k);
  const Input<double> all_v(v);
  const Output<double> scores({queries, keys});
  const Output<double> y({q.dims()[0], heads, queries, width});
  for (int64_t i = 0; i * queries * width < y.size(); ++i) {
    const int64_t shared = i / (heads / k.dims()[1]);
    Multiply(all_q.data() + i * queries * channels,
             all_k.data() + shared * keys * channels, scores.data(), queries,
             keys, channels, false, true);
    for (int64_t query = 0; query < queries; ++query) {
      const std::span row(scores.data() + query * keys, keys);
      for (int64_t key = 0; key < keys; ++key) {
        const double score = row[key] * scale;
        row[key] = (cap != 0 ? cap * std::tanh(score / cap) : score) +
                   bias.At(i / heads, i % heads, query, key);
      }
      Normalize(row);
    }
    Multiply(scores.data(), all_v.data() + shared * keys * width,
             y.data() + i * queries * width, queries, width, keys);
  }
  const Tensor result = y.Finish(q.element_type());
  args.Return(args[0].rank() == 4
                  ? result
                  : Reshaped(Transposed(result, {0, 2, 1, 3}),
                             {q.dims()[0], queries, heads * width}));
  args.Return(k, 1);
  args.Return(v, 2);
}

}  // namespace

void AddAttentionKernels(KernelTable& table) {
  Register(table, "Attention", Attention);
}

}  // namespace graphir::cpu
