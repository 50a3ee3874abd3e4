#include "lib/check/input_space.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/check/roles.h"
#include "lib/eval/entry.h"
#include "lib/ops/declared_types.h"
#include "lib/ops/dims.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::check {
namespace {

// A larger constant is a layer's weights, and not a bound or a threshold.
constexpr int64_t kMostElementsOfNotedConstant = 16;
constexpr size_t kMostNotedConstants = 48;
// No size past this can be tried. Larger bounds mostly mean "to the end".
constexpr int64_t kLargestSizeBound = int64_t{1} << 17;

HashMap<std::string, const Value*> InputsByKey(const Entry& entry) {
  HashMap<std::string, const Value*> by_key;
  for (const Value* input : entry.graph->inputs())
    by_key.try_emplace(entry.inputs[input->index()], input);
  return by_key;
}

InputShapes ByInputName(const InputShapes& shapes, const Entry& entry) {
  const auto by_key = InputsByKey(entry);
  InputShapes renamed;
  for (const auto& [key, sizes] : shapes) {
    const auto found = by_key.find(key);
    renamed[found == by_key.end() ? key : found->second->name()] = sizes;
  }
  return renamed;
}

}  // namespace

absl::Status InputSpec::CheckCanBeMadeUp() const {
  const bool holds_tensors =
      type.is_tensor() || type.kind() == Type::Kind::kSequence;
  if (!holds_tensors || !tensor_type().is_tensor() ||
      tensor_type().element_type() == ElementType::kUnknown)
    return Invalid("data of type ", type.ToString(), " cannot be made up");
  if (!tensor_type().rank())
    return Invalid("its rank is not known, so its shape must be given");
  return absl::OkStatus();
}

absl::StatusOr<InputSpace> InputSpace::OfModel(const Module& module,
                                               const std::string& signature,
                                               const InputShapes& shapes) {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry entry, FindEntry(module, signature));
  GRAPHIR_ASSIGN_OR_RETURN(
      const std::vector<Type> types,
      InputTypesWith(*entry.graph, ByInputName(shapes, entry)));
  InputSpace space;
  for (const Value* input : entry.graph->inputs()) {
    if (input->initializer() || input->sparse_initializer()) continue;
    const Type type = RefineType(types[input->index()], input->type());
    InputSpec spec{entry.inputs[input->index()],
                   WithAnonymousSymbols(type, *input)};
    GRAPHIR_RETURN_IF_ERROR(
        Within(spec.CheckCanBeMadeUp(), "input ", Quote(spec.key)));
    spec.is_padding_mask = !spec.type.dims().empty() &&
                           absl::StrContainsIgnoreCase(input->name(), "mask");
    const std::optional<size_t> length = LengthOfShapeTensor(spec.type);
    if (length && IsTakenAsSizes(*input)) spec.elements.emplace(*length);
    space.AddInput(std::move(spec));
  }
  GRAPHIR_RETURN_IF_ERROR(space.Study(module, signature));
  return space;
}

void InputSpace::AddSymbol(const Symbol& symbol) {
  if (symbol_indices_.try_emplace(symbol.dim, symbols_.size()).second)
    symbols_.push_back(symbol);
}

void InputSpace::AddInput(InputSpec input) {
  for (const Dim dim : input.tensor_type().dims()) {
    for (const Dim symbol : SymbolsIn({{dim}})) AddSymbol({symbol});
  }
  for (Dim& element : input.elements ? *input.elements : std::span<Dim>()) {
    const bool is_free = !element.is_known();
    if (is_free)
      element = Dim::Symbol(absl::StrCat("element ", symbols_.size()));
    for (const Dim symbol : SymbolsIn({{element}}))
      AddSymbol({.dim = symbol, .is_element = is_free});
  }
  inputs_.push_back(std::move(input));
}

absl::Status InputSpace::Study(const Module& module,
                               const std::string& signature) {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry entry, FindEntry(module, signature));
  const auto by_key = InputsByKey(entry);
  const HashMap<const Value*, Dim> lengths = FindIndexedLengths(module);
  const HashSet<const Value*> masks = FindScoreMasks(module);
  const HashSet<const Value*> tested = FindValuesTestedForNaN(module);
  for (InputSpec& input : inputs_) {
    const auto found = by_key.find(input.key);
    if (found == by_key.end()) continue;
    const Value* value = found->second;
    if (const auto length = lengths.find(value);
        length != lengths.end() && !input.indexed_length) {
      input.indexed_length = length->second;
      input.must_be_index = !has_studied_source_;
    }
    input.is_score_mask |= masks.contains(value);
    input.is_tested_for_nan |= tested.contains(value);
    input.is_filter |= input.type.dims().size() > 1 && IsFilter(*value);
    input.is_quantized |=
        BitWidth(value->type().element_type()) <= 16 &&
        (ViewQuantization(*value) ||
         (value->has_one_use() && value->uses().begin()->user() &&
          IsDequantize(*value->uses().begin()->user())));
  }
  ForEachNode(module, [&](const Node& node) { StudyNumbers(node); });
  has_studied_source_ = true;
  return absl::OkStatus();
}

void InputSpace::StudyNumbers(const Node& node) {
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const std::optional<Tensor> data =
        node.input(index) ? ViewConstant(*node.input(index)) : std::nullopt;
    if (!data || !data->is_numeric() || TakesShape(node, index) ||
        data->num_elements() > kMostElementsOfNotedConstant)
      continue;
    for (int64_t i = 0; i < data->num_elements(); ++i) {
      NoteConstant(data->DoubleAt(i));
      if (IsInteger(data->element_type())) NoteSizeBound(data->IntAt(i));
    }
  }
  // In a smaller image, the edge of a window would meet only padding.
  if ((node.op() == ops::kConv || node.op() == ops::kConvTranspose) &&
      node.input(1)) {
    const std::span<const Dim> dims = node.input(1)->type().dims();
    for (size_t axis = 2; axis < dims.size(); ++axis) {
      if (dims[axis].is_static()) NoteSizeBound(dims[axis].size());
    }
  }
  NoteCast(node);
  for (const NamedAttribute& attribute : node.attributes()) {
    const Attribute& value = attribute.value;
    if (const auto* real = value.get_if<float>()) {
      NoteConstant(*real);
    } else if (const auto* number = value.get_if<int64_t>()) {
      NoteSizeBound(*number);
    } else if (const auto* numbers = value.get_if<Ints>()) {
      for (const int64_t each : *numbers) NoteSizeBound(each);
    }
  }
}

// An integer, be it an input, a size or a count, may outgrow what it is cast
// to.
void InputSpace::NoteCast(const Node& node) {
  const std::optional<CastView> cast = ViewCast(node);
  if (!cast || !IsInteger(cast->input->type().element_type()) ||
      !(IsFloat(cast->to) || IsInteger(cast->to)))
    return;
  const double count = IsFloat(cast->to) ? 2 / Epsilon(cast->to)
                                         : std::ldexp(1, BitWidth(cast->to));
  if (count >= std::ldexp(1, BitWidth(cast->input->type().element_type())))
    return;
  NoteConstant(count);
  if (IsSignedInteger(cast->to)) NoteConstant(count / 2);
  // Half of some random bools are true.
  if (count <= kLargestSizeBound / 2.0)
    NoteSizeBound(2 * static_cast<int64_t>(count));
}

void InputSpace::NoteConstant(double number) {
  const double magnitude = std::abs(number);
  if (std::isfinite(magnitude) && constants_.size() < kMostNotedConstants &&
      std::ranges::count(constants_, magnitude) == 0)
    constants_.push_back(magnitude);
}

void InputSpace::NoteSizeBound(int64_t number) {
  if (number >= -kLargestSizeBound && number <= kLargestSizeBound)
    size_bounds_.insert(std::abs(number));
}

std::optional<size_t> InputSpace::IndexOf(Dim symbol) const {
  const auto found = symbol_indices_.find(symbol);
  if (found == symbol_indices_.end()) return std::nullopt;
  return found->second;
}

std::optional<int64_t> InputSpace::ValueOf(Dim dim, const Sizes& sizes) const {
  const Dim value = dim.Substitute([&](Dim symbol) {
    const std::optional<size_t> index = IndexOf(symbol);
    return index ? sizes[*index] : Dim();
  });
  if (!value.has_size()) return std::nullopt;
  return value.size();
}

std::optional<Ints> InputSpace::DimsOf(const InputSpec& input,
                                       const Sizes& sizes) const {
  Ints dims;
  for (const Dim dim : input.tensor_type().dims()) {
    dims.push_back(ValueOf(dim, sizes).value_or(-1));
    if (dims.back() < 0) return std::nullopt;
  }
  return dims;
}

double InputSpace::CountElements(const Sizes& sizes) const {
  double total = 0;
  for (const InputSpec& input : inputs_) {
    const std::optional<Ints> dims = DimsOf(input, sizes);
    const auto has_value = [&](Dim dim) {
      return ValueOf(dim, sizes).has_value();
    };
    if (!dims ||
        (input.elements && !std::ranges::all_of(*input.elements, has_value)))
      return HUGE_VAL;
    double count = 1;
    for (const int64_t size : *dims) count *= static_cast<double>(size);
    total += count;
  }
  return total;
}

}  // namespace graphir::check
