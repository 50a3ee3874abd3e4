// How far libonnx's shape inference can be relied on. Passes treat an inferred
// size as certain, but for some operators runtimes compute other sizes.

#ifndef GRAPHIR_LIB_ONNX_SCHEMA_TRUST_H_
#define GRAPHIR_LIB_ONNX_SCHEMA_TRUST_H_

#include <cstdint>

#include "absl/status/status.h"
#include "graphir/ir/graph.h"

namespace graphir {

enum class Trust : uint8_t { kNothing, kRank, kBatchAndChannels, kSizes };

Trust TrustInShapeOf(const Node& node);

// Fails for a malformed node that libonnx would divide by zero or read out of
// bounds for, instead of throwing.
absl::Status CheckSafeToInfer(const Node& node);

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_SCHEMA_TRUST_H_
