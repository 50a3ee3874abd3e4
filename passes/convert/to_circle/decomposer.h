// Reads one ONNX node, and spells it with other standard operators.
//
//   Values Swish(Decomposer& s) {
//     Value* gate = s.Call("Mul", {s.input(0), s.Float("alpha", 1)});
//     return {s.Call("Mul", {s.input(0), s.Call("Sigmoid", {gate})})};
//   }
//
// A decomposition that cannot go on calls Refuse.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_DECOMPOSER_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_DECOMPOSER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "graphir/pass/emitter.h"
#include "graphir/pass/node_reader.h"

namespace graphir::to_circle {

class Decomposer : public Emitter, public NodeReader {
 public:
  // The size of each new constant is added to `added_bytes`.
  Decomposer(const Emitter& emitter, const Target& destination,
             int64_t& added_bytes)
      : Emitter(emitter),
        NodeReader(emitter.rewrite().site()),
        destination_(destination),
        added_bytes_(added_bytes) {}

  // What the model is being converted for.
  const Target& destination() const { return destination_; }
  // Counts work that grows faster than the model as that many added bytes.
  void Spend(int64_t bytes) { added_bytes_ += bytes; }

  Value* Constant(Tensor data) override {
    Spend(std::ssize(data.bytes()));
    return Emitter::Constant(std::move(data));
  }
  Values Emit(NodeSpec spec) override {
    Values results = Emitter::Emit(std::move(spec));
    for (const Value* result : results)
      Require(result->type().is_static(), "needs static shapes");
    return results;
  }

 private:
  const Target& destination_;
  int64_t& added_bytes_;
};

// Gives a value for each result that is used, or none to leave the node.
using Decomposition = Values (*)(Decomposer&);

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

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_DECOMPOSER_H_
