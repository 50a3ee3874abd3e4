// What a rewrite may leave to a target's fallback. Arithmetic on shapes and
// masks often runs there, and simplifying it must stay possible.

#ifndef GRAPHIR_LIB_PASS_FALLBACK_H_
#define GRAPHIR_LIB_PASS_FALLBACK_H_

#include <optional>
#include <string>

#include "graphir/pass/target.h"
#include "lib/check/excerpt.h"

namespace graphir {

// CheckLegal for a new node. With a fallback, it lets pass what is no float,
// and the table does not bar an operator that it lacks in another domain.
absl::Status CheckWritable(const Node& node, const Target& target);

// A refusal, if `rewrite` writes more illegal nodes than it erases.
std::optional<std::string> GrowthOfFallback(
    const check::PendingRewrite& rewrite, const Target& target);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_FALLBACK_H_
