// Matrix products that also transpose, quantize or scale.

#include <string>

#include "graphir/ops/axes.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"
#include "lib/eval/cpu/standard.h"
#include "lib/targets/onnxruntime/kernels/kernels.h"

namespace graphir::cpu {
namespace {

// An operand of FusedMatMul as it is multiplied. `side` is "A" or "B".
Tensor Multiplied(const Args& args, size_t index, const std::string& side) {
  Tensor x = Unrounded(args[index]);
  const int64_t rank = std::ssize(x.dims());
  if (args.Flag("transBatch" + side)) {
    Require(rank > 2 && args[0].rank() == args[1].rank(), "transBatch", side,
            " needs operands of one rank, from 3");
    x = Transposed(x, OrderMoving(rank, 0, rank - 2));
  }
  if (!args.Flag("trans" + side)) return x;
  // The runtime misreads a transposed matrix that meets a vector.
  if (args[0].rank() < 2 || args[1].rank() < 2)
    Unsupported("trans", side, " with a vector");
  return Transposed(x, OrderMoving(rank, rank - 1, rank - 2));
}

void FusedMatMul(Args& args) {
  RequireSameType(args[0], args[1]);
  const Tensor product =
      MatMul(Multiplied(args, 0, "A"), Multiplied(args, 1, "B"));
  const Tensor alpha =
      Tensor::Scalar(product.element_type(), args.Float("alpha", 1));
  args.Return(
      Convert(Standard("Mul", {product, alpha}), args[0].element_type()));
}

void MatMulIntegerToFloat(Args& args) {
  args.Return(ScaledProduct({args[0], args[2], DatumAt(args, 4)},
                            {args[1], args[3], DatumAt(args, 5)},
                            args.Optional(6)));
}

void DynamicQuantizeMatMul(Args& args) {
  const std::vector<Tensor> a =
      Standard("DynamicQuantizeLinear", {args[0]}, {}, 3);
  args.Return(ScaledProduct({a[0], a[1], a[2]},
                            {args[1], args[2], DatumAt(args, 3)},
                            args.Optional(4)));
}

}  // namespace

Tensor ScaledProduct(const ScaledBytes& a, const ScaledBytes& b,
                     const Tensor* bias) {
  if (a.scale.num_elements() != 1) Unsupported("a scale for each row");
  Require(!a.zero_point.tensor() || a.zero_point.tensor()->num_elements() == 1,
          "its first operand has several zero points");
  RequireSameType(a.scale, b.scale);
  const bool is_per_column = b.scale.num_elements() != 1;
  if (is_per_column && (b.scale.rank() != 1 || b.values.rank() != 2))
    Unsupported("a batch of scales");
  const Tensor scale = Standard(
      "Mul",
      {Reshaped(Unrounded(a.scale), {}),
       Reshaped(Unrounded(b.scale), is_per_column ? b.scale.dims() : Ints())});
  const Tensor sums =
      Convert(Standard("MatMulInteger",
                       {a.values, b.values, a.zero_point, b.zero_point}),
              scale.element_type());
  const Tensor product =
      Standard("Mul", {sums, is_per_column ? RowOf(sums, scale) : scale});
  return Convert(WithBias(product, bias), a.scale.element_type());
}

void AddFusedProductKernels(KernelTable& table) {
  Register(table, "com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul);
  Register(table, "com.microsoft.FusedMatMul", FusedMatMul);
  Register(table, "com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat);
}

}  // namespace graphir::cpu
