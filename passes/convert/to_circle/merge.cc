// Joins the builtins that lowering one node at a time left apart.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

constexpr std::string_view kActivation = "fused_activation_function";
constexpr size_t kNoBias = 0;

// A builtin that can apply an activation.
struct FusingBuiltin {
  std::string_view name;
  size_t bias_index = kNoBias;
  std::string_view version_with_activation = {};
};

constexpr FusingBuiltin kFusingBuiltins[] = {{"ADD"},
                                             {"AVERAGE_POOL_2D"},
                                             {"CONV_2D", 2},
                                             {"CONV_3D", 2},
                                             {"DIV"},
                                             {"DEPTHWISE_CONV_2D", 2},
                                             {"MAX_POOL_2D"},
                                             {"FULLY_CONNECTED", 2},
                                             {"MUL"},
                                             {"SUB"},
                                             {"TRANSPOSE_CONV", 3, "4"}};

Value* Reshape(Rewrite& rewrite, Value* x, const Type& type) {
  if (x->type() == type) return x;
  Ints sizes;
  for (const Dim dim : type.dims())
    sizes.push_back(dim.is_static() ? dim.size() : -1);
  return rewrite.Emit(ops::kReshape,
                      {x, rewrite.Constant(Tensor::Int64s(sizes))},
                      {{"allowzero", 1}});
}

Pass::Result MergeReshapes(Node& node, PassContext& context) {
  Value* source = node.input(0);
  const Node* earlier = source->producer();
  const bool follows = earlier && IsReshape(*earlier);
  if (!follows && source->type() != node.output(0)->type()) return false;
  Rewrite rewrite(context, node, "reshapes");
  if (follows) {
    rewrite.Cover(*earlier);
    source = earlier->input(0);
  }
  return rewrite.ReplaceSite(Reshape(rewrite, source, node.output(0)->type()));
}

Pass::Result MergeTransposes(Node& node, const TransposeView& second,
                             PassContext& context) {
  const Node* earlier = second.input->producer();
  const auto first = earlier ? ViewTranspose(*earlier) : std::nullopt;
  if (!first) return false;
  const Ints order = Permuted(first->permutation, second.permutation);
  Rewrite rewrite(context, node, "transposes");
  rewrite.Cover(*earlier);
  return rewrite.ReplaceSite(
      rewrite.Emit(ops::kTranspose, {first->input}, {{"perm", order}}));
}

// The builtin that computes a value with one use, perhaps through a reshape.
struct Source {
  const Node* node;
  const FusingBuiltin* builtin;
  const Node* reshape;  // May be null.
};

std::optional<Source> FindFusingSource(const Value& value) {
  const auto sole_producer = [](const Value& of) {
    return of.has_one_use() ? of.producer() : nullptr;
  };
  const Node* node = sole_producer(value);
  const Node* reshape = node && IsReshape(*node) ? node : nullptr;
  if (reshape) node = sole_producer(*reshape->input(0));
  if (!node || node->attributes().Find(kActivation) ||
      value.type().element_type() != ElementType::kF32)
    return std::nullopt;
  const FusingBuiltin* builtin = std::ranges::find(
      kFusingBuiltins, node->op().name(), &FusingBuiltin::name);
  if (builtin == std::end(kFusingBuiltins)) return std::nullopt;
  return Source{node, builtin, reshape};
}

// Replaces the source's node and the site by one node, `spec`, and commits.
Pass::Result Absorb(Rewrite& rewrite, const Source& source, NodeSpec spec,
                    std::string_view version = {}) {
  rewrite.Cover(*source.node);
  if (source.reshape) rewrite.Cover(*source.reshape);
  Value* result = rewrite.Emit(std::move(spec)).front();
  if (Node* node = result->producer()) {
    Notes notes = source.node->notes();
    if (!version.empty()) {
      notes.format_fields = {
          {std::string(circle::kVersionKey), std::string(version)}};
    }
    node->set_notes(std::move(notes));
    result->set_type(source.node->output(0)->type());
    result->set_declared_type(result->type());
  }
  Value* old = rewrite.site().output(0);
  rewrite.Replace(old, Reshape(rewrite, result, old->type()));
  return rewrite.Commit();
}

Pass::Result FoldActivation(Node& node, PassContext& context) {
  const std::optional<Source> source = FindFusingSource(*node.input(0));
  if (!source) return false;
  NodeSpec spec = SpecOf(*source->node);
  spec.attributes.Set(kActivation, node.op().name());
  Rewrite rewrite(context, node, "activation");
  return Absorb(rewrite, *source, std::move(spec),
                source->builtin->version_with_activation);
}

// Whether `addend` is a constant with one number for each of the `channels`
// that are the last axis of `type`.
bool IsBiasFor(const Value& addend, const Type& type, Dim channels) {
  const std::optional<Tensor> data = ViewConstant(addend);
  return data && data->rank() > 0 && data->rank() <= type.rank() &&
         type.dims().back() == channels && channels == data->dims().back() &&
         channels == data->num_elements();
}

Pass::Result FoldBias(Node& node, PassContext& context) {
  const size_t side = ViewConstant(*node.input(0)) ? 1 : 0;
  Value* addend = node.input(1 - side);
  const std::optional<Source> source = FindFusingSource(*node.input(side));
  if (!source || source->builtin->bias_index == kNoBias ||
      !node.attributes().empty())
    return false;
  const Dim channels = source->node->output(0)->type().dims().back();
  if (!IsBiasFor(*addend, node.input(side)->type(), channels)) return false;
  Rewrite rewrite(context, node, "bias");
  NodeSpec spec = SpecOf(*source->node);
  Value*& bias = spec.inputs[source->builtin->bias_index];
  addend =
      Reshape(rewrite, addend, Type::Tensor(ElementType::kF32, {channels}));
  bias = bias ? rewrite.Emit(ops::kAdd, {bias, addend}) : addend;
  return Absorb(rewrite, *source, std::move(spec));
}

Pass::Result Merge(Node& node, PassContext& context) {
  const std::string& name = node.op().name();
  if (IsReshape(node)) return MergeReshapes(node, context);
  if (const std::optional<TransposeView> view = ViewTranspose(node))
    return MergeTransposes(node, *view, context);
  if (name == "ADD") return FoldBias(node, context);
  if (name == "RELU" || name == "RELU6" || name == "RELU_N1_TO_1")
    return FoldActivation(node, context);
  return false;
}

}  // namespace

Pass MergeBuiltins() {
  return Pass::OnEachNode("merge-builtins", Merge).KeepingTypes();
}

}  // namespace graphir::to_circle
