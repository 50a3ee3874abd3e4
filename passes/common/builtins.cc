#include "passes/common/builtins.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "graphir/ops/layout_views.h"
#include "graphir/pass/rewrite.h"

namespace graphir::builtins {
namespace {

int LeastVersionOf(const NodeSpec& layer) {
  if (layer.op.name() != "TRANSPOSE_CONV") return 1;
  if (layer.attributes.Find(kActivation)) return 4;
  return layer.inputs.size() > 3 ? 3 : 1;
}

struct LayerKind {
  std::string_view name;
  std::optional<size_t> bias = std::nullopt;
  bool has_channels_last_in_weights = false;
};

constexpr LayerKind kLayers[] = {{"ADD"},
                                 {"AVERAGE_POOL_2D"},
                                 {"CONV_2D", 2},
                                 {"CONV_3D", 2, true},
                                 {"DEPTHWISE_CONV_2D", 2, true},
                                 {"DIV"},
                                 {"FULLY_CONNECTED", 2},
                                 {"MAX_POOL_2D"},
                                 {"MUL"},
                                 {"SUB"},
                                 {"TRANSPOSE_CONV", 3}};

const LayerKind* KindOfLayer(const Node& node) {
  const LayerKind* kind =
      std::ranges::find(kLayers, node.op().name(), &LayerKind::name);
  const bool fits = kind != std::end(kLayers) && IsBuiltin(node) &&
                    node.outputs().size() == 1 && node.output(0) &&
                    ElementOf(node.output(0)) == ElementType::kF32 &&
                    IsAllPlain(node) &&
                    !node.attributes().Find("weights_format");
  return fits ? kind : nullptr;
}

const Node* SoleSource(const Value& value) {
  return value.has_one_use() && !value.is_pinned() ? value.producer() : nullptr;
}

}  // namespace

bool IsAllPlain(const Node& node) {
  const auto is_plain = [](const Value* value) {
    return !value || IsPlain(*value);
  };
  return std::ranges::all_of(node.inputs(), is_plain) &&
         std::ranges::all_of(node.outputs(), is_plain);
}

std::optional<Ints> ShapeOperandFor(const Type& type) {
  Ints sizes;
  for (const Dim dim : type.dims())
    sizes.push_back(dim.is_static() ? dim.size() : -1);
  if (!type.rank() || std::ranges::count(sizes, -1) > 1 ||
      std::ranges::count(sizes, 0) > 0)
    return std::nullopt;
  return sizes;
}

Value* Layer::Emit(Emitter& emit, NodeSpec spec) const {
  const int version = LeastVersionOf(spec);
  Value* result = Reissue(emit, *node, std::move(spec), version);
  if (!reshape) return result;
  NodeSpec after = SpecOf(*reshape);
  after.inputs[0] = result;
  return Reissue(emit, *reshape, std::move(after));
}

std::optional<Layer> LayerBefore(const Value& value) {
  const Node* node = SoleSource(value);
  const Node* reshape = node && IsReshape(*node) ? node : nullptr;
  if (reshape) node = SoleSource(*reshape->input(0));
  const LayerKind* kind = node ? KindOfLayer(*node) : nullptr;
  if (!kind || node->attributes().Find(kActivation)) return std::nullopt;
  return Layer{node, kind->bias, kind->has_channels_last_in_weights, reshape};
}

bool CanActivate(const Node& node) { return KindOfLayer(node) != nullptr; }

std::vector<Op> PaddingLayers() {
  return {Named("CONV_2D"), Named("DEPTHWISE_CONV_2D"), Named("MAX_POOL_2D")};
}

// Runtimes disagree on whether to apply the schema's other two.
bool IsFusedActivation(std::string_view name) {
  return name == "RELU" || name == "RELU6" || name == "RELU_N1_TO_1";
}

std::optional<ArithmeticView> ViewActivatedArithmetic(const Node& node) {
  const auto* activation = node.attributes().Get<std::string>(kActivation);
  if (!IsBuiltin(node) || !activation || !IsFusedActivation(*activation) ||
      node.inputs().size() != 2 || !node.input(0) || !node.input(1) ||
      !IsAllPlain(node))
    return std::nullopt;
  for (const circle::Twin& twin : circle::Twins()) {
    if (twin.builtin == node.op().name() && IsElementwise(node))
      return ArithmeticView{Op(twin.standard), node.input(0), node.input(1)};
  }
  return std::nullopt;
}

Value* Reissue(Emitter& emit, const Node& node, NodeSpec spec,
               int least_version) {
  emit.rewrite().Cover(node);
  Value* result = emit.Emit(std::move(spec)).front();
  if (!IsBuiltin(node)) return result;
  Notes notes = node.notes();
  int version = 1;
  if (const std::string* stated = notes.FindFormatField(circle::kVersionKey))
    RequireWellFormed(absl::SimpleAtoi(*stated, &version));
  std::erase_if(notes.format_fields, [&](const auto& field) {
    // A node that has no table of options may need one now.
    return field.first != circle::kVersionKey
               ? node.attributes().empty() &&
                     !result->producer()->attributes().empty()
               : version < least_version;
  });
  if (version < least_version)
    notes.format_fields.emplace_back(circle::kVersionKey,
                                     std::to_string(least_version));
  result->producer()->set_notes(std::move(notes));
  return result;
}

}  // namespace graphir::builtins
