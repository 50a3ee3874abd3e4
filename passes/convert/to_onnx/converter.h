// One Circle node, and the standard operators that are being written for it.
//
//   void Rsqrt(Converter& s) {
//     s.Return(s.Call("Reciprocal", {s.Call("Sqrt", {s[0]})}));
//   }
//
// A conversion that cannot go on calls Refuse. The reason follows the
// operator's name.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_CONVERTER_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_CONVERTER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ops/quantization.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/node_reader.h"
#include "lib/support/hash_tables.h"

namespace graphir::to_onnx {

// The size that inference gives or, failing that, the size that the file
// states, which may be that of one example. Use it only where a wrong size
// would make the run fail, and not change its result.
int64_t StatedSize(const Value* value, int64_t axis, std::string_view what);

// What LiteRT gives as the maximum, or else the minimum, of no elements: the
// finite number that loses against all others. For types of up to 32 bits.
double StartOfExtreme(ElementType element, bool is_max);

// `axes` of `value`, counted from the front, sorted, and each only once.
Ints DistinctAxes(const Ints& axes, const Value* value);

// By the id of the constant and the order of axes. With it, the thousand steps
// of an unrolled layer share one transposed copy of its weights.
using TransposedWeights = HashMap<std::pair<uint32_t, Ints>, Tensor>;

class Converter : public Emitter, public NodeReader {
 public:
  // `node` is the rewrite's site, or a new node that stands for it.
  Converter(const Emitter& emitter, const Node& node,
            TransposedWeights& transposed)
      : Emitter(emitter), NodeReader(node), transposed_(transposed) {}

  // Writes what the builtin `spec` becomes, if its results are of these types.
  Values Convert(NodeSpec spec, const std::vector<Type>& types);

  ElementType ResultElement(size_t index = 0) const;

  // Where ONNX Runtime has no kernel for the operands' type, it computes in a
  // wider one, or else refuses.
  Values Emit(NodeSpec spec) override;
  // These two fold constants.
  Value* Cast(Value* value, ElementType to) override;
  Value* Transpose(Value* value, const Ints& order) override;

  // Of a batch of images, or of volumes if `rank` is 5.
  Value* ChannelsFirst(Value* value, int64_t rank = 4);
  Value* ChannelsLast(Value* value, int64_t rank = 4);
  Value* AsInt64(Value* value) { return Cast(value, ElementType::kI64); }
  // The elements of a short tensor of integers, of any rank.
  Sizes EntriesOf(Value* list);
  // The same, if there must be `count` of them.
  Sizes EntriesOf(Value* list, int64_t count);
  // `value` after the node's fused activation.
  Value* Activated(Value* value);
  Value* Clip(Value* value, double low, double high);
  Value* Relu(Value* value);

  // These are defined in quantized.cc. Nodes that only move elements end up on
  // the side of the integers, as ONNX Runtime's fusions need.
  Value* Dequantize(Value* integers, const Quantization& by);
  Value* Quantize(Value* real, const Quantization& by, ElementType stored);
  // `real` as it reads back from that input of the site, if it is stored there.
  Value* RoundedLike(size_t input, Value* real);

  // Call Return once for each output, in order, or else ReturnAll once.
  void Return(Value* result) { results_.push_back(result); }
  void ReturnAll(const Values& results) { results_ = results; }
  // What was returned. Refuses if an option was not read, or if the results do
  // not fit the node's outputs.
  const Values& Finish() const;

 private:
  // Null unless `spec` moves the result of a new DequantizeLinear.
  Value* MoveIntegers(NodeSpec spec);

  TransposedWeights& transposed_;
  Values results_;
};

// Converts the node of `s` by the table of operators.
void Lower(Converter& s);
// The same for one that may be quantised.
void LowerWithScales(Converter& s);

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_CONVERTER_H_
