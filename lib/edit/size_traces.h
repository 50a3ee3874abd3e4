// Recognises the nodes that run at any size, but were written for one.
//
// These are signs, not proofs: a Slice up to 224 may have meant "all" or 224.

#ifndef GRAPHIR_LIB_EDIT_SIZE_TRACES_H_
#define GRAPHIR_LIB_EDIT_SIZE_TRACES_H_

#include <vector>

#include "graphir/ir/node.h"
#include "graphir/ops/axes.h"

namespace graphir::edit {

// A value's sizes before an edit and after it, which have one rank.
struct SizeChange {
  Ints before;
  Ints after;
};

// Whether the constants or attributes of `node` seem to hold an old size of its
// data operand. `is_input` says that this had the shape of a resized input.
bool HoldsOldSize(const Node& node, const SizeChange& data,
                  const SizeChange& result, bool is_input);

// Whether `node` broadcasts a size that has become 1 back to what it was, as
// adding a table of 128 positions to one token does.
bool RestoresOldSize(const Node& node, const SizeChange& operand,
                     const SizeChange& result);

// Entry i is the number of elements in the first i axes.
std::vector<double> LeadingProducts(const Ints& sizes);

}  // namespace graphir::edit

#endif  // GRAPHIR_LIB_EDIT_SIZE_TRACES_H_
