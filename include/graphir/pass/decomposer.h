// Reads one node, and spells it with other operators.
//
//   target.decompositions.push_back({Op("Swish"), [](Decomposer& s) -> Values {
//     Value* gate = s.Call("Mul", {s.input(0), s.Float("alpha", 1)});
//     return {s.Call("Mul", {s.input(0), s.Call("Sigmoid", {gate})})};
//   }});
//
// What it writes need not be legal: `legalize` decomposes that in turn. A
// decomposition that cannot go on calls Refuse.

#ifndef GRAPHIR_PASS_DECOMPOSER_H_
#define GRAPHIR_PASS_DECOMPOSER_H_

#include <cstdint>
#include <utility>

#include "graphir/pass/emitter.h"
#include "graphir/pass/node_reader.h"

#pragma GCC visibility push(default)
namespace graphir {

// It borrows the emitter's rewrite, whose site is the node, and the target.
class Decomposer : public Emitter, public NodeReader {
 public:
  Decomposer(const Emitter& emitter, const Target& target)
      : Emitter(emitter),
        NodeReader(emitter.rewrite().site()),
        target_(target) {}

  // The one for which the node is illegal.
  const Target& target() const { return target_; }

  // Counts work that grows faster than the model as that many bytes of new
  // constants. Limits::check_bytes bounds them in one pass.
  void Spend(int64_t bytes) { spent_ += bytes; }
  int64_t spent() const { return spent_; }

  Value* Constant(Tensor data) override {
    Spend(std::ssize(data.bytes()));
    return Emitter::Constant(std::move(data));
  }

 private:
  const Target& target_;
  int64_t spent_ = 0;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_DECOMPOSER_H_
