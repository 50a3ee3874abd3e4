// The error for exceeding one of the Limits.

#ifndef GRAPHIR_LIB_IR_LIMITS_H_
#define GRAPHIR_LIB_IR_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "graphir/ir/limits.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

using Limit = int64_t Limits::*;

// "<what> (limit <name>=<value>)"
absl::Status OverLimit(std::string_view what, const Limits& limits,
                       Limit limit);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_IR_LIMITS_H_
