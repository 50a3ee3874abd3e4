#include "bench/mutants/mutations.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/graph.h"
#include "graphir/ops/views.h"
#include "graphir/text/printer.h"

namespace graphir::mutants {
namespace {

// Operators and option values, each with those that it may be mistaken for.
constexpr std::string_view kFamilies[] = {
    "Add Sub Mul Div Max Min",
    "Relu Abs Neg Sigmoid Tanh Erf Gelu Swish HardSwish",
    "Exp Log Sqrt Reciprocal",
    "Floor Ceil Round",
    "Sin Cos",
    "Less LessOrEqual Greater GreaterOrEqual Equal",
    "And Or Xor",
    "IsNaN IsInf",
    "ReduceSum ReduceMean ReduceMax ReduceMin",
    "ArgMax ArgMin",
    "Softmax LogSoftmax",
    "Squeeze Unsqueeze",
    "Reshape Expand",
    "MaxPool AveragePool",
    "Conv ConvTranspose",
    "LayerNormalization RMSNormalization",
    "BiasGelu FastGelu",
    "SkipLayerNormalization SkipSimplifiedLayerNormalization",
    "ADD SUB MUL DIV MAXIMUM MINIMUM",
    "RELU RELU6 ABS NEG LOGISTIC TANH GELU HARD_SWISH EXP LOG SQRT RSQRT",
    "LESS LESS_EQUAL GREATER GREATER_EQUAL EQUAL NOT_EQUAL",
    "SUM MEAN REDUCE_MAX REDUCE_MIN",
    "MAX_POOL_2D AVERAGE_POOL_2D",
    "none tanh",
    "forward reverse",
    "constant reflect edge",
    "SAME VALID",
    "half_pixel align_corners asymmetric",
};

std::optional<std::string> Relative(std::string_view word,
                                    check::Random& random) {
  for (const std::string_view family : kFamilies) {
    std::vector<std::string> others = absl::StrSplit(family, ' ');
    if (std::erase(others, word) > 0)
      return others[random.Below(others.size())];
  }
  return std::nullopt;
}

// By far more than it can have been rounded.
double OffBySome(double number, ElementType element) {
  return number == 0 ? 0.125 : number * (BitWidth(element) == 16 ? 1.1 : 1.01);
}

Tensor WithOneElementOff(const Tensor& data, int64_t index) {
  const ElementType element = data.element_type();
  if (IsFloat(element)) {
    std::vector<double> numbers(data.num_elements());
    for (int64_t i = 0; i < data.num_elements(); ++i)
      numbers[i] = data.DoubleAt(i);
    // One weight of many has to be further off to be a mistake worth the name.
    numbers[index] = data.num_elements() == 1
                         ? OffBySome(numbers[index], element)
                         : numbers[index] + 1;
    return Tensor::FromDoubles(element, data.dims(), numbers);
  }
  std::vector<int64_t> numbers = data.ToInts();
  numbers[index] += numbers[index] > 0 ? -1 : 1;
  return Tensor::FromInts(element, data.dims(), numbers);
}

std::optional<Attribute> Changed(const Attribute& value,
                                 check::Random& random) {
  if (const auto* number = value.get_if<int64_t>())
    return *number > 0 ? *number - 1 : *number + 1;
  if (const auto* real = value.get_if<float>())
    return OffBySome(*real, ElementType::kF16);
  if (const auto* text = value.get_if<std::string>())
    return Relative(*text, random);
  const auto* list = value.get_if<std::vector<int64_t>>();
  if (!list || list->empty()) return std::nullopt;
  std::vector<int64_t> numbers = *list;
  std::swap(numbers.back(), numbers[random.Below(numbers.size())]);
  if (numbers == *list) ++numbers.back();
  return numbers;
}

}  // namespace

std::vector<Mutation> MutationsOf(Node& node,
                                  const std::vector<Value*>& in_reach,
                                  check::Random& random) {
  std::vector<Mutation> all;
  const auto add = [&](const char* kind, std::function<void()> apply,
                       const auto&... words) {
    all.push_back({kind, absl::StrCat(node.op().name(), ": ", words...),
                   std::move(apply)});
  };
  if (const auto name = Relative(node.op().name(), random)) {
    add(
        "operator",
        [&node, op = Op(node.op().domain(), *name)] { node.set_op(op); },
        "becomes ", *name);
  }
  for (const NamedAttribute& attribute : node.attributes()) {
    const std::string& name = attribute.name;
    if (!node.regions().empty()) break;
    add(
        "attribute", [&node, name] { node.attributes().Erase(name); }, name,
        " = ", Describe(attribute.value), " is left out");
    if (const auto changed = Changed(attribute.value, random)) {
      add(
          "attribute",
          [&node, name, to = *changed] { node.attributes().Set(name, to); },
          name, " = ", Describe(attribute.value), " becomes ",
          Describe(*changed));
    }
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    Value* input = node.input(i);
    if (!input) continue;
    if (const std::optional<Tensor> data = ViewConstant(*input);
        data && data->is_numeric() && data->num_elements() > 0) {
      const int64_t index = random.Below(data->num_elements());
      const Tensor off = WithOneElementOff(*data, index);
      add(
          "constant",
          [&node, i, off] { node.SetInput(i, &node.graph().AddConstant(off)); },
          "element ", index, " of input ", i, ", ", data->type().ToString(),
          ", goes from ", data->DoubleAt(index), " to ", off.DoubleAt(index));
    }
    std::vector<Value*> others;
    std::ranges::copy_if(
        in_reach, std::back_inserter(others), [&](Value* other) {
          return other != input &&
                 other->type().rank() == input->type().rank() &&
                 other->type().element_type() == input->type().element_type();
        });
    if (!others.empty()) {
      Value* other = others[random.Below(others.size())];
      add(
          "operand", [&node, i, other] { node.SetInput(i, other); }, "input ",
          i, ", ", Describe(*input), ", becomes ", Describe(*other));
    }
    if (Value* next = node.input(i + 1); next && next != input) {
      add(
          "operand",
          [&node, i, input, next] {
            node.SetInput(i, next);
            node.SetInput(i + 1, input);
          },
          "inputs ", i, " and ", i + 1, " are swapped");
    }
    if (i >= 2) {
      add(
          "operand", [&node, i] { node.SetInput(i, nullptr); }, "input ", i,
          " is left out");
    }
  }
  return all;
}

}  // namespace graphir::mutants
