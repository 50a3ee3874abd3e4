// Products of matrices. Weights are transposed by an ordinary operator, so that
// constant folding does it once however many layers share them.

#include <algorithm>

#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

constexpr int kKeepDimsVersion = 5;

// `x` times the transpose of `rows`. Too many leading axes become one.
Value* Dense(const Writer& w, Value* x, Value* rows) {
  Ints sizes = OpenSizesOf(x);
  const Ints matrix = SizesOf(rows);
  RequireWellFormed(sizes.size() >= 2 && matrix.size() == 2 &&
                    sizes.back() == matrix.back());
  if (sizes.size() > kMostDelegatedRank) {
    sizes = {Product(sizes, 0, sizes.size() - 1), sizes.back()};
    x = w.Reshape(x, sizes);
  }
  sizes.back() = matrix.front();
  const bool keeps = sizes.size() > 2;
  return w.Call("FULLY_CONNECTED", {x, rows, nullptr}, TypeLike(x, sizes),
                keeps ? Attributes{{"keep_num_dims", 1}} : Attributes(),
                keeps ? kKeepDimsVersion : 1);
}

Value* Batched(const Writer& w, Value* a, Value* b) {
  const size_t rank = std::max(RankOf(a), RankOf(b));
  if (rank <= BuiltinNamed("BATCH_MATMUL").most_rank) {
    const std::vector<Dim> left = DimsOf(a);
    const std::vector<Dim> right = DimsOf(b);
    std::vector<Dim> dims = BroadcastDims({left.begin(), left.end() - 2},
                                          {right.begin(), right.end() - 2});
    dims.insert(dims.end(), {left.end()[-2], right.back()});
    return w.Call("BATCH_MATMUL", {a, b},
                  Type::Tensor(ElementOf(a), std::move(dims)));
  }
  Ints left = SizesOf(a);
  Ints right = SizesOf(b);
  left.insert(left.begin(), rank - left.size(), 1);
  right.insert(right.begin(), rank - right.size(), 1);
  Ints sizes = left;
  sizes.back() = right.back();
  for (size_t axis = 0; axis + 2 < rank; ++axis)
    sizes[axis] = left[axis] = right[axis] = std::max(left[axis], right[axis]);
  const auto stacked = [&](const Ints& whole) -> Ints {
    return {Product(whole, 0, rank - 2), whole[rank - 2], whole.back()};
  };
  a = w.Reshape(w.Broadcast(a, left), stacked(left));
  b = w.Reshape(w.Broadcast(b, right), stacked(right));
  return w.Call("BATCH_MATMUL", {a, b},
                TensorType(ElementOf(a), stacked(sizes)));
}

Values LowerMatMul(Writer& w) {
  Value* a = w.input(0);
  Value* b = w.input(1);
  RequireWellFormed(RankOf(a) > 0 && RankOf(b) > 0);
  if (RankOf(a) == 1) a = w.Reshape(a, {1, SizesOf(a).front()});
  if (RankOf(b) == 1) b = w.Reshape(b, {SizesOf(b).front(), 1});
  Value* product = RankOf(b) == 2 && b->type().is_static()
                       ? Dense(w, a, w.Transpose(b, {1, 0}))
                       : Batched(w, a, b);
  return {w.Reshape(product, w.open_result_sizes())};
}

Values LowerGemm(Writer& w) {
  const auto scaled = [&](Value* x, float factor) {
    return factor == 1 ? x : w.Map("MUL", {x, w.Number(x, factor)});
  };
  Value* a = w.input(0);
  Value* b = w.input(1);
  if (w.Flag("transA")) a = w.Transpose(a, {1, 0});
  if (!w.Flag("transB")) b = w.Transpose(b, {1, 0});
  Value* product = scaled(Dense(w, a, b), w.Float("alpha", 1));
  const float beta = w.Float("beta", 1);
  Value* addend = w.node().input(2);
  if (!addend || beta == 0) return {product};
  return {w.Map("ADD", {product, scaled(addend, beta)})};
}

}  // namespace

Table MatrixRows() { return {{"Gemm", LowerGemm}, {"MatMul", LowerMatMul}}; }

}  // namespace graphir::circle::lowering
