// The tree behind a Computed, and what it gives for a match.

#ifndef GRAPHIR_LIB_PATTERN_TERM_H_
#define GRAPHIR_LIB_PATTERN_TERM_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graphir/pattern/computed.h"
#include "graphir/pattern/match.h"

namespace graphir::pattern::internal {

// What a Computed gives. An integer is a Dim, and so may be a symbol.
struct Fact {
  struct Unknown {};
  // Of a name that is unbound, or an attribute that is not there.
  struct Absent {};
  using List = std::vector<Fact>;

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&held);
  }
  // These give nothing for a symbol, or another kind of fact.
  std::optional<double> ToNumber() const;
  std::optional<int64_t> ToInteger() const;
  std::optional<Attribute> ToAttribute() const;
  // A value's known numbers; anything else as it is.
  Fact ToData() const;
  static Fact From(const Attribute& attribute);

  // An Attribute is one of a kind that no function reads.
  std::variant<Unknown, Absent, bool, Dim, double, std::string, Value*, List,
               Attribute>
      held = Unknown();
};

struct Builtin {
  enum class Takes : uint8_t {
    kData,    // Values give their numbers. None is unknown or absent.
    kValues,  // The same, but values stay as they are.
    kAnything,
  };

  std::string_view name;
  size_t least_arguments;
  size_t most_arguments;
  Fact (*compute)(std::span<const Fact> arguments);
  Takes takes = Takes::kData;
};
std::span<const Builtin> Builtins();
const Builtin* FindBuiltin(std::string_view name);

// A literal, a name, or a call of a builtin.
struct Term {
  static const Term& Of(const Computed& computed) { return *computed.term_; }
  static Computed Wrap(Term term);
  // What `name` is bound to. One that each step binds anew gives a list.
  static Fact Lookup(std::string_view name, const MatchResult& match);

  Fact Evaluate(const MatchResult& match) const;
  bool MayBeBool() const;
  void ForEach(const std::function<void(const Term&)>& visit) const;

  std::string text;  // As a rule file spells it.
  Fact literal = {};
  std::string name = {};
  bool is_attribute = false;
  const Builtin* function = nullptr;
  std::vector<Computed> arguments = {};
  int precedence = 0;  // Of its outermost sign; higher ones bind less tightly.
  std::string error = {};  // The first misuse within it.
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_TERM_H_
