// Reads what a node computes, whichever way its opset spells that.
//
//   if (std::optional<SplitView> split = ViewSplit(node)) {
//     Use(split->axis, split->sizes);  // Attribute or input, it is the same.
//   }
//
// Views read the nodes of every format. One declines what it cannot describe:
// a malformed node, an attribute that names a function's parameter, an operator
// whose name a local function has taken, a fused activation, or arithmetic on a
// quantised tensor.
//
// A view borrows the node's values, and is a snapshot: it holds until the node,
// or a constant or type that it was read from, changes. Views only read.

#ifndef GRAPHIR_OPS_VIEWS_H_
#define GRAPHIR_OPS_VIEWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

class Module;

// Whether `node` applies `op` itself, and not a local function of that name.
bool Applies(const Node& node, Op op);

// The standard operator that computes what a node of another domain does from
// the same inputs; see OpInfo::as_standard. Else the node's own operator.
Op StandardOp(const Node& node);
// The attributes that go with StandardOp(node).
Attributes StandardAttributes(const Node& node);

// False if `op` is the StandardOp of no node. It reads no nodes.
bool MayHaveOperator(const Module& module, Op op);

// Whether it has Trait::kElementwise, a first input and just one output.
bool IsElementwise(const Node& node);

// Whether its type says all about `value`. If not, it is quantised, sparse, a
// variable or the like, and its format fields say how.
bool IsPlain(const Value& value);

// The data of a constant or a Constant node, also through a few Identity nodes.
// Declines an input's default, a pinned value, and sparse or quantised data.
// Reads no weights. The tensor shares the data, and may outlive the module.
std::optional<Tensor> ViewConstant(const Value& value);

// A constant with one numeric element.
struct ScalarView {
  double number;
  size_t rank;
  // One unit in the last place of the coarsest float that went into `number`,
  // as a fraction of it.
  double relative_error;
};
// Also reads the little float sums that exporters leave unfolded, such as
// `Cast(Sqrt(2.0))`. Declines an integer that a double cannot hold.
std::optional<ScalarView> ViewScalar(const Value& value);

// The one number that all elements of `value` hold, as a tensor of rank 0: for
// a constant, an Expand of one, or a ConstantOfShape. Weights are read only up
// to their first other number.
std::optional<Tensor> ViewFill(const Value& value);
// Whether it is a constant that holds only `number`. `value` may be null.
bool IsConstantOf(const Value* value, double number);

// Elementwise arithmetic with NumPy's broadcasting: Add, Sub, Mul, Div, Pow,
// and, with no `rhs`, Neg and Reciprocal. A square is a Mul.
struct ArithmeticView {
  Op op;
  Value* lhs;
  Value* rhs;
};
std::optional<ArithmeticView> ViewArithmetic(const Node& node);

// Cast, or CastLike of a known type.
struct CastView {
  Value* input;
  ElementType to;
};
std::optional<CastView> ViewCast(const Node& node);

// Concat and Split may be quantised, if all parts are as the whole is.
struct ConcatView {
  std::span<Value* const> inputs;  // The node's own; see Node::inputs.
  int64_t axis;                    // May count from the end.
};
std::optional<ConcatView> ViewConcat(const Node& node);

struct SplitView {
  Value* input;
  int64_t axis;  // May count from the end.
  // One for each output, if known ahead of a run.
  std::optional<std::vector<int64_t>> sizes;
  // The input that holds the sizes, in its format's own way. If
  // this is null and `sizes` is unknown, the parts have the axis' size divided
  // by their number, rounded up, and the last has what is left.
  Value* sizes_input;
};
std::optional<SplitView> ViewSplit(const Node& node);

// `axis` counted from the front, if `type` has a rank and that axis.
std::optional<size_t> NormalizeAxis(int64_t axis, const Type& type);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_VIEWS_H_
