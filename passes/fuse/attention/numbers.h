// What numbers a mask can hold, as far as the nodes that compute it tell.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_NUMBERS_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_NUMBERS_H_

#include <limits>
#include <vector>

#include "graphir/ir/node.h"

namespace graphir::attention {

// Bounds on a tensor's elements. The default allows any number. A bool counts
// as 0 or 1.
struct Numbers {
  // Bounds on all but minus infinity.
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::infinity();
  bool has_minus_infinity = true;
  // The nodes that this was read from.
  std::vector<const Node*> evidence = {};

  static Numbers Only(double number);
  bool AreAll(double number) const {
    return least == number && most == number && !has_minus_infinity;
  }
};

Numbers Either(Numbers a, const Numbers& b);
Numbers Sum(Numbers a, const Numbers& b);
// For a factor that is not 0.
Numbers Times(Numbers numbers, double factor);

// Looks a few nodes of `graph` upstream, and reads the constants there.
Numbers NumbersIn(const Value& value, const Graph& graph);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_NUMBERS_H_
