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
// refuse.h. Values have no arithmetic operators: C++ leaves open which operand
// of `+` is written first, and the same input must give the same bytes.

#ifndef GRAPHIR_PASS_EMITTER_H_
#define GRAPHIR_PASS_EMITTER_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/pass/refuse.h"
#include "graphir/pass/rewrite.h"
#include "graphir/pass/size.h"

#pragma GCC visibility push(default)
namespace graphir {

using Values = std::vector<Value*>;

// A value, or a number that takes the element type of the last value beside it.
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
  // For a Lowering, or a graph that is built by hand. Rewrite::Write gives one
  // that writes for the pipeline's target.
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
  // A scalar with the element type of `like`.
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
  // A 0 among the sizes means 0, and one of them may be -1.
  Value* Reshape(Value* x, const Sizes& sizes) {
    return Reshape(x, List(sizes));
  }
  Value* Reshape(Value* x, Value* shape);
  Value* Squeeze(Value* x, const Ints& axes);
  Value* Unsqueeze(Value* x, const Ints& axes);
  // It keeps the axes.
  Value* Reduce(std::string_view name, Value* x, const Ints& axes);
  Value* Concat(Values parts, int64_t axis);
  Values Split(Value* x, int64_t axis, const Ints& sizes);
  // A negative amount crops. `fill` has one element, or is null for zeros.
  Value* Pad(Value* x, const Sizes& before, const Sizes& after,
             Value* fill = nullptr);
  // The only element of `x`, with rank 0.
  Value* AsScalar(Value* x);

  // The bounds are as in Python.
  Value* Slice(Value* x, int64_t axis, Size start, Size end, int64_t step = 1);

  // Each branch gets an emitter for its region, and returns as many results as
  // the other. It may use any value that is in reach here.
  using Branch = std::function<Values(Emitter&)>;
  Values If(Value* condition, const Branch& then, const Branch& otherwise);

  // What one trip of a loop gives.
  struct Trip {
    Values state;            // Each of the element type and rank it had.
    Values rows = {};        // Each is stacked along a new first axis.
    Value* go_on = nullptr;  // A bool. Null stands for true.
  };
  using Body = std::function<Trip(Emitter&, Value* trip, const Values& state)>;
  // Returns the last state, and then the stacked rows. `most_trips` or
  // `go_on`, the condition for the first trip, may be null.
  Values Loop(Value* most_trips, Value* go_on, const Values& state,
              const Body& body);

 private:
  friend class Rewrite;
  explicit Emitter(Rewrite& rewrite);
  Emitter Within(Graph& region) const;
  Values Finish(Node& node, size_t num_outputs);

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
