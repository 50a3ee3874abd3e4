// Writes standard operators, as opset 27 defines them, in the form that a
// target has for them.
//
//   Rewrite rewrite(context, node, "swish");
//   return rewrite.ReplaceSite([&](Emitter& emit) {
//     Value* x = node.input(0);
//     Value* gate = emit.Call("Sigmoid", {emit.Call("Mul", {x, 1.702})});
//     return emit.Call("Mul", {x, gate});
//   });
//
// Each result has its inferred type. What cannot be written is refused, as in
// refuse.h.
//
// C++ leaves open which argument of a call, or operand of `+`, comes first. For
// the same bytes from every compiler, let at most one of them write nodes. The
// items of a braced list are safe.

#ifndef GRAPHIR_PASS_EMITTER_H_
#define GRAPHIR_PASS_EMITTER_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/pass/refuse.h"
#include "graphir/pass/rewrite.h"
#include "graphir/pass/size.h"

#pragma GCC visibility push(default)
namespace graphir {

using Values = std::vector<Value*>;

// A value, or a number that takes the element type of the last value beside it,
// a Where's condition aside. With no such value it is an f32. It is refused if
// it would lose more than its last digits, as 0.5 does in i32 and 1e-12 in f16.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value* given) : value(given) {}
  Operand(std::floating_point auto given) : number(given), is_number(true) {}
  // NOLINTEND(google-explicit-constructor)
  // A 0 would be taken for an omitted input.
  Operand(std::integral auto) = delete;

  Value* value = nullptr;
  double number = 0;
  bool is_number = false;
};

struct Operands : std::vector<Operand> {
  using vector::vector;
  Operands(const Values& values)  // NOLINT(google-explicit-constructor)
      : vector(values.begin(), values.end()) {}
};

// It borrows all that it is given. A subclass may change how nodes are written.
class Emitter {
 public:
  // For a Lowering, or a graph that is built by hand. It validates no node, and
  // what it wrote before a refusal stays. Rewrite::Write gives one that writes
  // for the pipeline's target, validates, and leaves nothing behind.
  explicit Emitter(const Builder& builder,
                   const Lowerings& lowerings = OpsetSpellings())
      : builder_(builder), lowerings_(&lowerings) {}
  Emitter(const Emitter&) = default;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  // For nodes that are written exactly as they are given.
  const Builder& builder() const { return builder_; }
  // Requires an emitter that a Rewrite gave.
  Rewrite& rewrite() const;
  int64_t opset() const { return builder_.graph().opset().value_or(0); }
  void RequireOpset(int64_t least) const;

  virtual Values Emit(NodeSpec spec);
  // For one result.
  Value* Call(Op op, const Operands& operands, Attributes attributes = {});
  Value* Call(std::string_view name, const Operands& operands,
              Attributes attributes = {}) {
    return Call(Op(name), operands, std::move(attributes));
  }

  virtual Value* Constant(Tensor data);
  // A scalar with the element type of `like`, as Tensor::Scalar converts it.
  Value* Like(const Value* like, double number);
  // Of i64.
  Value* Scalar(Size number);
  Value* List(const Sizes& numbers);
  Value* Range(Size start, Size limit, int64_t step = 1);

  Size SizeOf(Value* x, int64_t axis);
  // Of the axes from `first` on.
  Sizes ShapeOf(Value* x, int64_t first = 0);

  // These write nothing where nothing changes.
  virtual Value* Cast(Value* x, ElementType to);
  virtual Value* Transpose(Value* x, const Ints& order);
  // A 0 among the sizes means 0, so below opset 14 they must be known and not
  // 0. One may be -1, if no other is ever 0.
  Value* Reshape(Value* x, const Sizes& sizes) {
    return ReshapeTo(x, List(sizes));
  }
  Value* ReshapeTo(Value* x, Value* shape);
  Value* Squeeze(Value* x, const Ints& axes);
  Value* Unsqueeze(Value* x, const Ints& axes);
  // It keeps the axes. With none, each element is reduced by itself.
  Value* Reduce(std::string_view name, Value* x, const Ints& axes);
  Value* Concat(Values parts, int64_t axis);
  Values Split(Value* x, int64_t axis, const Ints& sizes);
  // A negative amount crops. `fill` has one element, or is null for zeros.
  Value* Pad(Value* x, const Sizes& before, const Sizes& after,
             Value* fill = nullptr);
  // The only element of `x`, with rank 0.
  Value* AsScalar(Value* x);

  // The bounds are as in ONNX; see SliceView.
  Value* Slice(Value* x, int64_t axis, Size start, Size end, int64_t step = 1);

  // While a branch or a body runs, this emitter writes into its region. It may
  // use any value that is in reach here, and its own leave only as its results.
  // The If or Loop itself goes through no lowering.
  //
  // `condition` is a bool. Both branches return the same element types.
  using Branch = std::function<Values(Emitter&)>;
  Values If(Value* condition, const Branch& then, const Branch& otherwise);

  // What one trip of a loop gives.
  struct Trip {
    Values state;            // Each of the element type and rank it had.
    Values rows = {};        // Each is stacked along a new first axis.
    Value* go_on = nullptr;  // A bool. Null stands for true.
  };
  using Body = std::function<Trip(Emitter&, Value* trip, const Values& state)>;
  // Returns the last state, and then the stacked rows. `most_trips` is an i64,
  // and `go_on` the condition for the first trip. Either may be null.
  Values Loop(Value* most_trips, Value* go_on, const Values& state,
              const Body& body);

 private:
  friend class Rewrite;
  explicit Emitter(Rewrite& rewrite);
  void WriteInto(Graph& region, const Branch& write);
  Values WithRegions(NodeSpec spec, const std::function<size_t(Node&)>& fill);

  Builder builder_;
  const Lowerings* lowerings_;
  Rewrite* rewrite_ = nullptr;
};

// A Lowering whose `write` may refuse. Its emitter spells standard operators as
// the graph's opset does.
Lowering EmitWith(std::function<Values(Emitter&, NodeSpec)> write);

// What would write `node` again. It must have no regions.
NodeSpec SpecOf(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_EMITTER_H_
