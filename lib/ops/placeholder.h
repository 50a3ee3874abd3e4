// Some exporters write a name such as "?" for every size that they do not know.

#ifndef GRAPHIR_LIB_OPS_PLACEHOLDER_H_
#define GRAPHIR_LIB_OPS_PLACEHOLDER_H_

#include <string_view>

#include "graphir/ir/dim.h"

namespace graphir {

// Two axes with such a name need not have one size.
inline bool IsPlaceholder(Dim dim) {
  const std::string_view name = dim.symbol();
  return name == "?" || name == "*" || name == "-1" || name == "None";
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_PLACEHOLDER_H_
