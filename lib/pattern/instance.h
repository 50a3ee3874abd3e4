// Builds a graph that a rule's pattern should match.

#ifndef GRAPHIR_LIB_PATTERN_INSTANCE_H_
#define GRAPHIR_LIB_PATTERN_INSTANCE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/module.h"
#include "graphir/pattern/self_test.h"
#include "lib/pattern/rule_definition.h"

namespace graphir::pattern::internal {

struct InstanceSpec {
  const Choices& choices;
  ElementType element;
  int64_t opset;
  // Without one, the pattern is spelt as it was written.
  std::optional<uint64_t> seed = {};
};

struct Instance {
  Module module;
  // The ids of the nodes that the rule should replace.
  std::vector<uint32_t> roots = {};
  // Why it is no valid instance, if it is not. The module is whole even so.
  absl::Status status = {};
};

Instance BuildInstance(const RuleDefinition& rule, const InstanceSpec& spec,
                       const SelfTestOptions& options);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_INSTANCE_H_
