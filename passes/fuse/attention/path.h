// The way from the product of queries and keys, through Softmax, to the product
// with the values. Exporters put any number of steps on it, in any order.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_PATH_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_PATH_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graphir/ir/node.h"
#include "graphir/pattern/match.h"

namespace graphir::attention {

// What one node does to the scores `s`, or to the weights.
struct Step {
  enum class Kind : uint8_t {
    kMove,       // Reshape or Transpose
    kCast,       // Between floats
    kScale,      // s * number
    kAdd,        // s + operand
    kSubtract,   // s - operand
    kKeepWhere,  // Where(operand, s, number)
    kFillWhere,  // Where(operand, number, s)
    kFloor,      // Max(s, number)
    kSoftmax,
    kGuard,  // Where(IsNaN(s), 0, s)
  };

  Kind kind;
  const Node* node;
  Value* input;
  Value* operand = nullptr;
  double number = 0;

  bool fills() const {
    return kind == Kind::kKeepWhere || kind == Kind::kFillWhere;
  }
  bool adds() const { return kind == Kind::kAdd || kind == Kind::kSubtract; }
};

struct Path {
  const Node* first_product;
  std::vector<Step> steps;  // In the order they run.
  // Expands of masks that the steps' operands bypass.
  std::vector<const Node*> broadcasts;
};

// The name that the pattern gives to a step of this kind.
std::string NameOf(Step::Kind kind);
// The path that the pattern has matched. Refuses, as in refuse.h, if something
// else reads it.
Path PathOf(const MatchResult& match);
// A bias may come from a product too, and so pass for the scores.
bool AreScoresNotBiases(const MatchResult& match);

bool IsProduct(const Node& node);

// A label for each axis, as in an Einsum without an ellipsis. None comes twice
// in one tensor, and each comes in at least two of the three.
struct ProductView {
  std::array<std::string, 2> operands;
  std::string result;
};
// Declines vectors, and tensors of unknown rank.
std::optional<ProductView> ViewProduct(const Node& node);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_PATH_H_
