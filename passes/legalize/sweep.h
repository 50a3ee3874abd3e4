// The pieces of `legalize`, which conversions and LowerOpset put together too.

#ifndef GRAPHIR_PASSES_LEGALIZE_SWEEP_H_
#define GRAPHIR_PASSES_LEGALIZE_SWEEP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/pass/pass.h"

namespace graphir::legalize {

// Whether it is one of the functions that Partition makes for `target`.
inline constexpr std::string_view kPartPrefix = "part_";
bool IsPart(Op op, const Target& target);

// Enough to fold masks and tables of positions, which are computed in types or
// by operators that a target may lack.
inline constexpr int64_t kMostFoldedGrowth = int64_t{256} << 10;

// `target`, but with no node illegal.
Target WithoutLimits(Target target);

// Decomposes each node that is illegal for `wanted` as far as it goes, and
// leaves the others. What it writes may need folding, and then another sweep.
Pass Sweep(std::string name, const Target& wanted);

// Sweeps and simplifies until nothing changes, and notes a refusal for each
// node that is still illegal. Without a fallback those are an error, which
// starts with `failure`.
Pass::Result MakeLegal(const Target& wanted, std::string_view failure,
                       PassContext& context);

// Those that Sweep replaces by the definition in ONNX's schemas.
std::vector<Op> InlinedOperators();

// Inlines all calls but those in the domain `kept`.
Pass::Result InlineCalls(PassContext& context,
                         std::optional<std::string_view> kept = std::nullopt);

// How many nodes a Loop or Scan has once it is unrolled. Nothing if it cannot
// be, as when its number of trips is not known.
std::optional<double> NodesOnceUnrolled(const Node& node);
// Fails if only a limit stands in the way.
Pass::Result Unroll(Node& node, PassContext& context);

// Why inlining or unrolling may not add `count` nodes, or empty. All that the
// module has already counts too, so that many sites cannot add up.
std::string WhyNoRoomFor(double count, const Module& module);

// Checks `node` against ONNX's schemas. OK if the module has none.
absl::Status Validate(const Node& node);

}  // namespace graphir::legalize

#endif  // GRAPHIR_PASSES_LEGALIZE_SWEEP_H_
