#include "lib/ops/qdq_form.h"

#include <algorithm>
#include <string>

#include "graphir/ops/quantization.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"

namespace graphir {
namespace {

// These keep each question O(1). Real groups are far smaller.
constexpr int kMostCarriers = 16;
constexpr int kMostUsesFollowed = 64;
// In any domain: ONNX Runtime has its own of these.
constexpr std::string_view kQuantize = "QuantizeLinear";
constexpr std::string_view kDequantize = "DequantizeLinear";

// Weights are stored as integers, or as floats that the model quantises.
bool DequantizesWeights(const Node& dequantize) {
  const Value* stored = dequantize.input(0);
  if (stored && stored->producer() && IsQuantize(*stored->producer()))
    stored = stored->producer()->input(0);
  return stored && ViewConstant(*stored);
}

// A runtime folds a clamp into the range of the QuantizeLinear after it.
bool IsClamp(const Node& node) {
  return node.op() == ops::kRelu || node.op() == ops::kClip;
}

// These operators also have integer kernels that give floats, so they need no
// QuantizeLinear after them.
bool IsQuantizedProduct(const Node& node) {
  const Op op = node.op();
  if (op != ops::kConv && op != ops::kConvTranspose && op != ops::kGemm &&
      op != ops::kMatMul)
    return false;
  const Node* weights = FindDequantize(node.input(1));
  return weights &&
         (FindDequantize(node.input(0)) || DequantizesWeights(*weights));
}

// A runtime quantises float constants itself.
bool ReadsOnlyDequantized(const Node& node) {
  // Data comes first or, in Where, second. Most wide nodes end here, in O(1).
  return (FindDequantize(node.input(0)) || FindDequantize(node.input(1))) &&
         std::ranges::all_of(node.inputs(), [](const Value* input) {
           return !input || !IsFloat(input->type().element_type()) ||
                  FindDequantize(input) || ViewConstant(*input);
         });
}

}  // namespace

bool IsQuantize(const Node& node) { return node.op().name() == kQuantize; }

bool IsDequantize(const Node& node) { return node.op().name() == kDequantize; }

bool HasQdqOperators(const Module& module) {
  return std::ranges::any_of(module.operators(), [](Op op) {
    return op.name() == kQuantize || op.name() == kDequantize;
  });
}

std::optional<Quantization> ViewQuantization(const Value& integers) {
  if (const Dialect* dialect = Dialect::Of(integers))
    return dialect->QuantizationOf(integers);
  const Node* node = integers.producer();
  return node && IsQuantize(*node) ? ViewQuantization(*node) : std::nullopt;
}

std::optional<Quantization> ViewQuantization(const Node& node) {
  if ((!IsQuantize(node) && !IsDequantize(node)) || !node.input(1))
    return std::nullopt;
  const std::optional<Tensor> scales = ViewConstant(*node.input(1));
  const auto zeros =
      node.input(2) ? ViewConstant(*node.input(2)) : std::nullopt;
  const auto axis = node.attributes().GetOr<int64_t>("axis", 1);
  const auto block = node.attributes().GetOr<int64_t>("block_size", 0);
  if (!scales || !scales->is_numeric() || !axis || !block ||
      (node.input(2) && (!zeros || !IsInteger(zeros->element_type()))))
    return std::nullopt;
  const int64_t count = scales->num_elements();
  Quantization view{.scales = scales->ToDoubles(),
                    .zero_points = zeros ? zeros->ToInts() : Ints(count),
                    .axis = count > 1 ? *axis : 0};
  if (*block != 0) view.details = {{"block_size", std::to_string(*block)}};
  return view;
}

bool IsInQdqGroup(const Node& node) {
  const QdqForm form;
  return IsQuantize(node) || IsDequantize(node) || form.IsKernel(node) ||
         form.EndsKernel(node) ||
         (CarriesQuantization(node) && FindDequantize(node.input(0)));
}

bool IsCopy(const Node& node) {
  if (node.op() == ops::kIdentity || node.op() == ops::kDropout) return true;
  const auto cast = node.op() == ops::kCast ? ViewCast(node) : std::nullopt;
  return cast && cast->to == cast->input->type().element_type();
}

bool CarriesQuantization(const Node& node) {
  static const Op kMaxPool("MaxPool");
  const Op op = node.op();
  return IsCopy(node) || op == kMaxPool || op == ops::kReshape ||
         op == ops::kSlice || op == ops::kSqueeze || op == ops::kTranspose ||
         op == ops::kUnsqueeze;
}

const Node* FindDequantize(const Value* value) {
  for (int i = 0; value && value->producer() && i <= kMostCarriers; ++i) {
    const Node* node = value->producer();
    if (IsDequantize(*node)) return node;
    if (!CarriesQuantization(*node)) break;
    value = node->input(0);
  }
  return nullptr;
}

QdqForm::QdqForm(std::span<const uint32_t> removed,
                 std::span<const std::pair<Value*, Value*>> replacements)
    : removed_(removed.begin(), removed.end()) {
  for (const auto& [old, with] : replacements)
    replaced_by_[with].push_back(old);
}

bool QdqForm::IsKernel(const Node& node) const {
  return !CarriesQuantization(node) && !IsQuantize(node) &&
         (IsQuantizedProduct(node) ||
          (ReadsOnlyDequantized(node) && IsQuantizedAfter(node)));
}

bool QdqForm::IsQuantizedAfter(const Node& node) const {
  return std::ranges::any_of(node.outputs(), [&](const Value* output) {
    return output && Reaches(*output, IsQuantize);
  });
}

bool QdqForm::EndsKernel(const Node& node) const {
  const Node* step = &node;
  for (int i = 0; step && i <= kMostCarriers; ++i) {
    if (IsKernel(*step)) return IsQuantizedAfter(node);
    if (!step->input(0) || !(CarriesQuantization(*step) || IsClamp(*step)))
      break;
    step = step->input(0)->producer();
  }
  return false;
}

bool QdqForm::FeedsGroup(const Value& value) const {
  return Reaches(value, [&](const Node& user) {
    return IsQuantize(user) || IsKernel(user);
  });
}

bool QdqForm::Reaches(const Value& value,
                      absl::FunctionRef<bool(const Node&)> is_goal) const {
  std::vector<const Value*> pending = {&value};
  int uses = 0;
  while (!pending.empty()) {
    const Value* next = pending.back();
    pending.pop_back();
    // It also has the uses of what it replaces.
    std::vector<const Value*> names = {next};
    if (const auto it = replaced_by_.find(next); it != replaced_by_.end())
      names.insert(names.end(), it->second.begin(), it->second.end());
    for (const Value* name : names) {
      for (const Use& use : name->uses()) {
        if (++uses > kMostUsesFollowed) return false;
        const Node* user = use.user();
        if (!user || removed_.contains(user->id())) continue;
        if (is_goal(*user)) return true;
        if (use.index() == 0 && user->output(0) &&
            (CarriesQuantization(*user) || IsClamp(*user)))
          pending.push_back(user->output(0));
      }
    }
  }
  return false;
}

}  // namespace graphir
