#include "lib/eval/cpu/matrix.h"

#include <cblas.h>

#include <algorithm>
#include <limits>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"

namespace graphir::cpu {
namespace {

void Gemm(Args& args) {
  const Tensor& a = args[0];
  const Tensor& b = args[1];
  const bool transpose_a = args.Flag("transA");
  const bool transpose_b = args.Flag("transB");
  const float alpha = args.Float("alpha", 1);
  const float beta = args.Float("beta", 1);
  RequireSameType(a, b);
  Require(a.rank() == 2 && b.rank() == 2, "it needs two matrices");
  const int64_t m = a.dims()[transpose_a ? 1 : 0];
  const int64_t k = a.dims()[transpose_a ? 0 : 1];
  const int64_t n = b.dims()[transpose_b ? 0 : 1];
  Require(k == b.dims()[transpose_b ? 1 : 0],
          "the inner sizes of its matrices differ");
  WithFloat(a, [&]<typename T>(T) {
    const Output<T> y({m, n});
    SpendOnProducts<T>(y.size(), k);
    Multiply(Input<T>(a).data(), Input<T>(b).data(), y.data(), m, n, k,
             transpose_a, transpose_b);
    for (int64_t i = 0; alpha != 1 && i < y.size(); ++i) y[i] *= alpha;
    // As in the BLAS, a beta of 0 also hides NaNs in the addend.
    if (const Tensor* addend = args.Optional(2); addend && beta != 0) {
      const Input<T> c(Broadcast(*addend, {m, n}));
      for (int64_t i = 0; i < y.size(); ++i) y[i] += beta * c[i];
    }
    args.Return(y.Finish(a.element_type()));
  });
}

// Multiplies each row by the matrices of the groups that it selects, as a
// mixture of experts does.
void GroupedMatMul(Args& args) {
  const Tensor& x = args[0];
  const Tensor& w = args[1];
  const Tensor& selections = args[2];
  const Tensor* bias = args.Optional(3);
  const bool transposed = args.Flag("transB");
  RequireSameType(x, w);
  Require(x.rank() == 2 && w.rank() == 3 && selections.rank() == 2 &&
              x.dims()[0] == selections.dims()[0] &&
              x.dims()[1] == w.dims()[transposed ? 2 : 1],
          x.type(), " does not fit weights ", w.type(), " and indices ",
          selections.type());
  const int64_t per_row = selections.dims()[1];
  const int64_t k = x.dims()[1];
  const int64_t n = w.dims()[transposed ? 1 : 2];
  const Ints groups = IntsOf(selections);
  for (const int64_t group : groups)
    Require(group >= 0 && group < w.dims()[0], "there is no group ", group);
  if (bias) {
    RequireSameType(x, *bias);
    Require(bias->dims() == Ints{w.dims()[0], n}, "its bias ", bias->type(),
            " does not fit weights ", w.type());
  }
  WithFloat(x, [&]<typename T>(T) {
    const Input<T> rows(x);
    const Input<T> weights(w);
    const Output<T> y({x.dims()[0], per_row, n});
    SpendOnProducts<T>(y.size(), k);
    for (int64_t i = 0; i < std::ssize(groups); ++i) {
      Multiply(rows.data() + i / per_row * k,
               weights.data() + groups[i] * k * n, y.data() + i * n, 1, n, k,
               false, transposed);
    }
    if (bias) {
      const Input<T> addends(Taken(*bias, 0, groups));
      for (int64_t i = 0; i < y.size(); ++i) y[i] += addends[i];
    }
    args.Return(y.Finish(x.element_type()));
  });
}

}  // namespace

template <typename T>
void Multiply(const T* a, const T* b, T* c, int64_t m, int64_t n, int64_t k,
              bool transpose_a, bool transpose_b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::min({m, n, k}) > 0 &&
        std::max({m, n, k}) <= std::numeric_limits<int>::max()) {
      const auto call = [&](auto gemm) {
        gemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
             transpose_b ? CblasTrans : CblasNoTrans, m, n, k, 1, a,
             transpose_a ? m : k, b, transpose_b ? k : n, 0, c, n);
      };
      if constexpr (std::is_same_v<T, float>) {
        return call(cblas_sgemm);
      } else {
        return call(cblas_dgemm);
      }
    }
  }
  std::fill_n(c, m * n, 0);
  for (int64_t i = 0; i < m && n > 0; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      const Wrapping<T> left = a[transpose_a ? p * m + i : i * k + p];
      for (int64_t j = 0; j < n; ++j)
        c[i * n + j] += left * b[transpose_b ? j * k + p : p * n + j];
    }
  }
}

#define GRAPHIR_INSTANTIATE(T)                                              \
  template void Multiply(const T*, const T*, T*, int64_t, int64_t, int64_t, \
                         bool, bool)
GRAPHIR_INSTANTIATE(float);
GRAPHIR_INSTANTIATE(double);
GRAPHIR_INSTANTIATE(int64_t);
GRAPHIR_INSTANTIATE(uint64_t);

Tensor MatMul(const Tensor& a, const Tensor& b) {
  RequireSameType(a, b);
  Require(a.rank() > 0 && b.rank() > 0, "it cannot multiply scalars");
  const auto batch_of = [](const Tensor& t) {
    return Ints(t.dims().begin(),
                t.dims().end() - std::min<size_t>(t.rank(), 2));
  };
  const int64_t k = a.dims().back();
  const int64_t m = a.rank() > 1 ? a.dims()[a.rank() - 2] : 1;
  const int64_t n = b.rank() > 1 ? b.dims().back() : 1;
  Require(k == b.dims()[b.rank() > 1 ? b.rank() - 2 : 0], "the inner sizes of ",
          a.type(), " and ", b.type(), " differ");
  const Ints batch = BroadcastDims(batch_of(a), batch_of(b));
  Ints dims = batch;
  if (a.rank() > 1) dims.push_back(m);
  if (b.rank() > 1) dims.push_back(n);
  return WithNumber(a, [&]<typename T>(T) {
    const Input<T> left(a);
    const Input<T> right(b);
    const Output<T> result(dims);
    SpendOnProducts<T>(result.size(), k);
    if (b.rank() <= 2 || result.size() == 0) {
      // One matrix on the right makes the whole batch a single product.
      Multiply(left.data(), right.data(), result.data(),
               n == 0 ? 0 : result.size() / n, n, k);
    } else {
      ForEachRun(
          batch,
          {BroadcastStrides(batch_of(a), batch),
           BroadcastStrides(batch_of(b), batch)},
          [&](const Run& run) {
            for (int64_t i = 0; i < run.count; ++i) {
              Multiply(
                  left.data() + (run.offsets[0] + i * run.steps[0]) * m * k,
                  right.data() + (run.offsets[1] + i * run.steps[1]) * k * n,
                  result.data() + (run.first + i) * m * n, m, n, k);
            }
          });
    }
    return result.Finish(a.element_type());
  });
}

void AddMatrixKernels(KernelTable& table) {
  Register(table, "MatMul",
           [](Args& args) { args.Return(MatMul(args[0], args[1])); });
  Register(table, "Gemm", Gemm);
  Register(table, "GroupedMatMul", GroupedMatMul);
}

}  // namespace graphir::cpu
