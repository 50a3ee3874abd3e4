#include <algorithm>

#include "lib/eval/cpu/array.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"

namespace graphir::cpu {
namespace {

struct Layout {
  int64_t batch;
  int64_t heads;
  int64_t length;
  int64_t channels;  // Of one head.
};

// `heads` matters only for a rank of 3.
Layout LayoutOf(const Tensor& x, int64_t heads) {
  const Ints& dims = x.dims();
  if (x.rank() == 4) return {dims[0], dims[1], dims[2], dims[3]};
  Require(x.rank() == 3 && heads > 0 && dims[2] % heads == 0, x.type(),
          " does not hold ", heads, " heads");
  return {dims[0], heads, dims[1], dims[2] / heads};
}

// `rows` has the row of the tables for each token of each batch entry.
void Rotate(Args& args, const Layout& layout, const Tensor& cos,
            const Tensor& sin, const Ints& rows) {
  const Tensor& x = args[0];
  const bool interleaved = args.Flag("interleaved");
  const int64_t given = args.Int("rotary_embedding_dim", 0);
  const int64_t width = given == 0 ? layout.channels : given;
  const int64_t pairs = width / 2;
  RequireSameType(x, cos);
  RequireSameType(x, sin);
  Require(width > 0 && width <= layout.channels && width % 2 == 0 &&
              cos.dims() == sin.dims() && cos.dims().back() == pairs,
          "its tables do not fit ", width, " channels of ", x.type());
  for (const int64_t row : rows) {
    Require(row >= 0 && row < cos.num_elements() / pairs, "position ", row,
            " is out of range");
  }
  WithFloat(x, [&]<typename T>(T) {
    const Input<T> in(x);
    const Input<T> c(cos);
    const Input<T> s(sin);
    const Output<T> out(x.dims());
    std::copy_n(in.data(), in.size(), out.data());
    for (int64_t head = 0; head * layout.channels < in.size(); ++head) {
      const int64_t token =
          x.rank() == 3 ? head / layout.heads
                        : head / layout.length / layout.heads * layout.length +
                              head % layout.length;
      for (int64_t pair = 0; pair < pairs; ++pair) {
        const int64_t angle = rows[token] * pairs + pair;
        const int64_t a = head * layout.channels + pair * (interleaved ? 2 : 1);
        const int64_t b = a + (interleaved ? 1 : pairs);
        out[a] = in[a] * c[angle] - in[b] * s[angle];
        out[b] = in[b] * c[angle] + in[a] * s[angle];
      }
    }
    args.Return(out.Finish(x.element_type()));
  });
}

void RotaryEmbedding(Args& args) {
  const Layout layout = LayoutOf(args[0], args.Int("num_heads", 0));
  const Tensor& cos = args[1];
  const Tensor* positions = args.Optional(3);
  Require(cos.rank() == (positions ? 2 : 3),
          "its tables need rank 2 with positions, and rank 3 without");
  const Tensor rows =
      positions ? *positions : Counting({cos.dims()[0], cos.dims()[1]});
  Rotate(args, layout, cos, args[2],
         IntsOf(Broadcast(rows, {layout.batch, layout.length})));
}

}  // namespace

void AddRotaryKernels(KernelTable& table) {
  Register(table, "RotaryEmbedding", RotaryEmbedding);
}

}  // namespace graphir::cpu
