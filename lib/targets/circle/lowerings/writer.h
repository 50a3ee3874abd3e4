// Reads one standard node, and writes builtins in its place.
//
//   Values LowerReciprocal(Writer& w) {
//     return {w.Map("DIV", {w.Number(w.input(0), 1), w.input(0)})};
//   }
//
// A lowering that cannot go on calls Refuse. Where it reads sizes with
// OpenSizesOf, one of them may be dynamic. That one is negative, and so is each
// product that has it.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_WRITER_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graphir/pass/emitter.h"
#include "graphir/pass/node_reader.h"

namespace graphir::circle::lowering {

// XNNPACK, LiteRT's default delegate, claims a reduction, a softmax, a
// concatenation or a dense layer of any rank, and above this one fails to load.
inline constexpr int64_t kMostDelegatedRank = 6;

// The product of sizes[from, to); `to` is clamped to the rank.
int64_t Product(const Ints& sizes, size_t from = 0, size_t to = SIZE_MAX);
// Merges the axes on each side of `axis`: [2, 3, 4, 5] around 2 is [6, 4, 5].
Ints Around(const Ints& sizes, size_t axis);
Type TensorType(ElementType element, const Ints& sizes);
// The element type of `x`, and its dynamic size for a negative one.
Type TypeLike(const Value* x, const Ints& sizes);
// Refuses a value of unknown rank.
std::vector<Dim> DimsOf(const Value* value);

// node() is the node that is being replaced. Its types are inferred.
class Writer : public NodeReader {
 public:
  Writer(const Builder& builder, const Node& standard)
      : NodeReader(standard), builder_(builder) {}

  const Value* result() const {
    RequireWellFormed(node().output(0));
    return node().output(0);
  }
  const Type& result_type() const { return result()->type(); }
  Ints result_sizes() const { return SizesOf(result()); }
  Ints open_result_sizes() const { return OpenSizesOf(result()); }
  [[noreturn]] void RefuseAsUnknown() const;

  Value* Constant(Tensor data) const;
  // Part `index` of `count` equal runs of the bytes of `data`. It copies none.
  Value* ConstantPart(const Tensor& data, size_t index, size_t count,
                      Ints sizes) const;
  Value* Int32s(const Ints& numbers) const;
  Value* Int32s(const Ints& numbers, Ints sizes) const;
  // The sizes of `count` axes of `x` from `first` on, as a list of i32.
  Value* Measure(Value* x, size_t first, size_t count) const;
  // `sizes` as a list of i32. `dynamic` gives the list of one for a negative
  // size.
  Value* SizeList(const Ints& sizes,
                  const std::function<Value*(size_t axis)>& dynamic) const;
  // A scalar with the element type of `like`.
  Value* Number(const Value* like, double number) const;

  // Adds a Circle node. `results` are the declared types of its outputs.
  Values Add(NodeSpec spec, const std::vector<Type>& results,
             int version = 1) const;
  // Adds one builtin, at the version that its types and rank need, and at least
  // at `version`. A narrow type that its kernel lacks is computed as i32.
  Values CallForAll(std::string_view name, Values inputs,
                    const std::vector<Type>& results, Attributes options = {},
                    int version = 1) const;
  Value* Call(std::string_view name, Values inputs, const Type& result,
              Attributes options = {}, int version = 1) const;
  // The builtins that a standard operator with one result becomes.
  Value* Standard(Op op, const Values& inputs,
                  Attributes attributes = {}) const;
  // For a node() that is a builtin already: adds a node with the same operator,
  // version and quantisation, and by default the same options.
  Value* Again(Values inputs, const Type& result,
               std::optional<Attributes> options = std::nullopt) const;
  // Calls `write` for an elementwise operator, on operands whose axes are
  // merged until there are at most `most_rank`.
  Value* WithinRank(
      size_t most_rank, Values inputs, const Type& result,
      const std::function<Value*(Values, const Type&)>& write) const;

  // The rest take operands of any rank, and write nothing where nothing
  // changes. Map is for elementwise builtins that keep the element type.
  Value* Map(std::string_view name, Values inputs,
             Attributes options = {}) const;
  Value* Compare(std::string_view name, Value* a, Value* b) const;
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
  Value* MapTo(ElementType element, std::string_view name, Values inputs,
               Attributes options) const;
  // Null if `x` is no constant, or if folding will reshape it anyway.
  Value* ReshapedConstant(const Value* x, const Ints& sizes) const;

  const Builder& builder_;
};

// Gives one value for each result of the standard node.
using Translation = std::function<Values(Writer&)>;

struct Row {
  std::string_view standard;
  Translation translate;
};
using Table = std::vector<Row>;

// The lowerings to builtins that both Circle and TFLite have.
const Lowerings& BuiltinLowerings();
Lowering LoweringBy(Translation translate);
// Refuses a GRU outside the contract in docs/fusions.md. The first result,
// the state of every step, is null.
Values LowerGru(Writer& w);
// These two are for LiteRT alone. The first keeps the groups of a Conv in one
// operator. The second refuses an LSTM that the builtin does not compute.
Values LowerConvWithGroups(Writer& w);
Values LowerLstm(Writer& w);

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

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_WRITER_H_
