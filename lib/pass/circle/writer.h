// Reads one standard node, and writes builtins in its place.
//
//   Values LowerReciprocal(Writer& w) {
//     return {w.Map("DIV", {w.Number(w.input(0), 1), w.input(0)})};
//   }
//
// All that cannot go on throws Refused, which keeps lowerings short. It becomes
// a status before it leaves the lowering.

#ifndef GRAPHIR_LIB_PASS_CIRCLE_WRITER_H_
#define GRAPHIR_LIB_PASS_CIRCLE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/builder.h"

namespace graphir::circle::lowering {

using Ints = std::vector<int64_t>;
using Values = std::vector<Value*>;

// XNNPACK, LiteRT's default delegate, claims a reduction, a softmax, a
// concatenation or a dense layer of any rank, and above this one fails to load.
inline constexpr size_t kMostDelegatedRank = 6;

struct Refused {
  std::string reason;
};

// The reason follows "1 Conv site".
template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  throw Refused{absl::StrCat(parts...)};
}

inline ElementType ElementOf(const Value* value) {
  return value->type().element_type();
}
bool IsStatic(const Type& type);
// Refuses a size or an index that no file can hold. A sum of a few that pass
// cannot overflow.
void Require32Bits(const Ints& numbers);
// These two refuse what is not known. Each size fits 32 bits.
Ints SizesOf(const Value* value);
size_t RankOf(const Value* value);
// Of sizes `from` to `to`, or to the end.
int64_t Product(const Ints& sizes, size_t from = 0, size_t to = SIZE_MAX);
// Three axes, of which `axis` is the second.
Ints Around(const Ints& sizes, size_t axis);
// 0 to `count` - 1, for axes.
Ints Iota(int64_t count);
Type TensorType(ElementType element, const Ints& sizes);

class Writer {
 public:
  Writer(const Builder& builder, const Node& standard)
      : builder_(builder), node_(standard) {}

  // The standard node, whose types are inferred.
  const Node& node() const { return node_; }
  Value* input(size_t index) const;
  const Type& result_type() const { return node_.output(0)->type(); }
  Ints result_sizes() const { return SizesOf(node_.output(0)); }
  // An input that must be known ahead of a run.
  Tensor Known(size_t index) const;
  Ints KnownInts(size_t index) const;
  // An axis of the first input, counted from the front.
  size_t Axis(int64_t stated) const;

  // An attribute that was neither read nor ignored is refused in the end.
  int64_t Int(std::string_view name, int64_t fallback);
  float Float(std::string_view name, float fallback);
  std::string String(std::string_view name, std::string fallback);
  Ints List(std::string_view name, Ints fallback);
  void Ignore(std::string_view name) { read_.push_back(name); }
  void RefuseUnreadAttributes() const;

  void ExpectWellFormed(bool condition) const;
  [[noreturn]] void RefuseAsUnknown() const;
  // Ahead of writing as many constant numbers, or nodes, as the model states.
  void RequireRoom(double num_numbers, double num_nodes = 0) const;
  // 0 to `count` - 1, if there is room.
  Ints Positions(int64_t count) const;

  Value* Constant(Tensor data) const;
  Value* Int32s(const Ints& numbers) const;
  Value* Int32s(const Ints& numbers, Ints sizes) const;
  // A scalar with the element type of `like`.
  Value* Number(const Value* like, double number) const;

  // One builtin, at the version that its types and rank need or else at
  // `version`. A narrow type that it lacks is computed as i32.
  Values CallForAll(std::string_view name, Values inputs,
                    const std::vector<Type>& results, Attributes options = {},
                    int version = 1) const;
  Value* Call(std::string_view name, Values inputs, const Type& result,
              Attributes options = {}, int version = 1) const;
  // The builtins that a standard operator with one result becomes.
  Value* Standard(Op op, Values inputs, Attributes attributes = {}) const;
  // For a node that is a builtin already: another of its kind, version and
  // quantisation, by default with its options.
  Value* Again(Values inputs, const Type& result,
               std::optional<Attributes> options = std::nullopt) const;
  // Calls `write` for an elementwise operator, on operands whose axes are
  // merged until there are at most `most_rank`.
  Value* WithinRank(
      size_t most_rank, Values inputs, const Type& result,
      const std::function<Value*(Values, const Type&)>& write) const;

  // The rest take operands of any rank, and write nothing where nothing
  // changes. Map is for elementwise builtins, and Test for comparisons.
  Value* Map(std::string_view name, Values inputs,
             Attributes options = {}) const;
  Value* Test(std::string_view name, Value* a, Value* b) const;
  Value* Cast(Value* x, ElementType to) const;
  Value* Requantize(Value* x, ElementType to, Notes encoding) const;
  Value* Reshape(Value* x, const Ints& sizes) const;
  Value* Unsqueeze(Value* x, size_t axis) const;
  Value* Broadcast(Value* x, const Ints& sizes) const;
  Value* Transpose(Value* x, const Ints& order) const;
  Value* Concat(Values parts, size_t axis) const;
  // Into equal parts.
  Values Split(Value* x, size_t axis, int64_t count) const;
  Value* Slice(Value* x, size_t axis, int64_t start, int64_t count,
               int64_t step = 1) const;
  // A negative amount crops. A null `fill` stands for zero.
  Value* Pad(Value* x, Ints before, Ints after, Value* fill = nullptr) const;
  // No index may be negative.
  Value* Gather(Value* x, Value* indices, size_t axis) const;

 private:
  template <typename T>
  T Get(std::string_view name, T fallback);
  Value* MapTo(ElementType element, std::string_view name, Values inputs,
               Attributes options) const;
  // Null if `x` is no constant, or if folding will reshape it anyway.
  Value* ReshapedConstant(const Value* x, const Ints& sizes) const;

  const Builder& builder_;
  const Node& node_;
  std::vector<std::string_view> read_;
};

// Gives one value for each result of the standard node.
using Translation = std::function<Values(Writer&)>;

struct Row {
  std::string_view standard;
  Translation translate;
};
using Table = std::vector<Row>;

// Each is in the file of that name.
Table ConvolutionRows();
Table ElementwiseRows();
Table IndexingRows();
Table MatrixRows();
Table MovementRows();
Table PoolingRows();
Table ReductionRows();
Table ResizeRows();

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_PASS_CIRCLE_WRITER_H_
