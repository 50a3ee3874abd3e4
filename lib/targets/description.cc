#include "lib/targets/description.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/pass/refuse.h"
#include "graphir/support/status.h"
#include "lib/ops/builtin_ops.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"
#include "lib/targets/circle/ops/ops.h"
#include "nlohmann/json.hpp"

namespace graphir {
namespace {

using Json = nlohmann::json;
using Path = std::vector<std::string>;
using Names = std::vector<std::string>;

constexpr int64_t kFileVersion = 1;
constexpr int kMostDepth = 8;
constexpr size_t kMostBytes = 16 << 20;

// A JSON text, and where each of its keys stands.
class Document {
 public:
  explicit Document(std::string_view text) : text_(text) {
    Require(text.size() <= kMostBytes, "1: a target file has at most 16 MiB");
    Require(!text.empty(), "1: it is empty");
    std::istringstream stream{std::string(text)};
    const auto note = [&](int depth, Json::parse_event_t event, Json& parsed) {
      Note(depth, event, parsed,
           stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
      return true;
    };
    try {
      root_ = Json::parse(stream, note, /*allow_exceptions=*/true,
                          /*ignore_comments=*/true);
    } catch (const Json::exception& error) {
      // The library's text starts with its own codes and positions.
      const std::string_view what = error.what();
      const size_t cause = what.find(" - ");
      Fail(stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in),
           absl::StrCat("it is not JSON in UTF-8: ",
                        what.substr(cause == what.npos ? 0 : cause + 3)));
    }
  }

  const Json& root() const { return root_; }

  // At the last key on `path`.
  [[noreturn]] void Fail(Path path, std::string_view cause) const {
    while (!path.empty() && !offsets_.contains(path)) path.pop_back();
    Fail(path.empty() ? 0 : offsets_.at(path), cause);
  }

 private:
  [[noreturn]] void Fail(size_t offset, std::string_view cause) const {
    // The character before the offset is the last that was read.
    const std::string_view before = text_.substr(0, offset - (offset > 0));
    Refuse(1 + std::ranges::count(before, '\n'), ": ", cause);
  }

  // An object in a list is told from the others by its number there.
  void Note(int depth, Json::parse_event_t event, const Json& parsed,
            size_t offset) {
    using enum Json::parse_event_t;
    if (depth > kMostDepth) Fail(offset, "it is nested too deeply");
    if (event == array_start || event == object_start) {
      path_.resize(depth);
      if (!open_.empty() && open_.back() >= 0)
        path_.back() = absl::StrCat(open_.back()++);
      open_.push_back(event == array_start ? 0 : -1);
    } else if (event == array_end || event == object_end) {
      open_.pop_back();
    } else if (event == key) {
      path_.resize(depth);
      path_.back() = parsed.get<std::string>();
      if (!offsets_.emplace(path_, offset).second)
        Fail(offset, Quote(path_.back()) + " is given twice");
    }
  }

  const std::string_view text_;
  Json root_;
  std::map<Path, size_t> offsets_;
  Path path_;
  // For each open list, how many items it has had; -1 for an object.
  std::vector<int> open_;
};

// A value of a Document. Each reader refuses another kind of value.
class Field {
 public:
  Field(const Document& document, const Json& json, Path path, std::string name)
      : document_(document),
        json_(json),
        path_(std::move(path)),
        name_(std::move(name)) {}

  const Json& json() const { return json_; }
  const std::string& name() const { return name_; }

  [[noreturn]] void Fail(std::string_view cause) const {
    document_.Fail(path_, cause);
  }
  void Expect(bool holds, std::string_view kind) const {
    if (!holds) Fail(absl::StrCat(Quote(name_), " must be ", kind));
  }
  [[noreturn]] void FailAsUnknown(std::string_view kind, std::string_view word,
                                  const Names& known) const {
    Fail(UnknownName(kind, word, known).message());
  }

  std::string String() const {
    Expect(json_.is_string() && !json_.get<std::string>().empty(),
           "a name in quotes");
    return json_.get<std::string>();
  }

  int64_t Count() const {
    Expect(json_.is_number_unsigned() && json_ <= INT32_MAX,
           "a whole number, from 0");
    return json_.get<int64_t>();
  }

  std::vector<Field> Members() const {
    Expect(json_.is_object(), "an object, such as {}");
    std::vector<Field> members;
    for (const auto& [key, value] : json_.items())
      members.push_back(Child(value, key, key));
    return members;
  }

  std::vector<Field> Items() const {
    Expect(json_.is_array() && !json_.empty(), "a list that is not empty");
    std::vector<Field> items;
    for (const Json& item : json_)
      items.push_back(Child(item, absl::StrCat(items.size()), name_));
    return items;
  }

 private:
  Field Child(const Json& json, std::string step, std::string name) const {
    Path path = path_;
    path.push_back(std::move(step));
    return {document_, json, std::move(path), std::move(name)};
  }

  const Document& document_;
  const Json& json_;
  Path path_;
  std::string name_;
};

std::vector<ElementType> ReadTypes(const Field& list) {
  std::vector<ElementType> types;
  for (const Field& item : list.Items()) {
    const std::optional<ElementType> type = ElementTypeFromName(item.String());
    if (!type || type == ElementType::kUnknown) {
      item.Fail(absl::StrCat("unknown type ", Quote(item.String()),
                             "; types are written as f32, f16, bf16, i8, u8, "
                             "i32, i64 or bool"));
    }
    types.push_back(*type);
  }
  return types;
}

std::vector<size_t> ReadPositions(const Field& list) {
  std::vector<size_t> positions;
  for (const Field& item : list.Items()) positions.push_back(item.Count());
  return positions;
}

Attribute ReadAttribute(const Field& field) {
  const Json& json = field.json();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  field.Expect(
      json.is_array() &&
          std::ranges::all_of(
              json, [](const Json& n) { return n.is_number_integer(); }),
      "a list of strings, numbers or lists of integers");
  return json.get<Ints>();
}

OpForm ReadForm(const Field& entry) {
  constexpr std::pair<const char*, int64_t OpForm::*> kCounts[] = {
      {"min_opset", &OpForm::min_opset},
      {"max_opset", &OpForm::max_opset},
      {"min_rank", &OpForm::min_rank},
      {"max_rank", &OpForm::max_rank},
      {"max_inputs", &OpForm::max_inputs},
      {"max_outputs", &OpForm::max_outputs}};
  OpForm form;
  for (const Field& field : entry.Members()) {
    const std::string& key = field.name();
    const auto* count = std::ranges::find_if(
        kCounts, [&](const auto& each) { return key == each.first; });
    if (count != std::end(kCounts)) {
      form.*count->second = field.Count();
    } else if (key == "types") {
      form.types = ReadTypes(field);
    } else if (key == "result_types") {
      form.result_types = ReadTypes(field);
    } else if (key == "constant_inputs") {
      form.constant_inputs = ReadPositions(field);
    } else if (key == "variable_inputs") {
      form.variable_inputs = ReadPositions(field);
    } else if (key == "attributes") {
      for (const Field& attribute : field.Members()) {
        for (const Field& value : attribute.Items())
          form.attributes[attribute.name()].push_back(ReadAttribute(value));
      }
    } else {
      Names known = {"types", "result_types", "constant_inputs",
                     "variable_inputs", "attributes"};
      for (const auto& [name, member] : kCounts) known.emplace_back(name);
      field.FailAsUnknown("key", key, known);
    }
  }
  if (form.min_opset > form.max_opset || form.min_rank > form.max_rank)
    entry.Fail(Quote(entry.name()) + " has a minimum above its maximum");
  return form;
}

// A name without a domain is one of the format's own, and so must be known.
Op ReadOperator(const Field& entry, std::string_view format) {
  const std::string& name = entry.name();
  const size_t dot = name.rfind('.');
  const std::string_view own = format == "onnx" ? "" : circle::kDomain;
  const Op op = dot == name.npos
                    ? Op(own, name)
                    : Op(name.substr(0, dot), name.substr(dot + 1));
  if ((op.domain() != own && !op.name().empty()) ||
      OpRegistry::Builtin().Find(op))
    return op;
  OpTable table = StandardOps();
  circle::AddOps(table);
  Names known;
  for (const auto& [each, info] : table) {
    if (each.domain() == own) known.push_back(each.name());
  }
  std::ranges::sort(known);
  entry.FailAsUnknown("operator", name, known);
}

Legality ReadOperators(const Field& operators, std::string_view format) {
  Legality legal;
  for (const Field& entry : operators.Members()) {
    const Op op = ReadOperator(entry, format);
    for (const Field& form :
         entry.json().is_array() ? entry.Items() : std::vector{entry})
      legal.Allow(op, ReadForm(form));
  }
  if (legal.empty()) operators.Fail("it lists no operator");
  return legal;
}

int64_t ReadOpset(const Field& field, int64_t oldest) {
  const int64_t opset = field.Count();
  field.Expect(opset >= oldest && opset <= kNewestOpset,
               absl::StrCat("from ", oldest, " to ", kNewestOpset));
  return opset;
}

TargetDescription ReadTarget(const Field& file) {
  const std::vector<Field> fields = file.Members();
  const auto find = [&](std::string_view key) {
    const auto found = std::ranges::find(fields, key, &Field::name);
    return found == fields.end() ? nullptr : &*found;
  };
  const auto required = [&](std::string_view key) -> const Field& {
    if (!find(key)) file.Fail(Quote(key) + " is missing");
    return *find(key);
  };
  // A later version may have other keys.
  if (const Field* version = find("version");
      version && version->Count() != kFileVersion) {
    version->Fail(absl::StrCat("it has version ", version->Count(),
                               ", and this graphir reads ", kFileVersion));
  }
  const Names keys = {"version",   "name",  "format",   "opset",
                      "max_opset", "rules", "operators"};
  for (const Field& field : fields) {
    if (std::ranges::count(keys, field.name()) == 0)
      field.FailAsUnknown("key", field.name(), keys);
  }
  required("version");
  TargetDescription target{required("name").String(),
                           required("format").String()};
  if (const Names formats = {"onnx", "circle", "tflite"};
      std::ranges::count(formats, target.format) == 0)
    required("format").FailAsUnknown("format", target.format, formats);
  if (const Field* opset = find("opset"))
    target.opsets.opset = ReadOpset(*opset, 1);
  if (const Field* opset = find("max_opset")) {
    target.opsets.max_opset =
        ReadOpset(*opset, std::max(kOldestLoweredOpset, target.opsets.opset));
  }
  if (const Field* rules = find("rules")) target.rule_file = rules->String();
  target.legal = ReadOperators(required("operators"), target.format);
  return target;
}

}  // namespace

absl::StatusOr<TargetDescription> ReadDescription(std::string_view text) {
  TargetDescription target;
  GRAPHIR_RETURN_IF_ERROR(Attempt([&] {
    const Document document(text);
    target = ReadTarget({document, document.root(), {}, "the file"});
  }));
  return target;
}

Legality BuiltinTable(std::string_view text) {
  absl::StatusOr<TargetDescription> target = ReadDescription(text);
  GRAPHIR_CHECK(target.ok());
  return std::move(target->legal);
}

}  // namespace graphir
