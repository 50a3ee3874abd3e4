// Parses the formulas of one rule of a rule file. On an error each method fails
// the lexer, and returns something harmless.

#ifndef GRAPHIR_LIB_PATTERN_FORMULA_PARSER_H_
#define GRAPHIR_LIB_PATTERN_FORMULA_PARSER_H_

#include <map>
#include <optional>
#include <set>
#include <span>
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
};

class FormulaParser {
 public:
  explicit FormulaParser(Lexer& lexer) : lexer_(lexer) {}

  // `name` must point into the lexer's text, which gives errors their position.
  void Define(std::string_view name, Formula formula);
  // Fails at a name that no formula has used, whose guards would go unheeded.
  void ExpectAllUsed();

  Formula Parse();
  // One or more, between commas.
  std::vector<Pattern> ParseList();
  // A formula that must be made of numbers alone.
  double ParseNumber();
  Formula Guarded(const Formula& formula, Guard guard, std::string_view where);

 private:
  Formula ParseSum();
  Formula ParseProduct();
  Formula ParseSigned();
  Formula ParsePower(Formula base);
  Formula ParseOperand();
  Formula ParseLiteral(std::string_view text);
  Formula ParseNamed();
  Formula ParseFunction(std::string_view name);
  Formula ParseCall(Op op, std::string_view where);
  // Returns how many there are.
  int ParseCallAttributes(Pattern& call);

  Formula Number(double number, std::string_view where);
  Formula Combine(std::string_view sign, const Formula& a, const Formula& b);
  // The formula for `pattern`, which is made of `operands`. Fails the lexer if
  // it is too large or misuses the pattern API.
  Formula Compose(std::span<const Formula> operands, Pattern pattern,
                  std::string_view where, int own_size = 1);
  void CheckSize(int size, std::string_view where);

  Lexer& lexer_;
  std::map<std::string_view, Formula> names_;
  std::set<std::string_view> unused_;
  int depth_ = 0;
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_FORMULA_PARSER_H_
