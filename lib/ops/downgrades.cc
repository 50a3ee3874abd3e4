// Respells nodes for an earlier opset: the reverse of upgrades.cc.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/support/status.h"
#include "lib/ops/ir_version.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

// A node on its way down. Attributes that had their defaults are gone.
struct Respelling {
  const Node& node;
  std::vector<Value*> inputs;
  Attributes attributes;
  // The inputs that may no longer be omitted, and must be empty lists instead.
  std::vector<size_t> empty_lists = {};

  Value* input(size_t i) const {
    return i < inputs.size() ? inputs[i] : nullptr;
  }
  bool Is(std::string_view name, const Attribute& value) const {
    return attributes.Find(name) && *attributes.Find(name) == value;
  }
};

// Each step returns whether the earlier opset can say the same.

bool ListToAttribute(Respelling& r, std::string_view name) {
  const std::optional<Ints> list = r.input(1) ? ViewInts(*r.input(1)) : Ints();
  if (!list) return false;
  if (!list->empty()) r.attributes.Set(name, *list);
  r.inputs.resize(1);
  return true;
}

bool AxesToAttribute(Respelling& r) {
  const bool has_input = r.input(1) != nullptr;
  if (!ListToAttribute(r, "axes")) return false;
  if (r.attributes.Find("axes")) r.attributes.Erase("noop_with_empty_axes");
  // Squeeze with an empty list drops nothing, and without one all that it can.
  return r.attributes.Find("axes") || !has_input ||
         HasTrait(r.node, Trait::kReduces);
}

bool DropCountOfParts(Respelling& r) {
  r.attributes.Erase("num_outputs");
  const std::optional<SplitView> split = ViewSplit(r.node);
  return r.input(1) || (split && split->sizes &&
                        split->sizes->front() == split->sizes->back());
}

// A 0 will then copy the input's size, which must be known to be 0 as well.
bool DropAllowZero(Respelling& r) {
  if (!r.attributes.Find("allowzero")) return true;
  r.attributes.Erase("allowzero");
  const auto sizes = r.input(1) ? ViewDims(*r.input(1)) : std::nullopt;
  const std::span<const Dim> from = r.input(0)->type().dims();
  for (size_t i = 0; sizes && i < sizes->size(); ++i) {
    const Dim size = (*sizes)[i];
    const bool is_copy = i < from.size() && size.is_known() && size == from[i];
    if (!is_copy && size != -1 && !(size - 1).is_never_negative()) return false;
  }
  return sizes.has_value();
}

// Before opset 13, Softmax and its like treated all axes from `axis` on as one.
bool KeepToLastAxis(Respelling& r) {
  const int64_t axis = r.attributes.GetOr<int64_t>("axis", -1).value_or(0);
  r.attributes.Set("axis", axis);
  return axis == -1 || axis + 1 == std::ssize(r.input(0)->type().dims());
}

bool GiveEmptyLists(Respelling& r) {
  for (const size_t i : {1, 2}) {
    if (!r.input(i)) r.empty_lists.push_back(i);
  }
  return true;
}

bool DropAxisOfScales(Respelling& r) {
  r.attributes.Erase("axis");
  return r.input(1) && r.input(1)->type().rank() == 0;
}

bool DropUnitDilations(Respelling& r) {
  const Ints steps = r.attributes.GetOr("dilations", Ints()).value_or(Ints{0});
  r.attributes.Erase("dilations");
  return std::ranges::count(steps, 1) == std::ssize(steps);
}

// Before opset 22, ONNX's inference counted a last window that starts past the
// input, which runtimes do not.
bool NoWindowStartsPastInput(Respelling& r) {
  if (!r.attributes.Find("ceil_mode")) return true;
  const auto list = [&](std::string_view name, size_t length, int64_t usual) {
    Ints given = r.attributes.GetOr(name, Ints()).value_or(Ints());
    given.resize(length, usual);
    return given;
  };
  const Ints taps = r.attributes.GetOr("kernel_shape", Ints()).value_or(Ints());
  const size_t rank = taps.size();
  const Ints strides = list("strides", rank, 1);
  const Ints dilations = list("dilations", rank, 1);
  const Ints pads = list("pads", 2 * rank, 0);
  for (size_t i = 0; i < rank; ++i) {
    const Dim extent = (Dim(taps[i]) - 1) * dilations[i] + 1;
    if (!(extent - strides[i] - pads[rank + i]).is_never_negative())
      return false;
  }
  return true;
}

bool DropOldRoiMode(Respelling& r) {
  constexpr std::string_view kMode = "coordinate_transformation_mode";
  const bool is_old = r.Is(kMode, "output_half_pixel");
  r.attributes.Erase(kMode);
  return is_old;
}

bool DftAxisToAttribute(Respelling& r) {
  const auto axis = r.input(2) ? ViewInts(*r.input(2)) : Ints{-2};
  const auto index = axis && axis->size() == 1
                         ? NormalizeAxis(axis->front(), r.input(0)->type())
                         : std::nullopt;
  if (!index) return false;
  r.attributes.Set("axis", *index);
  r.inputs.resize(2);
  return true;
}

bool NameOldSampleMode(Respelling& r) {
  if (r.Is("mode", "cubic")) r.attributes.Set("mode", "bicubic");
  return r.input(0)->type().rank() == 4;
}

bool DropBlockOrder(Respelling& r) {
  if (r.Is("mode", "DCR")) r.attributes.Erase("mode");
  return true;
}

struct Downgrade {
  int64_t opset;         // Where the change came.
  std::string_view ops;  // Standard operators, separated by spaces.
  bool (*apply)(Respelling&);
};

// The latest first. A new attribute, input or type needs no entry, as the
// earlier schema rejects it.
constexpr Downgrade kDowngrades[] = {
    {28, "Mod",
     [](Respelling& r) {
       return r.Is("fmod", 1) || !IsFloat(r.input(0)->type().element_type());
     }},
    {28, "SpaceToDepth", DropBlockOrder},
    // A mask that is too short is padded since.
    {24, "Attention", [](Respelling& r) { return !r.input(3); }},
    {22, "AveragePool LpPool MaxPool", NoWindowStartsPastInput},
    {21, "GroupNormalization", [](Respelling&) { return false; }},
    {20, "DFT", DftAxisToAttribute},
    {20, "GridSample", NameOldSampleMode},
    {19, "AveragePool", DropUnitDilations},
    {19, "Pad", [](Respelling& r) { return !r.Is("mode", "wrap"); }},
    {19, "Resize",
     [](Respelling& r) {
       return !r.Is("coordinate_transformation_mode", "half_pixel_symmetric");
     }},
    {18, "LpPool", DropUnitDilations},
    {18,
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
     "ReduceMin ReduceProd ReduceSumSquare",
     AxesToAttribute},
    {18, "ScatterElements ScatterND",
     [](Respelling& r) {
       return !r.Is("reduction", "max") && !r.Is("reduction", "min");
     }},
    {18, "Split", DropCountOfParts},
    {16, "RoiAlign", DropOldRoiMode},
    {14, "Reshape", DropAllowZero},
    {13, "DequantizeLinear QuantizeLinear", DropAxisOfScales},
    {13, "Hardmax LogSoftmax Softmax", KeepToLastAxis},
    {13, "ReduceSum Squeeze Unsqueeze", AxesToAttribute},
    {13, "Resize", GiveEmptyLists},
    {13, "Split", [](Respelling& r) { return ListToAttribute(r, "split"); }},
    {12, "Dropout",
     [](Respelling& r) { return !r.input(1) && !r.node.output(1); }},
};

void Apply(const Respelling& respelling, Node& node) {
  node.attributes() = respelling.attributes;
  node.SetInputs(respelling.inputs);
  for (const size_t i : respelling.empty_lists) {
    node.SetInput(i, &node.graph().AddConstant(
                         Tensor::FromDoubles(ElementType::kF32, {0}, {})));
  }
}

// Asks the schemas, about a copy in a module of that opset.
bool IsValidAt(int64_t opset, Respelling respelling) {
  const Node& node = respelling.node;
  Module module;
  module.opsets().Set("", opset);
  module.set_op_registry(node.graph().module().op_registry());
  Graph& graph = module.main();
  for (Value*& input : respelling.inputs) {
    if (!input) continue;
    const Type type = input->type();
    const std::optional<Tensor> data = ViewKnown(*input);
    input = data ? &graph.AddConstant(*data) : &graph.AddInput("");
    input->set_type(type);
  }
  Node& copy = graph.AddNode({node.op(), {}, {}, node.outputs().size()});
  Apply(respelling, copy);
  return OpRegistry::Of(module).schemas()->Validate(copy).ok();
}

// Nothing for a node that stays as it is.
absl::StatusOr<std::optional<Respelling>> Respell(const Node& node,
                                                  int64_t opset) {
  if (!node.op().domain().empty()) return std::nullopt;
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  if (!schemas) return Invalid("needs ONNX's schemas");
  const std::string& name = node.op().name();
  const auto lacks = [&](std::string_view article) {
    return Invalid("needs ", article, name, ", which opset ", opset, " lacks");
  };
  const OpInfo* info = FindOpInfo(node);
  if (!info || info->since_version > opset) return lacks("");
  if (!node.regions().empty()) return std::nullopt;

  Respelling respelling{node, {node.inputs().begin(), node.inputs().end()}, {}};
  for (const NamedAttribute& attribute : node.attributes()) {
    if (schemas->DefaultAttribute(node, attribute.name) != attribute.value)
      respelling.attributes.Set(attribute.name, attribute.value);
  }
  for (const Downgrade& step : kDowngrades) {
    if (step.opset > opset && step.opset <= node.graph().opset() &&
        absl::c_linear_search(absl::StrSplit(step.ops, ' '), name) &&
        !(node.input(0) && step.apply(respelling)))
      return lacks("a form of ");
  }
  while (!respelling.inputs.empty() && !respelling.inputs.back())
    respelling.inputs.pop_back();
  if (!IsValidAt(opset, respelling)) return lacks("a form of ");
  return respelling;
}

}  // namespace

absl::Status CheckLowerable(const Node& node, int64_t opset) {
  return Respell(node, opset).status();
}

absl::Status RespellForOpset(Module& module, int64_t opset) try {
  if (module.opsets().Find("").value_or(0) <= opset) return absl::OkStatus();
  if (opset < kOldestLoweredOpset)
    return Invalid("the oldest that graphir writes is ", kOldestLoweredOpset);
  if (!module.functions().empty())
    return Invalid("the model's functions would be left behind");
  if (module.notes().FindFormatField("onnx.training_info"))
    return Invalid("the model's training graphs would be left behind");
  absl::Status status;
  std::vector<std::pair<Node*, Respelling>> changes;
  ForEachNode(module, [&](Node& node) {
    auto respelling = Respell(node, opset);
    status.Update(Within(respelling.status(), Describe(node)));
    if (std::optional<Respelling> change =
            std::move(respelling).value_or(std::nullopt))
      changes.emplace_back(&node, *std::move(change));
  });
  GRAPHIR_RETURN_IF_ERROR(status);
  for (const auto& [node, respelling] : changes) Apply(respelling, *node);
  module.opsets().Set("", opset);
  // A runtime of that time refuses a later IR version.
  module.attributes().Set("ir_version", IrVersionFor(opset));
  InferTypes(module);
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
