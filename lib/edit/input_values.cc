// Turns a model's inputs into constants.

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>

#include "graphir/eval/compare.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/edit/ports.h"
#include "lib/edit/steps.h"
#include "lib/ir/limits.h"
#include "lib/ir/signatures.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"
#include "lib/text/literal_printer.h"

namespace graphir::edit {
namespace {

// Floats may round, but not overflow.
bool KeepsElement(const Tensor& given, const Tensor& converted, int64_t index) {
  const double before = given.DoubleAt(index);
  const double after = converted.DoubleAt(index);
  if (IsFloat(converted.element_type()))
    return std::isinf(before) == std::isinf(after);
  // From here on, a float may be the rounding of another integer.
  constexpr double kInexact = 0x1p53;
  return before == after &&
         (!IsFloat(given.element_type()) || std::abs(before) < kInexact);
}

absl::StatusOr<Tensor> Converted(const Tensor& given, ElementType element) {
  if (element == given.element_type() || element == ElementType::kUnknown)
    return given;
  if (!given.strings().empty())
    return Invalid("cannot hold ", Quote(given.strings().front()));
  if (!given.is_numeric() || !(IsFloat(element) || IsInteger(element) ||
                               element == ElementType::kBool))
    return Invalid("cannot hold ", given.type().ToString());
  Tensor converted =
      IsFloat(given.element_type()) || IsFloat(element)
          ? Tensor::FromDoubles(element, given.dims(), given.ToDoubles())
          : Tensor::FromInts(element, given.dims(), given.ToInts());
  for (int64_t i = 0; i < given.num_elements(); ++i) {
    if (!KeepsElement(given, converted, i))
      return Invalid("cannot hold ", ElementText(given, i));
  }
  return converted;
}

absl::StatusOr<Tensor> Filled(const Tensor& scalar, std::vector<int64_t> dims,
                              const Limits& limits) {
  GRAPHIR_ASSIGN_OR_RETURN(const int64_t size,
                           CountBytes(scalar.element_type(), dims));
  if (size > limits.run_bytes)
    return OverLimit("is too large to fill", limits, &Limits::run_bytes);
  std::string bytes;
  bytes.reserve(size);
  while (std::ssize(bytes) < size) bytes += scalar.bytes();
  return Tensor::FromBytes(scalar.element_type(), std::move(dims),
                           Buffer(std::move(bytes)));
}

absl::StatusOr<Tensor> DataFor(const Value& input, const Tensor& given) {
  const Type& type = input.declared_type();
  if (type.is_known() && !type.is_tensor()) return Invalid("is no tensor");
  GRAPHIR_ASSIGN_OR_RETURN(Tensor data, Converted(given, type.element_type()));
  if (AreCompatible(type, data.type())) return data;
  if (data.rank() == 0 && !type.is_static()) {
    return Invalid("has no fixed shape to fill: give all its elements, or ",
                   advice::kFixInputShapes);
  }
  if (type.is_static() && data.rank() <= 1) {
    std::vector<int64_t> dims;
    for (const Dim dim : type.dims()) dims.push_back(dim.size());
    if (CountElements(dims).value_or(-1) == data.num_elements()) {
      return data.element_type() == ElementType::kString
                 ? Tensor::FromStrings(dims, data.strings())
                 : data.Reshaped(dims);
    }
    if (data.rank() == 0 && data.is_numeric())
      return Filled(data, dims, input.graph().module().limits());
  }
  return Invalid("cannot hold ", data.type().ToString());
}

std::string StateKeyOf(const Value& input) {
  return absl::StrCat(kStatePrefix, input.name());
}

// Turns the inputs for which `freezes` holds into constants with their
// defaults.
absl::Status Freeze(Graph& graph, absl::FunctionRef<bool(Value&)> freezes) {
  std::vector<Value*> frozen;
  for (Value* input : graph.inputs()) {
    if (!freezes(*input)) continue;
    frozen.push_back(input);
    if (input->is_dead()) continue;
    Value& constant = input->initializer()
                          ? graph.AddConstant(*input->initializer())
                          : graph.AddConstant(*input->sparse_initializer());
    constant.set_name(input->name());
    constant.set_notes(input->notes());
    input->ReplaceAllUsesWith(constant);
  }
  GRAPHIR_RETURN_IF_ERROR(EditSignatures(graph, [&](Signature& signature) {
    for (const Value* input : std::views::reverse(frozen))
      signature.inputs.Erase(input->index());
  }));
  graph.EraseInputs(frozen);
  return absl::OkStatus();
}

}  // namespace

absl::Status FixInputValues(Module& module,
                            const std::map<std::string, Tensor>& values) {
  if (values.empty()) return absl::OkStatus();
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Port> ports,
                           FindInputs(module, KeysOf(values)));
  HashSet<const Value*> fixed;
  Notes notes = module.notes();
  auto port = ports.begin();
  for (const auto& [name, value] : values) {
    Value& input = port++->input();
    if (input.is_pinned()) {
      return Invalid("input ", Quote(name),
                     " must stay: it is a variable, or annotations name it");
    }
    const absl::StatusOr<Tensor> data = DataFor(input, value);
    if (!data.ok()) {
      return {data.status().code(),
              absl::StrCat("input ", Quote(name), " is ",
                           input.declared_type().ToString(), ", which ",
                           data.status().message())};
    }
    input.set_initializer(*data);
    fixed.insert(&input);
    std::erase_if(notes.metadata, [&](const auto& entry) {
      return entry.first == StateKeyOf(input);
    });
  }
  module.set_notes(std::move(notes));
  for (const auto& graph : module.entry_graphs()) {
    GRAPHIR_RETURN_IF_ERROR(
        Freeze(*graph, [&](Value& input) { return fixed.erase(&input) > 0; }));
  }
  return absl::OkStatus();
}

absl::Status FreezeDefaults(Module& module) {
  for (const auto& graph : module.entry_graphs())
    GRAPHIR_RETURN_IF_ERROR(Freeze(*graph, CanFreezeDefault));
  return absl::OkStatus();
}

}  // namespace graphir::edit

namespace graphir {

bool CanFreezeDefault(const Value& value) {
  const Graph& graph = value.graph();
  if (value.kind() != Value::Kind::kInput || value.is_pinned() ||
      graph.parent() || graph.function() ||
      (!value.initializer() && !value.sparse_initializer()))
    return false;
  return std::ranges::count(graph.module().notes().metadata,
                            edit::StateKeyOf(value),
                            &Notes::Entries::value_type::first) == 0;
}

}  // namespace graphir
