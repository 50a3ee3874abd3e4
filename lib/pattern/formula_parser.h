// Parses the formulas of one rule of a rule file. On an error each method fails
// the lexer, and returns something harmless.

#ifndef GRAPHIR_LIB_PATTERN_FORMULA_PARSER_H_
#define GRAPHIR_LIB_PATTERN_FORMULA_PARSER_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/pattern/pattern.h"
#include "lib/text/lexer.h"

namespace graphir::pattern::internal {

struct Formula {
  Pattern pattern;
  // Its nodes and attributes, with each name written out: what a walk over it
  // costs.
  int size = 1;
  // Set if it is made of numbers alone.
  std::optional<double> number = {};
  // A parameter that need not be a constant, and so has no numbers to read.
  bool varies = false;
};

// An operator that the file defines.
struct OwnOperator {
  Definition definition;
  int size;
};
using OwnOperators = std::map<std::string, OwnOperator>;

class FormulaParser {
 public:
  FormulaParser(Lexer& lexer, const OwnOperators& own)
      : lexer_(lexer), own_(own) {}

  // `name` must point into the lexer's text, which gives errors their position.
  void Define(std::string_view name, Formula formula);
  void Define(std::string_view name, Operators operators);
  // Fails at a name that no formula has used, whose guards would go unheeded.
  void ExpectAllUsed();

  Formula Parse();
  // One or more, between commas.
  std::vector<Pattern> ParseList();
  // A formula that must be made of numbers alone.
  double ParseNumber();
  Formula Guarded(const Formula& formula, Guard guard, std::string_view where);
  // An operator that exists, or that has a domain.
  Op ParseKnownOp();

  // These are in formula_parser_computed.cc. A Computed can read a `let` only
  // if that is bound under its name, which keeps sums from being regrouped
  // across it. So it is done only for the ones that a first reading lists here.
  Computed ParseComputed();
  const std::set<std::string_view>& lets_to_bind() const {
    return lets_to_bind_;
  }

 private:
  Formula ParseSum();
  Formula ParseProduct();
  Formula ParseSigned();
  Formula ParsePower(Formula base);
  Formula ParseOperand();
  Formula ParseLiteral(std::string_view text);
  Formula ParseNamed();
  Formula ParseFunction(std::string_view name);
  Formula ParseThrough(std::string_view where);
  Formula ParseUsers(std::string_view where);
  Formula ParseReduce(std::string_view where);
  Formula ParseCall(std::string_view where);
  // Returns their size.
  int ParseCallAttributes(Pattern& call);
  // Takes the name of a set of operators, if one comes next.
  const Operators* AcceptOperators();
  // Whether the token after the next is `text`.
  bool IsFollowedBy(std::string_view text) const;
  // Whether a formula may nest deeper.
  bool HasRoom();

  // formula_parser_computed.cc. Each gives a Formula of a Computed. Signs of a
  // higher `level` bind less tightly.
  bool AtComputed() const;
  bool AtComputedAttribute() const;
  Formula ParseComputedAt(int level);
  Formula ParseComputedOperand();
  Formula ParseComputedName();
  Formula Computing(std::string_view function,
                    std::span<const Formula> arguments, std::string_view where);
  static bool IsKnownAhead(const Formula& formula);

  Formula Number(double number, std::string_view where);
  Formula Combine(std::string_view sign, const Formula& a, const Formula& b);
  // The formula for `pattern`, which is made of `operands`. Fails the lexer if
  // it is too large or misuses the pattern API.
  Formula Compose(std::span<const Formula> operands, Pattern pattern,
                  std::string_view where, int own_size = 1);
  void CheckSize(int size, std::string_view where);

  static constexpr int kLoosestLevel = 5;

  Lexer& lexer_;
  const OwnOperators& own_;
  std::map<std::string_view, Formula> names_;
  std::map<std::string_view, Formula>
      or_omitted_;  // So that `x?` is one choice.
  std::map<std::string_view, Operators> operators_;
  std::set<std::string_view> lets_to_bind_;
  std::set<std::string_view> unused_;
  int depth_ = 0;
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_FORMULA_PARSER_H_
