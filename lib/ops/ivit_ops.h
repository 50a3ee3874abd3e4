// The types that I-ViT's operators take and give.

#ifndef GRAPHIR_LIB_OPS_IVIT_OPS_H_
#define GRAPHIR_LIB_OPS_IVIT_OPS_H_

#include <span>

#include "absl/status/status.h"
#include "graphir/ops/registry.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::ivit {

void RegisterOps(OpRegistry& registry);

// Why one of the six operators cannot take inputs of these types. What is
// unknown passes.
absl::Status CheckInputTypes(Op op, std::span<const Type> types);

// Why `node` can never run, as far as its attributes, types and constants tell.
// OK for a node of any other operator.
absl::Status Validate(const Node& node);

}  // namespace graphir::ivit
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_OPS_IVIT_OPS_H_
