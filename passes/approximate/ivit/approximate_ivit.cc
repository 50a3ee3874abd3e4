// One run of the model finds the range of each site's input. A second tries
// scales on those inputs, and a third measures the outputs of the result. No
// run keeps more than a site's own tensors.

#include "graphir/passes/approximate_ivit.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graphir/eval/deviation.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/pass/rewrite.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/approximate/ivit/site.h"
#include "passes/approximate/site.h"

namespace graphir {
namespace {

using approximate::Data;
using approximate::NodeModel;

struct Trial {
  double scale;
  std::shared_ptr<const NodeModel> model = {};
  Deviation deviation = {};
};

struct Candidate {
  IvitSite site;
  double range = 0;
  std::vector<Trial> trials = {};
  absl::Status failure = {};  // Of the replacement, on some input.
};

class Approximator {
 public:
  Approximator(const ApproximateIvitOptions& options, PassContext& context)
      : options_(options),
        context_(context),
        calibration_(context, options.calibration.empty()
                                  ? context.model_inputs()
                                  : options.calibration) {}

  Pass::Result Run() {
    if (calibration_.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("it needs calibration inputs: ", advice::kGiveInputs));
    }
    FindCandidates();
    if (candidates_.empty()) return false;
    GRAPHIR_RETURN_IF_ERROR(RunWatching("finding ranges", WidenRange));
    for (Candidate& candidate : candidates_) PrepareTrials(candidate);
    GRAPHIR_RETURN_IF_ERROR(RunWatching("trying scales", TryScales));

    bool changed = false;
    for (const Candidate& candidate : candidates_) {
      GRAPHIR_ASSIGN_OR_RETURN(const bool replaced, Replace(candidate));
      changed |= replaced;
    }
    if (changed) GRAPHIR_RETURN_IF_ERROR(calibration_.ReportOutputs().status());
    return changed;
  }

 private:
  using Step = absl::Status (*)(Candidate&, const Data& operands,
                                const Datum& exact);

  void FindCandidates() {
    ForEachNode(context_.module(), [&](Node& node) {
      const std::optional<IvitSite> site = IvitSite::At(node, options_);
      if (!site) return;
      if (const std::string obstacle = site->Obstacle(); !obstacle.empty())
        return context_.NoteRefusal(site->subject(), obstacle, node);
      indices_[&node] = candidates_.size();
      candidates_.push_back({*site});
    });
  }

  // Runs the model, and calls `step` each time that a candidate's node has run.
  absl::Status RunWatching(std::string_view progress, Step step) {
    std::vector<Node*> nodes;
    nodes.reserve(candidates_.size());
    for (const Candidate& candidate : candidates_)
      nodes.push_back(&candidate.site.node());
    return calibration_.Observe(
        progress, nodes,
        [&](const Node& node, const Data& operands, const Data& results) {
          Candidate& candidate = candidates_[indices_.at(&node)];
          if (candidate.failure.ok())
            candidate.failure = step(candidate, operands, results[0]);
          return absl::OkStatus();
        });
  }

  static absl::Status WidenRange(Candidate& candidate, const Data& operands,
                                 const Datum&) {
    const Tensor* x = operands[0].tensor();
    if (!x || !x->is_numeric())
      return absl::InvalidArgumentError("its input is not a tensor of numbers");
    candidate.range = std::max(candidate.range, candidate.site.RangeOf(*x));
    return absl::OkStatus();
  }

  void PrepareTrials(Candidate& candidate) const {
    for (const double scale : candidate.site.Scales(candidate.range)) {
      Trial& trial = candidate.trials.emplace_back(scale);
      absl::StatusOr<NodeModel> model = NodeModel::Written(
          candidate.site.node(), candidate.site.WriterAt(scale), context_);
      candidate.failure.Update(model.status());
      if (model.ok())
        trial.model = std::make_shared<NodeModel>(*std::move(model));
    }
  }

  static absl::Status TryScales(Candidate& candidate, const Data& operands,
                                const Datum& exact) {
    for (Trial& trial : candidate.trials) {
      GRAPHIR_ASSIGN_OR_RETURN(const Data results, trial.model->Run(operands));
      trial.deviation.Add(exact, results[0]);
    }
    return absl::OkStatus();
  }

  // Worded to follow "1 GELU site"; empty if it is within both bounds.
  std::string ExceededBound(const Deviation& deviation) const {
    if (deviation.max() > options_.max_error)
      return absl::StrCat("would exceed max-error=", options_.max_error);
    if (deviation.relative() > options_.max_relative_error) {
      return absl::StrCat("would exceed max-relative-error=",
                          options_.max_relative_error);
    }
    return "";
  }

  Pass::Result Replace(const Candidate& candidate) const {
    const IvitSite& site = candidate.site;
    const Trial& best =
        *std::ranges::min_element(candidate.trials, {}, [&](const Trial& each) {
          return std::tuple(!ExceededBound(each.deviation).empty(),
                            each.deviation.rms());
        });
    const auto refuse = [&](const std::string& reason) {
      context_.NoteRefusal(site.subject(), reason, site.node());
      return false;
    };
    if (!candidate.failure.ok())
      return refuse(absl::StrCat("would fail: ", candidate.failure.message()));
    if (best.deviation.count() == 0)
      return refuse("needs calibration inputs that reach it");
    // On zeros any scale shows no error, though it may be wrong on all else.
    if (candidate.range == 0) {
      return refuse(
          "needs calibration inputs that give it a finite number other than 0");
    }
    SiteDeviation measured{
        .site = Describe(site.node()),
        .replacement = absl::StrFormat("%s at scale %.4g",
                                       site.replacement().name(), best.scale),
        .deviation = best.deviation};
    Rewrite rewrite(context_, site.node(),
                    absl::StrCat("ivit.", site.replacement().name()),
                    site.subject());
    if (std::string bound = ExceededBound(best.deviation); !bound.empty())
      rewrite.Refuse(std::move(bound));
    GRAPHIR_ASSIGN_OR_RETURN(
        const bool replaced, rewrite.ReplaceSite([&](Emitter& emit) {
          return site
              .WriterAt(best.scale)(emit, site.node(),
                                    approximate::OperandsOf(site.node()))
              .front();
        }));
    measured.replaced = replaced;
    context_.NoteDeviation(std::move(measured));
    return replaced;
  }

  const ApproximateIvitOptions& options_;
  PassContext& context_;
  approximate::Calibration calibration_;
  // In the order they run, so that a replacement erases none that is to come.
  std::vector<Candidate> candidates_;
  HashMap<const Node*, size_t> indices_;
};

}  // namespace

absl::Status ApproximateIvitOptions::Validate() const {
  GRAPHIR_RETURN_IF_ERROR(approximate::CheckBound("max-error", max_error));
  GRAPHIR_RETURN_IF_ERROR(
      approximate::CheckBound("max-relative-error", max_relative_error));
  for (const auto& [name, bits] : {std::pair("input-bits", input_bits),
                                   {"softmax-bits", softmax_bits},
                                   {"gelu-bits", gelu_bits}}) {
    if (bits >= 2 && bits <= 16) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must be from 2 to 16, not ", bits));
  }
  return absl::OkStatus();
}

Pass ApproximateIvit(ApproximateIvitOptions options) {
  const auto run =
      [options = std::move(options)](PassContext& context) -> Pass::Result {
    GRAPHIR_RETURN_IF_ERROR(options.Validate());
    if (circle::IsCircle(context.module())) {
      return absl::InvalidArgumentError(
          "it is for ONNX; Circle and TFLite have no I-ViT operators");
    }
    return Approximator(options, context).Run();
  };
  return Pass("approximate-ivit", run).KeepingTypes().Approximating();
}

}  // namespace graphir
