#include "passes/legalize/decompositions/decompositions.h"

#include <algorithm>

#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"

namespace graphir::legalize {

Ints SizesFrom(const Value* x, int64_t first) {
  Ints sizes(RankOf(x), 1);
  for (int64_t axis = first; axis < RankOf(x); ++axis) {
    Require(DimOf(x, axis).is_static(),
            "needs static shapes: ", advice::kFixInputShapes);
    sizes[axis] = DimOf(x, axis).size();
  }
  RequireWellFormed(CountElements(sizes).ok());
  Require32Bits(sizes);
  return sizes;
}

Value* Reshaped(Decomposer& s, Value* x, const Sizes& sizes) {
  Ints numbers;
  for (const Size size : sizes)
    numbers.push_back(size.is_known() ? size.number() : -1);
  if (std::ranges::count(numbers, -1) == 1 &&
      std::ranges::count(numbers, 0) == 0)
    return s.Reshape(x, numbers);
  return s.Reshape(x, sizes);
}

Value* ReshapedFrom(Decomposer& s, Value* x, int64_t first, const Ints& sizes) {
  RequireWellFormed(
      first <= RankOf(x) &&
      std::ranges::all_of(sizes, [](int64_t n) { return n > 0; }));
  // To Reshape, a 0 means the size that the axis has.
  Ints all;
  for (int64_t axis = 0; axis < first; ++axis)
    all.push_back(std::max<int64_t>(DimOf(x, axis).size(), 0));
  all.insert(all.end(), sizes.begin(), sizes.end());
  return x->type().is_static() ? s.Reshape(x, all)
                               : s.Call(ops::kReshape, {x, s.List(all)});
}

Value* Positions(Decomposer& s, Size count, int64_t num_later) {
  if (!count.is_known())
    return s.Unsqueeze(s.Range(0, count), Iota(1, num_later + 1));
  Ints sizes(num_later + 1, 1);
  sizes.front() = count.number();
  return s.Constant(
      Tensor::FromInts(ElementType::kI64, sizes, s.Positions(count.number())));
}

Value* Filled(Decomposer& s, Value* fill, const Sizes& sizes) {
  return s.Call(ops::kExpand, {fill, s.List(sizes)});
}

Value* Chained(Decomposer& s, std::string_view op, const Values& operands) {
  Value* result = At(operands, 0);
  for (size_t i = 1; i < operands.size(); ++i)
    result = s.Call(op, {result, operands[i]});
  return result;
}

Value* FloatInput(Decomposer& s) {
  Require(IsFloat(ElementOf(s.input(0))), "needs floats");
  return s.input(0);
}

}  // namespace graphir::legalize
