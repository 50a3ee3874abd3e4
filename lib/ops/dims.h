// Reads and edits the sizes of a type, for inference and the views.

#ifndef GRAPHIR_LIB_OPS_DIMS_H_
#define GRAPHIR_LIB_OPS_DIMS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ops/views.h"

namespace graphir {

using Dims = std::vector<Dim>;

inline Dims DimsOf(const Type& type) {
  return {type.dims().begin(), type.dims().end()};
}

// The axis of the first input that the attribute `axis` names, counted from the
// front. The default is 0, as in Gather.
inline std::optional<size_t> AxisAttributeOf(const Node& node) {
  const auto axis = node.attributes().GetOr<int64_t>("axis", 0);
  if (!axis || !node.input(0)) return std::nullopt;
  return NormalizeAxis(*axis, node.input(0)->type());
}

// Gives each unknown size a symbol that belongs to `owner` and that axis, so
// that the sizes which follow from it can be seen to agree.
inline Type WithAnonymousSymbols(const Type& type, const Value& owner) {
  size_t next_axis = 0;
  return type.MapDims([&](Dim dim) {
    const size_t axis = next_axis++;
    return dim.is_never_negative() ? dim
                                   : internal::AnonymousDim(owner.id(), axis);
  });
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_DIMS_H_
