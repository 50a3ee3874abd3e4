// Circle nodes, read as the standard operators that they equal.

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "lib/ops/circle_layout.h"
#include "lib/ops/circle_ops.h"
#include "lib/support/hash_tables.h"

namespace graphir::circle {
namespace {

struct Twin {
  std::string_view circle;
  std::string_view standard;
  size_t num_inputs;  // 0 for any number.
  // Options that are translated, or that make no difference to plain tensors.
  // Any other, such as a fused activation, makes it another operator.
  std::string_view option = {};
  std::string_view other_option = {};
};

constexpr Twin kBuiltinTwins[] = {
    {"ABS", "Abs", 1},
    {"ADD", "Add", 2, "pot_scale_int16"},
    {"CAST", "Cast", 1, "in_data_type", "out_data_type"},
    {"CEIL", "Ceil", 1},
    {"CONCATENATION", "Concat", 0, "axis"},
    {"COS", "Cos", 1},
    {"DIV", "Div", 2},
    {"ELU", "Elu", 1},
    {"EQUAL", "Equal", 2},
    {"EXP", "Exp", 1},
    {"FLOOR", "Floor", 1},
    {"GELU", "Gelu", 1, "approximate"},
    {"GREATER", "Greater", 2},
    {"GREATER_EQUAL", "GreaterOrEqual", 2},
    {"HARD_SWISH", "HardSwish", 1},
    {"LESS", "Less", 2},
    {"LESS_EQUAL", "LessOrEqual", 2},
    {"LOG", "Log", 1},
    {"LOGICAL_AND", "And", 2},
    {"LOGICAL_NOT", "Not", 1},
    {"LOGICAL_OR", "Or", 2},
    {"LOGISTIC", "Sigmoid", 1},
    {"MAXIMUM", "Max", 2},
    {"MINIMUM", "Min", 2},
    {"MUL", "Mul", 2},
    {"NEG", "Neg", 1},
    {"POW", "Pow", 2},
    {"RELU", "Relu", 1},
    {"ROUND", "Round", 1},
    {"SELECT_V2", "Where", 3},
    {"SIGN", "Sign", 1},
    {"SIN", "Sin", 1},
    {"SQRT", "Sqrt", 1},
    {"SUB", "Sub", 2, "pot_scale_int16"},
    {"TANH", "Tanh", 1},
};
// TensorFlow puts the element type into the options.
constexpr Twin kCustomTwins[] = {{"Erf", "Erf", 1, "custom_options"},
                                 {"FlexErf", "Erf", 1, "custom_options"}};

const std::pair<Op, const Twin*>* FindTwin(Op op) {
  using Table = HashMap<Op, std::pair<Op, const Twin*>>;
  static const absl::NoDestructor<Table> kTable([] {
    Table table;
    for (const Twin& twin : kBuiltinTwins) {
      table.try_emplace(Op(kDomain, twin.circle), Op(twin.standard), &twin);
    }
    for (const Twin& twin : kCustomTwins) {
      table.try_emplace(Op(kCustomDomain, twin.circle), Op(twin.standard),
                        &twin);
    }
    return table;
  }());
  const auto it = kTable->find(op);
  return it == kTable->end() ? nullptr : &it->second;
}

bool AreEncodedLike(const Value& whole, std::span<Value* const> parts) {
  return std::ranges::all_of(parts, [&](const Value* part) {
    return part && HaveSameEncoding(whole, *part);
  });
}

bool IsWellFormed(const Node& node, size_t num_inputs) {
  return node.outputs().size() == 1 && node.output(0) &&
         (num_inputs == 0 || node.inputs().size() == num_inputs) &&
         AreEncodedLike(*node.output(0), node.inputs()) &&
         (node.op() == kConcatenation || IsPlain(*node.output(0))) &&
         Applies(node, node.op());
}

std::optional<std::vector<int64_t>> ConstantInts(const Value* value,
                                                 int64_t count) {
  const std::optional<Tensor> data =
      value ? ViewConstant(*value) : std::nullopt;
  if (!data || data->num_elements() != count ||
      !IsSignedInteger(data->element_type())) {
    return std::nullopt;
  }
  return data->ToInts();
}

// Puts what the others leave of `whole` in the place of a -1. False if the
// sizes cannot be right; they become unknown if `whole` is.
bool ResolveSizes(std::optional<std::vector<int64_t>>& sizes, Dim whole) {
  if (!sizes) return true;
  int64_t* rest = nullptr;
  int64_t total = 0;
  for (int64_t& size : *sizes) {
    if (size == -1 && !rest) {
      rest = &size;
    } else if (size < 0 || __builtin_add_overflow(total, size, &total)) {
      return false;
    }
  }
  if (!whole.is_static()) {
    if (rest) sizes.reset();
    return true;
  }
  if (rest) *rest = whole.size() - total;
  return rest ? *rest >= 0 : total == whole.size();
}

}  // namespace

std::optional<Meaning> MeaningOf(const Node& node) {
  const auto* found = FindTwin(node.op());
  if (!found) return std::nullopt;
  const auto& [op, twin] = *found;
  if (!IsWellFormed(node, twin->num_inputs) ||
      !HasOnly(node, {twin->option, twin->other_option})) {
    return std::nullopt;
  }
  if (op == ops::kCast) {
    return Meaning{op,
                   {{"to", node.output(0)->declared_type().element_type()}}};
  }
  if (op != ops::kConcat && op != ops::kGelu) return Meaning{op};
  const auto number = node.attributes().GetOr<int64_t>(twin->option, 0);
  if (!number) return std::nullopt;
  if (op == ops::kConcat) return Meaning{op, {{"axis", *number}}};
  return *number == 0 ? Meaning{op} : Meaning{op, {{"approximate", "tanh"}}};
}

bool IsSquare(const Node& node) {
  static const Op kSquare(kDomain, "SQUARE");
  return node.op() == kSquare && IsWellFormed(node, 1) &&
         node.attributes().empty();
}

std::optional<SplitView> ViewSplit(const Node& node) {
  const bool even = Applies(node, kSplit);
  if (!even && !Applies(node, kSplitV)) return std::nullopt;
  const int64_t count = std::ssize(node.outputs());
  Value* input = node.input(even ? 1 : 0);
  Value* sizes = even ? nullptr : node.input(1);
  const auto axis = ConstantInts(node.input(even ? 0 : 2), 1);
  if (!input || (!even && !sizes) || !axis || count == 0 ||
      node.inputs().size() != (even ? 2 : 3) ||
      node.attributes().GetOr<int64_t>("num_splits", 0) != count ||
      !HasOnly(node, {"num_splits"}) ||
      !AreEncodedLike(*input, node.outputs())) {
    return std::nullopt;
  }
  SplitView view{input, axis->front(), ConstantInts(sizes, count), sizes};
  const std::optional<size_t> index = NormalizeAxis(view.axis, input->type());
  const Dim whole = index ? input->type().dims()[*index] : Dim();
  if (even && whole.is_static())
    view.sizes.emplace(count, whole.size() / count);
  if (!ResolveSizes(view.sizes, whole)) return std::nullopt;
  return view;
}

}  // namespace graphir::circle
