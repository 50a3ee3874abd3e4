#include "graphir/pass/registry.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "lib/support/errors.h"
#include "lib/support/overloaded.h"

namespace graphir {
namespace {

struct Item {
  std::string_view name;
  std::string_view options;               // What stood between the braces.
  std::optional<std::string_view> inner;  // And between parentheses.
};

constexpr std::string_view kReservedNames[] = {"default", "none", "repeat"};

// The position of the ')' for the '(' that opens `text`.
absl::StatusOr<size_t> FindClosing(std::string_view text) {
  constexpr int kDeepest = 4;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{') at = std::min(text.find('}', at), text.size() - 1);
    if (text[at] == '(' && ++depth > kDeepest)
      return Invalid("a pass list nests at most ", kDeepest, " deep");
    if (text[at] == ')' && --depth == 0) return at;
  }
  return Invalid("a '(' in the pass list has no closing ')'");
}

absl::StatusOr<std::vector<Item>> SplitList(std::string_view list) {
  std::vector<Item> items;
  while (true) {
    const size_t end = std::min(list.find_first_of(",{("), list.size());
    Item& item = items.emplace_back(
        Item{absl::StripAsciiWhitespace(list.substr(0, end))});
    list.remove_prefix(end);
    if (item.name.empty()) {
      return Invalid(
          "a name is missing in the pass list; for no passes, write 'none'");
    }
    if (list.starts_with('{')) {
      const size_t close = list.find('}');
      if (close == std::string_view::npos) {
        return Invalid("the options of '", item.name, "' have no closing '}'");
      }
      item.options = list.substr(1, close - 1);
      list = absl::StripLeadingAsciiWhitespace(list.substr(close + 1));
    } else if (list.starts_with('(')) {
      GRAPHIR_ASSIGN_OR_RETURN(const size_t close, FindClosing(list));
      item.inner = list.substr(1, close - 1);
      list = absl::StripLeadingAsciiWhitespace(list.substr(close + 1));
    }
    if (list.empty()) return items;
    if (!list.starts_with(',')) {
      return Invalid("expected ',' after the ",
                     item.inner ? "passes" : "options", " of '", item.name,
                     "'");
    }
    list.remove_prefix(1);
  }
}

// Overwrites `value`, keeping its type. Returns what was expected if it cannot.
const char* ParseValue(std::string_view text, OptionValue& value) {
  return std::visit(
      Overloaded{[&](bool& flag) {
                   flag = true;
                   return text.empty() || absl::SimpleAtob(text, &flag)
                              ? nullptr
                              : "true or false";
                 },
                 [&](int64_t& number) {
                   return absl::SimpleAtoi(text, &number) ? nullptr
                                                          : "an integer";
                 },
                 [&](double& number) {
                   return absl::SimpleAtod(text, &number) ? nullptr
                                                          : "a number";
                 },
                 [&](std::string& string) -> const char* {
                   string = text;
                   return nullptr;
                 }},
      value);
}

template <typename Infos>
std::vector<std::string> NamesOf(const Infos& infos) {
  std::vector<std::string> names;
  names.reserve(infos.size());
  for (const auto& info : infos) names.push_back(info.name);
  return names;
}

}  // namespace

std::string ToString(const OptionValue& value) {
  return std::visit(
      Overloaded{
          [](bool flag) -> std::string { return flag ? "true" : "false"; },
          [](const auto& other) { return absl::StrCat(other); }},
      value);
}

absl::Status PassRegistry::Register(PassInfo info) try {
  const std::string& name = info.name;
  if (name.empty() || std::ranges::count(kReservedNames, name) > 0 ||
      name.find_first_of(",{}()=  \t\r\n") != std::string::npos) {
    return Invalid("'", name, "' cannot be the name of a pass");
  }
  const auto taken = std::ranges::find(passes_, name, &PassInfo::name);
  if (taken != passes_.end() && !taken->replaceable) {
    return absl::AlreadyExistsError(
        absl::StrCat("pass '", name, "' is registered already"));
  }
  if (!info.create) return Invalid("pass '", name, "' has no `create`");
  if (taken != passes_.end()) passes_.erase(taken);
  passes_.push_back(std::move(info));
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

absl::StatusOr<std::vector<Pass>> PassRegistry::Parse(
    std::string_view list, const Target& target) const try {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Item> items, SplitList(list));
  std::vector<Pass> passes;
  for (const auto& [name, options, inner] : items) {
    if (name == "repeat") {
      if (!inner)
        return Invalid("'repeat' needs passes, as in repeat(simplify,dce)");
      GRAPHIR_ASSIGN_OR_RETURN(std::vector<Pass> round, Parse(*inner, target));
      if (!round.empty()) passes.push_back(Pass::Repeat(std::move(round)));
    } else if (inner) {
      return Invalid("only 'repeat' takes parentheses; the options of '", name,
                     "' go in braces");
    } else if (name != "default" && name != "none") {
      GRAPHIR_ASSIGN_OR_RETURN(Pass pass, Create(name, options));
      passes.push_back(std::move(pass));
    } else if (!options.empty()) {
      return Invalid("'", name, "' takes no options");
    } else if (name == "default") {
      GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Pass> defaults,
                               Parse(target.default_passes, Target()));
      for (const Pass& pass : defaults) {
        if (pass.approximates()) {
          return Invalid(pass.name(), " approximates, so it cannot be among ",
                         "the default passes of target ", target.name);
        }
        passes.push_back(pass);
      }
    }
  }
  return passes;
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Pass> PassRegistry::Create(std::string_view name,
                                          std::string_view options) const {
  const auto info = std::ranges::find(passes_, name, &PassInfo::name);
  if (info == passes_.end()) {
    std::vector<std::string> names = NamesOf(passes_);
    names.insert(names.end(), std::begin(kReservedNames),
                 std::end(kReservedNames));
    return UnknownName("pass", name, names);
  }
  PassOptions values;
  for (const OptionInfo& option : info->options) {
    values.values_[option.name] = option.default_value;
  }
  for (const std::string_view setting :
       absl::StrSplit(options, ',', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(setting, absl::MaxSplits('=', 1));
    const std::string_view key = absl::StripAsciiWhitespace(parts.first);
    const std::string_view text = absl::StripAsciiWhitespace(parts.second);
    const auto value = values.values_.find(key);
    if (value == values.values_.end()) {
      return Within(UnknownName("option", key, NamesOf(info->options)), name);
    }
    if (const char* expected = ParseValue(text, value->second)) {
      return Invalid(name, ": ", key, " must be ", expected, ", not '", text,
                     "'");
    }
  }
  absl::StatusOr<Pass> pass = info->create(values);
  GRAPHIR_RETURN_IF_ERROR(Within(pass.status(), name));
  return pass;
}

}  // namespace graphir
