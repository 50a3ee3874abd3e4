// Tests a rule on instances of its own pattern, spelt in many ways.
//
//   GRAPHIR_ASSIGN_OR_RETURN(SelfTestReport report,
//                            SelfTest(rule, {.registry = OnnxOpRegistry()}));
//   if (!report.ok()) std::cerr << report.ToText();
//
// This is testing, not proof.

#ifndef GRAPHIR_PATTERN_SELF_TEST_H_
#define GRAPHIR_PATTERN_SELF_TEST_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/backend.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/pass/target.h"
#include "graphir/pattern/rule.h"

#pragma GCC visibility push(default)
namespace graphir {

struct SelfTestOptions {
  // What the pattern's names stand for: a graph input of this type, or this
  // constant. Here f32 stands for each of `element_types` in turn.
  //
  // By default an Input is the first thing that its guard accepts, from a
  // matrix of 8 by 8 on; a Variadic is three of those; and a Scalar is a small
  // number. Where those do not make an instance that runs and matches, others
  // are searched for, and so are values for the attributes.
  std::map<std::string, std::variant<Type, Tensor>> inputs = {};
  // By the name of a Captured. By default, one is left out of its node.
  Attributes attributes = {};
  // One is skipped where a guard, a constant or an operator does not admit it.
  std::vector<ElementType> element_types = {
      ElementType::kF32, ElementType::kF16, ElementType::kBF16,
      ElementType::kF64};
  // An instance has the newest opset, up to this one, at which it is valid.
  int64_t opset = kNewestOpset;

  // Null stands for the built-in registry, which has no schemas: it knows no
  // attribute's default, and takes any instance to be valid.
  std::shared_ptr<const OpRegistry> registry = {};
  // By default it takes any valid standard operator, whatever runtimes lack.
  Target target = [] {
    Target any = OnnxTarget();
    any.accepts = nullptr;
    return any;
  }();
  // Null stands for CpuKernels().
  std::shared_ptr<const Backend> backend = {};

  // How many are drawn for each alternative and element type. The first is the
  // pattern as it was written, and repeats are dropped.
  int spellings = 16;
  uint64_t seed = 0;
  // How many more instances are tried for each alternative and element type,
  // with other shapes, dynamic sizes, scalars and attributes. Of those, only a
  // wrong result is a problem.
  int variations = 0;
};

// An instance that the rule did not rightly replace.
struct SelfTestProblem {
  enum class Kind : uint8_t {
    kFailed,      // The replacement computes something else, or never rests.
    kNotMatched,  // Or only a part of it matched.
    kRefused,     // By the target or the rule.
    kUnchecked,   // It was replaced, but could not be run.
    kNotBuilt,    // No element type and opset make this alternative valid.
    kImprecise,   // In a 16-bit float only, it overflows or loses digits.
  };

  Kind kind;
  std::string reason;
  std::string instance;  // In the text form.
};

struct SelfTestReport {
  std::string rule;
  // The instances that were replaced and passed the numeric check.
  int64_t passed = 0;
  std::vector<SelfTestProblem> problems = {};

  // Whether some instance passed, and none has a problem but kImprecise. Nearly
  // any regrouping overflows float16 somewhere, and the check leaves such
  // sites.
  bool ok() const;
  // Whether none has the problem kFailed.
  bool is_never_wrong() const;
  // A line of counts, then each problem with its instance; if `brief`, only the
  // first of each kind.
  std::string ToText(bool brief = false) const;
};

// Builds each alternative of the pattern in each element type, with operands
// reordered and regrouped in the ways that docs/patterns.md promises to match.
// Applies the rule to each instance, with the numeric check on. The same
// options give the same instances on every machine.
//
// Fails if the rule is invalid, if the options name what the pattern lacks, or
// if its alternatives have over 1,024 combinations.
absl::StatusOr<SelfTestReport> SelfTest(const Rule& rule,
                                        const SelfTestOptions& options = {});

// The options of `graphir test-rules`, but for the registry: the floats and
// int32, variations, and a target that allows each domain that the rule writes.
SelfTestOptions ThoroughOptionsFor(const Rule& rule);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_SELF_TEST_H_
