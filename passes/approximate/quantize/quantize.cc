#include "graphir/passes/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/passes/legalize.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "passes/approximate/quantize/dense_input.h"
#include "passes/approximate/quantize/forms.h"
#include "passes/approximate/quantize/static_plan.h"
#include "passes/approximate/quantize/unfuse.h"

namespace graphir {

namespace approximate {
namespace {

using Mode = QuantizeOptions::Mode;

// ONNX Runtime takes such an Add into an integer product, and loses its axes.
bool HasBiasOfHigherRank(const Layer& layer) {
  const Value& result = *layer.node->output(0);
  return std::ranges::any_of(result.uses(), [&](const Use& use) {
    const Node* user = use.user();
    const Value* bias = user && Applies(*user, ops::kAdd)
                            ? user->input(1 - use.index())
                            : nullptr;
    return bias && ViewConstant(*bias) &&
           bias->type().rank() >
               std::max<size_t>(result.type().rank().value_or(1), 1);
  });
}

class Quantizer {
 public:
  Quantizer(const QuantizeOptions& options, PassContext& context)
      : options_(options),
        context_(context),
        groups_(FindLayers(context)),
        calibration_(context, context.model_inputs()) {
    FindDenseInputs();
    if (options.mode == Mode::kStatic) plan_.emplace(groups_, context);
  }

  Pass::Result Run() {
    GRAPHIR_RETURN_IF_ERROR(Calibrate());
    std::vector<Site> sites;
    for (size_t i = 0; i < groups_.size(); ++i) {
      context_.ShowProgress(
          absl::StrCat("rounding weights ", i + 1, " of ", groups_.size()));
      const Layer& layer = groups_[i].front();
      Site site{NodesOf(groups_[i]), layer.subject(), layer.bytes()};
      const absl::Status status =
          Attempt([&] { AddForms(site, groups_[i], *input_of_[i]); });
      if (status.ok()) {
        sites.push_back(std::move(site));
      } else {
        context_.NoteRefusal(site.subject, status.message(), *layer.node);
      }
    }
    return Narrow(std::move(sites), {.at_outputs = options_.max_output_error},
                  calibration_, context_);
  }

 private:
  // Layers that read the same values share what is seen of them.
  void FindDenseInputs() {
    for (const LayerGroup& group : groups_) {
      std::vector<uint32_t> ids;
      for (const Layer& layer : group)
        ids.push_back(layer.node->input(0)->id());
      const Layer& first = group.front();
      const int64_t width =
          first.kind == Layer::Kind::kDense ? first.channel_size() : 0;
      const auto [input, is_new] =
          inputs_.try_emplace({width, ids}, width, calibration_.num_runs());
      input_of_.push_back(&input->second);
      if (width == 0) continue;
      input->second.AddReader(first);
      if (!is_new) continue;
      for (const Layer& layer : group) {
        watched_.push_back(layer.node);
        read_by_[layer.node] = &input->second;
      }
    }
  }

  absl::Status Calibrate() {
    if (calibration_.empty() || groups_.empty()) return absl::OkStatus();
    const auto watch = [&](const Node& node, const Data& operands,
                           const Data& results) {
      if (plan_) plan_->Observe(node, operands, results);
      const auto found = read_by_.find(&node);
      if (found != read_by_.end() && operands[0].tensor())
        found->second->seen().Add(*operands[0].tensor());
      return absl::OkStatus();
    };
    GRAPHIR_RETURN_IF_ERROR(calibration_.Observe(
        "calibrating", plan_ ? plan_->nodes() : watched_, watch));
    if (plan_) plan_->Settle();
    return absl::OkStatus();
  }

  void AddForms(Site& site, const LayerGroup& group, DenseInput& input) {
    const Layer& layer = group.front();
    const ElementType element = layer.weights.element_type();
    Require(element == ElementType::kF32 || element == ElementType::kF16,
            "needs float32 or float16");
    if (layer.kind == Layer::Kind::kTable) {
      site.forms = {IntegerTable(layer)};
    } else if (plan_) {
      return plan_->AddForm(site, group, input);
    } else if (layer.kind == Layer::Kind::kDense) {
      Require(options_.mode != Mode::kDynamic ||
                  std::ranges::none_of(group, HasBiasOfHigherRank),
              "needs a bias of no higher rank than its product");
      site.forms = DenseForms(layer, input);
    } else {
      Require(options_.mode == Mode::kWeights,
              "needs mode=static for int8 products, or mode=weights");
      site.forms = {ChannelWeights(layer)};
    }
    if (options_.mode == Mode::kDynamic && layer.kind == Layer::Kind::kDense)
      return;
    std::erase_if(site.forms,
                  [&](const Form& form) { return form.bytes >= site.bytes; });
    Require(!site.forms.empty(), "would be no smaller");
  }

  std::vector<Form> DenseForms(const Layer& layer, DenseInput& input) const {
    const auto with_bits = [&](int bits) {
      return BlockWeights(layer, input, bits, options_.block_size,
                          context_.target());
    };
    const bool is_dynamic = options_.mode == Mode::kDynamic;
    Require(!is_dynamic || layer.weights.element_type() == ElementType::kF32,
            "needs float32 for int8 products: use mode=weights");
    std::vector<Form> forms = {
        is_dynamic ? IntegerProducts(layer, input)
                   : with_bits(static_cast<int>(options_.bits))};
    if (std::isfinite(options_.max_output_error) &&
        (is_dynamic || options_.bits < 8))
      forms.push_back(with_bits(8));
    return forms;
  }

  const QuantizeOptions& options_;
  PassContext& context_;
  const std::vector<LayerGroup> groups_;
  Calibration calibration_;
  std::map<std::pair<int64_t, std::vector<uint32_t>>, DenseInput> inputs_;
  std::vector<DenseInput*> input_of_;  // For each group.
  std::vector<Node*> watched_;
  HashMap<const Node*, DenseInput*> read_by_;
  std::optional<StaticPlan> plan_;
};

Pass::Result RunQuantize(const QuantizeOptions& options, PassContext& context) {
  GRAPHIR_RETURN_IF_ERROR(options.Validate());
  GRAPHIR_RETURN_IF_ERROR(CheckOutputBound(options.max_output_error, context));
  const bool is_static = options.mode == Mode::kStatic;
  if (!is_static && circle::IsCircle(context.module()))
    return absl::InvalidArgumentError(
        "Circle and TFLite need mode=static, or the pass to-float16");
  if (is_static && context.model_inputs().empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "mode=static needs calibration inputs: ", advice::kGiveInputs));
  }
  GRAPHIR_ASSIGN_OR_RETURN(const bool prepared,
                           options.mode == Mode::kWeights
                               ? false
                               : UnfuseForIntegers(context, is_static));
  GRAPHIR_ASSIGN_OR_RETURN(const bool narrowed,
                           Quantizer(options, context).Run());
  if (!narrowed) context.Warn("quantize left every layer as it was");
  // A runtime may have its own way into the integers.
  if (narrowed && circle::IsCircle(context.module()) &&
      !context.target().legal.empty())
    GRAPHIR_RETURN_IF_ERROR(Legalize().Required().Run(context).status());
  return prepared || narrowed;
}

}  // namespace
}  // namespace approximate

absl::Status QuantizeOptions::Validate() const {
  if (bits != 8 && bits != 4)
    return absl::InvalidArgumentError(
        absl::StrCat("bits must be 8 or 4, not ", bits));
  if (bits == 4 && mode != Mode::kWeights)
    return absl::InvalidArgumentError("bits=4 needs mode=weights");
  if (block_size < 16 || block_size > 256 ||
      !std::has_single_bit(static_cast<uint64_t>(block_size))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "block-size must be a power of two from 16 to 256, not ", block_size));
  }
  return approximate::CheckBound("max-output-error", max_output_error);
}

Pass Quantize(const QuantizeOptions& options) {
  return Pass("quantize", std::bind_front(approximate::RunQuantize, options))
      .Approximating();
}

}  // namespace graphir
