// One run of the model finds the range of each site's input. A second tries
// scales on those inputs, and a third measures the outputs of the result. No
// run keeps more than a site's own tensors.

#include "graphir/passes/approximate_ivit.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graphir/eval/deviation.h"
#include "graphir/eval/evaluator.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/pass/rewrite.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/approximate/ivit/site.h"

namespace graphir {
namespace {

struct Trial {
  double scale;
  Deviation deviation = {};
};

struct Candidate {
  IvitSite site;
  double range = 0;
  std::vector<Trial> trials = {};
  absl::Status failure = {};  // Of the replacement, on some input.
};

// Calls `watch` after each run of a watched operator. Unlike
// EvalOptions::observe, it also sees the nodes in regions and functions.
class Watcher final : public Backend {
 public:
  Watcher(const Backend& backend, std::function<void(KernelContext&)> watch)
      : backend_(backend), watch_(std::move(watch)) {}

  void Watch(Op op) {
    const Kernel* kernel = backend_.Find(op);
    if (!kernel) return;
    watched_.Register(op, [this, kernel](KernelContext& context) {
      absl::Status status = (*kernel)(context);
      if (status.ok()) watch_(context);
      return status;
    });
  }

  const Kernel* Find(Op op) const override {
    const Kernel* kernel = watched_.Find(op);
    return kernel ? kernel : backend_.Find(op);
  }

 private:
  const Backend& backend_;
  std::function<void(KernelContext&)> watch_;
  KernelTable watched_;
};

// Emits the nodes of `model`, whose inputs stand for those of the site, so that
// what is written is what was measured.
Value* EmitInPlace(const Graph& model, Rewrite& rewrite) {
  HashMap<const Value*, Value*> values;
  auto stand_in = model.inputs().begin();
  for (Value* input : rewrite.site().inputs()) {
    if (input) values[*stand_in++] = input;
  }
  for (const Value& constant : model.constants())
    values[&constant] = rewrite.Constant(*constant.initializer());
  for (const Node& node : model.nodes()) {
    NodeSpec spec{node.op(), {}, node.attributes(), node.outputs().size()};
    for (const Value* input : node.inputs())
      spec.inputs.push_back(values.at(input));
    values[node.output(0)] = rewrite.Emit(std::move(spec)).front();
  }
  return values.at(&model.outputs().front().value());
}

class Approximator {
 public:
  Approximator(const ApproximateIvitOptions& options, PassContext& context)
      : options_(options), context_(context) {}

  Pass::Result Run() {
    FindCandidates();
    if (candidates_.empty()) return false;
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<NamedData> exact,
                             RunWatching(&Approximator::WidenRange));
    for (Candidate& candidate : candidates_) {
      for (const double scale : candidate.site.Scales(candidate.range))
        candidate.trials.push_back({scale});
    }
    GRAPHIR_RETURN_IF_ERROR(RunWatching(&Approximator::TryScales).status());

    bool changed = false;
    for (const Candidate& candidate : candidates_) {
      GRAPHIR_ASSIGN_OR_RETURN(const bool replaced, Replace(candidate));
      changed |= replaced;
    }
    if (changed) GRAPHIR_RETURN_IF_ERROR(MeasureOutputs(exact));
    return changed;
  }

 private:
  using Step = absl::Status (Approximator::*)(Candidate&,
                                              const NamedData&) const;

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

  absl::StatusOr<std::vector<NamedData>> RunModel(
      const std::shared_ptr<const Backend>& backend) const {
    std::vector<NamedData> results;
    for (const NamedData& inputs : options_.calibration) {
      absl::StatusOr<NamedData> outputs =
          Evaluate(context_.module(), inputs, {.backend = backend});
      if (!outputs.ok()) {
        return absl::Status(
            outputs.status().code(),
            absl::StrCat("cannot run the model on the calibration inputs: ",
                         outputs.status().message()));
      }
      results.push_back(*std::move(outputs));
    }
    return results;
  }

  // Runs the model, and calls `step` each time that a candidate's node has run.
  absl::StatusOr<std::vector<NamedData>> RunWatching(Step step) {
    const auto watch = [&](KernelContext& call) {
      const auto index = indices_.find(&call.node());
      if (index == indices_.end()) return;
      NamedData inputs;
      for (size_t i = 0; i < call.node().inputs().size(); ++i) {
        if (const Datum* input = call.input(i))
          inputs[IvitSite::InputName(i)] = *input;
      }
      Candidate& candidate = candidates_[index->second];
      if (candidate.failure.ok())
        candidate.failure = (this->*step)(candidate, inputs);
    };
    const auto watcher = std::make_shared<Watcher>(
        context_.backend() ? *context_.backend() : CpuKernels(), watch);
    for (const Candidate& candidate : candidates_)
      watcher->Watch(candidate.site.node().op());
    return RunModel(watcher);
  }

  absl::Status WidenRange(Candidate& candidate, const NamedData& inputs) const {
    const Tensor* x = inputs.at(IvitSite::InputName(0)).tensor();
    if (!x || !x->is_numeric())
      return absl::InvalidArgumentError("its input is not a tensor of numbers");
    candidate.range = std::max(candidate.range, candidate.site.RangeOf(*x));
    return absl::OkStatus();
  }

  absl::Status TryScales(Candidate& candidate, const NamedData& inputs) const {
    const EvalOptions options{.backend = context_.backend()};
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData exact,
                             Evaluate(candidate.site.Exact(), inputs, options));
    for (Trial& trial : candidate.trials) {
      GRAPHIR_ASSIGN_OR_RETURN(
          const NamedData result,
          Evaluate(candidate.site.Approximate(trial.scale), inputs, options));
      trial.deviation.Add(exact.begin()->second, result.begin()->second);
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
    rewrite.Replace(site.node().output(0),
                    EmitInPlace(site.Approximate(best.scale).main(), rewrite));
    GRAPHIR_ASSIGN_OR_RETURN(const bool replaced, rewrite.Commit());
    measured.replaced = replaced;
    context_.NoteDeviation(std::move(measured));
    return replaced;
  }

  absl::Status MeasureOutputs(const std::vector<NamedData>& exact) const {
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<NamedData> results,
                             RunModel(context_.backend()));
    for (const GraphOutput& output : context_.module().main().outputs()) {
      OutputDeviation measured{.output = output.name()};
      for (size_t run = 0; run < exact.size(); ++run) {
        measured.deviation.Add(exact[run].at(output.name()),
                               results[run].at(output.name()));
      }
      context_.NoteDeviation(std::move(measured));
    }
    return absl::OkStatus();
  }

  const ApproximateIvitOptions& options_;
  PassContext& context_;
  // In the order they run, so that a replacement erases none that is to come.
  std::vector<Candidate> candidates_;
  HashMap<const Node*, size_t> indices_;
};

}  // namespace

absl::Status ApproximateIvitOptions::Validate() const {
  if (calibration.empty())
    return absl::InvalidArgumentError("it needs calibration inputs");
  for (const auto& [name, bound] :
       {std::pair("max-error", max_error),
        {"max-relative-error", max_relative_error}}) {
    if (bound >= 0) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must be at least 0, not ", bound));
  }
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
