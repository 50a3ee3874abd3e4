#include "lib/check/divergence.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "lib/eval/difference.h"

namespace graphir::check {
namespace {

constexpr size_t kMostHeldBytes = size_t{1} << 30;
constexpr double kEpsilonsOfRounding = 16;

}  // namespace

std::optional<Divergence> FirstDivergence(Runner& source, Runner& result,
                                          const NamedData& inputs,
                                          double tolerance) {
  NamedData namesakes;
  size_t held_bytes = 0;
  const auto keep = [&](const Value& value, const Datum& datum) {
    if (value.name().empty() || held_bytes > kMostHeldBytes) return;
    namesakes[value.name()] = datum;
    if (datum.tensor()) held_bytes += datum.tensor()->bytes().size();
  };
  source.Run(inputs, HUGE_VAL, keep).IgnoreError();

  // In 16 bits a mistake can be as small as rounding. Failing a clear
  // divergence, the first slight one is named.
  std::optional<Divergence> clear;
  std::optional<Divergence> slight;
  double epsilon = 0;
  const auto compare = [&](const Value& value, const Datum& datum) {
    if (IsFloat(value.type().element_type()))
      epsilon = std::max(epsilon, Epsilon(value.type().element_type()));
    const auto namesake = namesakes.find(value.name());
    if (clear || namesake == namesakes.end()) return;
    const auto beyond = [&](double most) -> std::optional<Divergence> {
      const std::string how = Differ(namesake->second, datum, most).mismatch;
      if (how.empty()) return std::nullopt;
      return Divergence{
          value.name(),
          absl::StrCat(Describe(value), ", from ",
                       value.producer()->op().ToString(), ": ", how)};
    };
    clear = beyond(std::max(tolerance, kEpsilonsOfRounding * epsilon));
    if (!slight) slight = beyond(tolerance);
  };
  result.Run(inputs, HUGE_VAL, compare).IgnoreError();
  return clear ? clear : slight;
}

}  // namespace graphir::check
