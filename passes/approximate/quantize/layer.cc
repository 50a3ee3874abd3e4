#include "passes/approximate/quantize/layer.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/dense_view.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/approximate/node_model.h"
#include "passes/cleanup/layout/order.h"
#include "passes/common/builtins.h"
#include "passes/common/integer_builtins.h"

namespace graphir::approximate {
namespace {

using Kind = Layer::Kind;

// A table that is a smaller share of all weights, such as one of positions,
// would add more error than it saves bytes.
constexpr double kLeastTableShare = 0.01;

std::optional<Layer> LayerOn(Node& node, Kind kind, const Value* stored,
                             int64_t channel_axis) {
  const std::optional<Tensor> data =
      stored ? ViewConstant(*stored) : std::nullopt;
  if (!data || !IsFloat(data->element_type()) || data->num_elements() == 0 ||
      data->rank() < 2 || channel_axis >= std::ssize(data->dims()))
    return std::nullopt;
  return Layer{kind, &node, stored, *data,
               OrderMoving(std::ssize(data->dims()), channel_axis, 0)};
}

std::optional<DenseView> ViewFusedProduct(const Node& node) {
  const auto flag = [&](std::string_view name) {
    return node.attributes().GetOr<int64_t>(name, 0);
  };
  const auto alpha = node.attributes().GetOr<float>("alpha", 1);
  if (!Applies(node, ort::kFusedMatMul) || !node.input(1) || !alpha ||
      node.input(1)->type().rank() != 2 || flag("transA") != 0 ||
      flag("transBatchA") != 0 || flag("transBatchB") != 0)
    return std::nullopt;
  return DenseView{node.input(0), node.input(1), flag("transB") != 0, nullptr,
                   *alpha};
}

std::optional<Layer> AsDense(Node& node, DenseView view) {
  // That is how a head shares its weights with an embedding table.
  const Node* source = view.weights->producer();
  if (const auto transpose = source ? ViewTranspose(*source) : std::nullopt;
      transpose && transpose->permutation == Ints{1, 0}) {
    view.weights = transpose->input;
    view.transposed = !view.transposed;
  }
  std::optional<Layer> layer =
      LayerOn(node, Kind::kDense, view.weights, view.transposed ? 0 : 1);
  if (layer)
    std::tie(layer->scale, layer->bias_scale) =
        std::pair(view.scale, view.bias_scale);
  return layer;
}

std::optional<Layer> AsConvolution(Node& node) {
  std::optional<Layer> layer =
      LayerOn(node, Kind::kConvolution, node.input(1), 0);
  if (!layer) return std::nullopt;
  const int64_t rank = std::ssize(layer->order);
  layer->order = OrderMoving(rank, 1, rank - 1);
  if (node.attributes().GetOr<int64_t>("group", 1) == layer->num_channels() &&
      layer->num_channels() > 1 && layer->weights.dims()[1] == 1)
    layer->kind = Kind::kDepthwise;
  return layer;
}

std::optional<Layer> AsBuiltinLayer(Node& node,
                                    const builtins::Kernel& kernel) {
  if (kernel.kind != builtins::Kernel::Kind::kLayer ||
      node.attributes().Find("weights_format"))
    return std::nullopt;
  const Kind kind = kernel.name == "FULLY_CONNECTED" ? Kind::kDense
                    : kernel.name == "CONV_2D"       ? Kind::kConvolution
                                                     : Kind::kDepthwise;
  return LayerOn(node, kind, node.input(1), kernel.channel_axis);
}

std::optional<Layer> AsTable(Node& node) {
  const auto is_zero = [&](std::string_view name) {
    return node.attributes().GetOr<int64_t>(name, 0) == 0;
  };
  if (!is_zero("axis") || !is_zero("batch_dims") || !node.input(1) ||
      ViewConstant(*node.input(1)) || node.input(0)->type().rank() != 2)
    return std::nullopt;
  return LayerOn(node, Kind::kTable, node.input(0), 0);
}

std::optional<Layer> ViewLayer(Node& node) {
  if (Applies(node, ops::kGather) || Applies(node, builtins::Named("GATHER")))
    return AsTable(node);
  if (builtins::IsBuiltin(node)) {
    const builtins::Kernel* kernel = builtins::KernelOf(&node);
    return kernel ? AsBuiltinLayer(node, *kernel) : std::nullopt;
  }
  if (const auto view = ViewDense(node)) return AsDense(node, *view);
  if (const auto view = ViewFusedProduct(node)) return AsDense(node, *view);
  if (Applies(node, ops::kConv) || Applies(node, ort::kFusedConv))
    return AsConvolution(node);
  if (Applies(node, ops::kConvTranspose))
    return LayerOn(node, Kind::kTransposedConvolution, node.input(1), 1);
  return std::nullopt;
}

void NoteWhyWeightsStay(const Node& node, PassContext& context) {
  const Value* weights = node.input(1);
  if (!HasTrait(node, Trait::kAppliesWeights) || !weights ||
      !IsFloat(ElementOf(weights)))
    return;
  const auto note = [&](std::string_view reason) {
    context.NoteRefusal(node.op().name(), reason, node);
  };
  if (ViewConstant(*weights) || ViewConstant(*node.input(0))) {
    note("has no form with integer weights");
  } else if (weights->kind() == Value::Kind::kInput && weights->initializer()) {
    note("needs weights that are no input: " +
         std::string(advice::kFreezeDefaults));
  } else if (weights->kind() == Value::Kind::kInput &&
             weights->graph().function()) {
    note("needs weights of its own: run inline-functions first");
  }
}

}  // namespace

std::string Layer::subject() const {
  return kind == Kind::kDense   ? "dense layer"
         : kind == Kind::kTable ? "table"
                                : "convolution";
}

Matrix Layer::ReadWeights() const {
  Matrix matrix{num_channels(), channel_size(),
                FloatsOf(layout::Transposed(weights, order))};
  if (scale == 1) return matrix;
  for (float& number : matrix.numbers) number *= static_cast<float>(scale);
  return matrix;
}

std::vector<LayerGroup> FindLayers(PassContext& context) {
  std::vector<LayerGroup> groups;
  std::map<std::tuple<uint32_t, Kind, Ints, double>, size_t> places;
  double all_bytes = 0;
  ForEachNode(context.module(), [&](Node& node) {
    if (!node.input(0) || !node.output(0) || node.output(0)->is_dead() ||
        !NodeModel::CanHold(node) || IsInQdqGroup(node) ||
        !builtins::IsAllPlain(node))
      return;
    const std::optional<Layer> layer = ViewLayer(node);
    if (!layer) return NoteWhyWeightsStay(node, context);
    const auto [place, is_new] = places.try_emplace(
        {layer->stored->id(), layer->kind, layer->order, layer->scale},
        groups.size());
    if (is_new) {
      groups.emplace_back();
      all_bytes += layer->bytes();
    }
    groups[place->second].push_back(*layer);
  });
  std::erase_if(groups, [&](const LayerGroup& group) {
    const Layer& layer = group.front();
    if (layer.kind == Kind::kTable &&
        layer.bytes() < kLeastTableShare * all_bytes)
      return true;
    if (std::ranges::any_of(layer.stored->uses(),
                            [](const Use& use) { return !use.user(); })) {
      context.NoteRefusal(layer.subject(), "has weights that are an output too",
                          *layer.node);
      return true;
    }
    if (AreModerate(FloatsOf(layer.weights))) return false;
    context.NoteRefusal(layer.subject(),
                        "has weights that are huge or not finite", *layer.node);
    return true;
  });
  return groups;
}

std::vector<Node*> NodesOf(const LayerGroup& group) {
  std::vector<Node*> nodes;
  for (const Layer& layer : group) nodes.push_back(layer.node);
  return nodes;
}

}  // namespace graphir::approximate
