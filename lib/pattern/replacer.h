// Builds a rule's replacement for one match, and commits it.

#ifndef GRAPHIR_LIB_PATTERN_REPLACER_H_
#define GRAPHIR_LIB_PATTERN_REPLACER_H_

#include <vector>

#include "graphir/pass/rewrite.h"
#include "lib/pattern/matcher.h"
#include "lib/pattern/term.h"
#include "lib/support/hash_tables.h"

namespace graphir::pattern::internal {

class Replacer {
 public:
  // The site of `rewrite` computes the match's first root.
  Replacer(const RuleDefinition& rule, const Matcher& matcher,
           Rewrite& rewrite);

  // Returns whether the graph was changed. A fallback overlaps a match that was
  // refused and reported, so the target's refusal of it is not reported again.
  absl::StatusOr<bool> Run(bool is_fallback);

  // Builds a value for each root, and covers the match. Gives none after a
  // refusal.
  absl::StatusOr<std::vector<Value*>> Write();

 private:
  // Casts the matched floats to one type that holds them all. Returns false if
  // a Cast is refused.
  bool WidenInputs();
  Value* CastTo(Value* value, ElementType element);
  // `like` is the element type that a bare number takes. Null if omitted.
  Value* Build(const Expr& expr, ElementType like);
  // What `expr` stands for among a call's inputs: one value, or a list.
  std::vector<Value*> BuildList(const Expr& expr, ElementType like);
  std::vector<Value*> BuildFact(const Fact& fact, std::string_view text,
                                ElementType like);
  Value* BuildNumber(double number, ElementType element);
  Value* BuildSteps(const Expr& through, ElementType like);
  std::vector<Value*> BuildReplacements();
  const std::vector<Value*>& BuildCall(const Expr& call, ElementType like);
  std::vector<Value*> BuildInputs(const Expr& call, ElementType like);
  Attributes BuildAttributes(const Expr& call);
  void SetCaptured(const std::string& attribute, const Captured& captured,
                   Attributes& attributes);
  bool IsBound(const Expr& expr) const;

  const RuleDefinition& rule_;
  const Matcher& matcher_;
  MatchResult match_;
  ElementType widest_ = ElementType::kUnknown;  // If matched through Casts.
  std::vector<Leftover> leftovers_;
  Rewrite& rewrite_;
  HashMap<const Expr*, std::vector<Value*>> built_;
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_REPLACER_H_
