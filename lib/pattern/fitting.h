// Finds what a pattern's names can stand for, so that an instance of it is
// valid, runs, and meets the rule's conditions.

#ifndef GRAPHIR_LIB_PATTERN_FITTING_H_
#define GRAPHIR_LIB_PATTERN_FITTING_H_

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "lib/pattern/instance.h"

namespace graphir::pattern::internal {

// It draws operands from a list of the signatures that operators usually have,
// and keeps those with which more of the instance works. What the given options
// name is never changed. It borrows the rule and the options.
class Fitter {
 public:
  Fitter(const Rule& rule, const SelfTestOptions& given);

  // The given options with more inputs and attributes, if they need any.
  // Nothing if none fit, or once this fitter has tried for long enough.
  std::optional<SelfTestOptions> Fit(const InstanceSpec& spec);
  // Others that fit too: with other numbers, attributes or dynamic sizes.
  std::optional<SelfTestOptions> Vary(const InstanceSpec& spec,
                                      const SelfTestOptions& fitting);

 private:
  // How much of the instance works; kFits if all of it does.
  int Score(const InstanceSpec& spec, const SelfTestOptions& options);
  void SetToWhatFits(const std::string& attribute, const InstanceSpec& spec,
                     SelfTestOptions& options);
  SelfTestOptions Changed(SelfTestOptions options, ElementType element);
  void DrawOperands(const Expr& call, ElementType element,
                    SelfTestOptions& options);
  void DrawAttribute(const std::string& name, SelfTestOptions& options);
  double DrawNumber(const std::string& name);
  bool OneIn(uint64_t count) { return random_() % count == 0; }

  const Rule& rule_;
  const RuleDefinition& definition_;
  const SelfTestOptions& given_;
  std::vector<const Expr*> calls_;
  std::vector<std::string> scalars_;
  std::vector<std::string> attributes_;
  std::mt19937_64 random_;
  int num_instances_ = 0;
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_FITTING_H_
