// How Circle and TFLite models look in the IR; docs/formats.md has the whole.
//
//   if (Applies(node, circle::kWhile)) {
//     const auto* body = node.attributes().Get<FunctionRef>("body_subgraph");
//   }

#ifndef GRAPHIR_OPS_CIRCLE_H_
#define GRAPHIR_OPS_CIRCLE_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "graphir/ir/module.h"
#include "graphir/ops/views.h"

#pragma GCC visibility push(default)
namespace graphir::circle {

// Builtin operators have their names in the schema, as in circle.ADD.
inline constexpr std::string_view kDomain = "circle";
// Custom operators have their codes as names, as in circle.custom.Erf.
inline constexpr std::string_view kCustomDomain = "circle.custom";

inline const Op kConcatenation(kDomain, "CONCATENATION");
inline const Op kSplit(kDomain, "SPLIT");
inline const Op kSplitV(kDomain, "SPLIT_V");
inline const Op kWhile(kDomain, "WHILE");
// No operator of a file, but a tensor that cannot be a constant: a variable
// without data, or one whose "data" attribute is sparse or otherwise encoded.
inline const Op kStored(kDomain, "stored");

// The format field of a node that holds its operator's version, if not 1.
inline constexpr std::string_view kVersionKey = "circle.version";
// A function whose body has this format field is never dead, as the options of
// a custom operator may hold its index.
inline constexpr std::string_view kPinnedKey = "circle.pinned";

// The attribute of a module whose file does not tell a scalar from an unknown
// rank.
inline constexpr std::string_view kRanksUnstated = "ranks_unstated";
// Attributes of a module: the names of its metadata, the bytes for each name,
// and the entries that have none.
inline constexpr std::string_view kMetadataNames = "metadata_names";
inline constexpr std::string_view kMetadata = "metadata";
inline constexpr std::string_view kUnnamedMetadata = "metadata_buffer";
// Another, for the zip archive of associated files: the members, then the
// directory.
inline constexpr std::string_view kArchive = "archive";

// Whether it imports kDomain, as TFLite models do too.
bool IsCircle(const Module& module);

using graphir::IsPlain;

// A builtin that computes what a standard operator does from the same operands,
// before any fused activation. Views and both conversions go by this table.
struct Twin {
  std::string_view builtin;
  std::string_view standard;
  size_t num_inputs;  // 0 for any number.
  // Options that are translated, or that make no difference to plain tensors.
  std::string_view option = {};
  std::string_view other_option = {};
};
std::span<const Twin> Twins();

}  // namespace graphir::circle
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_CIRCLE_H_
