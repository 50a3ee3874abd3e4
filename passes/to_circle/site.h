// Reads one ONNX node, and spells it with other standard operators.
//
//   Values Swish(Site& s) {
//     Value* gate = s.Call("Mul", {s.input(0), s.Float("alpha", 1)});
//     return {s.Call("Mul", {s.input(0), s.Call("Sigmoid", {gate})})};
//   }
//
// All that cannot go on throws Abandoned, which Decompose makes a refusal.

#ifndef GRAPHIR_PASSES_TO_CIRCLE_SITE_H_
#define GRAPHIR_PASSES_TO_CIRCLE_SITE_H_

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/pass/rewrite.h"

namespace graphir::to_circle {

using Ints = std::vector<int64_t>;
using Values = std::vector<Value*>;

struct Abandoned {
  std::string reason;  // It follows "1 Einsum site".
};

// Abandons the site with `reason` unless `condition` holds.
void Require(bool condition, std::string_view reason = "is malformed");
Ints SizesOf(const Value* value);
// `first` to `end` - 1, for axes.
Ints Counting(int64_t first, int64_t end);

// A value, or a number that takes the element type of the last value beside it.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value* given) : value(given) {}
  Operand(std::floating_point auto given) : number(given), is_number(true) {}
  // NOLINTEND(google-explicit-constructor)

  Value* value = nullptr;
  double number = 0;
  bool is_number = false;
};

class Site {
 public:
  // The size of each new constant is added to `added_bytes`.
  Site(Rewrite& rewrite, const Target& destination, int64_t& added_bytes)
      : rewrite_(rewrite),
        destination_(destination),
        added_bytes_(added_bytes) {}

  const Node& node() const { return rewrite_.site(); }
  // What the model is being converted for.
  const Target& destination() const { return destination_; }
  Value* input(size_t index) const;
  Ints KnownInts(size_t index) const;
  // An axis of the first input, counted from the front.
  int64_t Axis(int64_t stated) const;

  template <typename T>
  T Get(std::string_view name, T fallback) const {
    const Attribute* given = node().attributes().Find(name);
    if (!given) return fallback;
    const T* value = given->get_if<T>();
    if (!value) throw Abandoned{"is malformed"};
    return *value;
  }
  int64_t Int(std::string_view name, int64_t fallback) const {
    return Get(name, fallback);
  }
  double Float(std::string_view name, float fallback) const {
    return Get(name, fallback);
  }

  // Ahead of making a constant of `count` numbers.
  void RequireRoom(int64_t count) const;
  // Counts work that grows faster than the model as that many added bytes.
  void Spend(int64_t bytes) { added_bytes_ += bytes; }
  // 0 to `count` - 1, for a count that the model states.
  Ints Positions(int64_t count) const;

  // For a node besides the site's that the result stands for.
  void Cover(const Node& node) { rewrite_.Cover(node); }
  // For a result of another node, which is resolved along with the site.
  void Replace(Value* old, Value* with) { rewrite_.Replace(old, with); }
  Value* Constant(Tensor data) {
    added_bytes_ += std::ssize(data.bytes());
    return rewrite_.Constant(std::move(data));
  }
  Value* List(const Ints& numbers) { return Constant(Tensor::Int64s(numbers)); }
  Values CallForAll(NodeSpec spec);
  Value* Call(std::string_view op, const std::vector<Operand>& operands,
              Attributes attributes = {});

  // These write nothing where nothing changes. Reduce keeps the axes.
  Value* Cast(Value* x, ElementType to);
  Value* Reshape(Value* x, const Ints& sizes);
  Value* Transpose(Value* x, const Ints& order);
  Value* Reduce(std::string_view op, Value* x, const Ints& axes);
  Value* Concat(Values parts, int64_t axis);
  Values Split(Value* x, int64_t axis, const Ints& sizes);

 private:
  Rewrite& rewrite_;
  const Target& destination_;
  int64_t& added_bytes_;
};

// Gives a value for each result that is used, or none to leave the node.
using Decomposition = Values (*)(Site&);

struct Row {
  Op op;
  Decomposition decompose;
};
using Table = std::vector<Row>;

// Each is in the file of that name.
Table ActivationRows();
Table AttentionRows();
Table EinsumRows();
Table FourierRows();
Table NormalizationRows();
Table RecurrentRows();
Table SelectionRows();
Table SequenceRows();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_TO_CIRCLE_SITE_H_
