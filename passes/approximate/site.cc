#include "passes/approximate/site.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graphir/ir/walk.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/simplify.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"

namespace graphir::approximate {
namespace {

// With no budget, a larger error at an output is worth a warning.
constexpr double kAlarmingError = 0.1;

// Puts constants outside of all regions, so that the branches of an If can go
// on sharing their weights. What is computed from them alone may go with them.
class HoistingEmitter final : public Emitter {
 public:
  HoistingEmitter(const Emitter& emit, const Form& form)
      : Emitter(emit), hoists_nodes_(!form.needs_adjacent_weights) {
    for (Node* node = rewrite().site().graph().parent(); node;
         node = node->graph().parent())
      outermost_ = node;
  }

  Value* Constant(Tensor data) override {
    return outermost_ ? &outermost_->graph().AddConstant(std::move(data))
                      : Emitter::Constant(std::move(data));
  }

  // ONNX Runtime cannot load a region that dequantises outer weights for a
  // MatMul.
  Values Emit(NodeSpec spec) override {
    const bool hoists =
        outermost_ && hoists_nodes_ && spec.op.domain().empty() &&
        std::ranges::all_of(spec.inputs, [&](const Value* input) {
          return input && input->kind() == Value::Kind::kConstant &&
                 &input->graph() == &outermost_->graph();
        });
    return hoists ? Emitter(Builder(*outermost_)).Emit(std::move(spec))
                  : Emitter::Emit(std::move(spec));
  }

 private:
  bool hoists_nodes_;
  Node* outermost_ = nullptr;  // That holds the site's region.
};

// An error is the reason why the form cannot be written.
absl::Status Prepare(const Site& site, Form& form, PassContext& context) {
  for (Node* node : site.nodes) {
    Rewrite trial(context, *node, form.rule);
    trial.Write(
        [&](Emitter& emit) { form.write(emit, *node, OperandsOf(*node)); });
    if (trial.refusal()) return absl::UnimplementedError(*trial.refusal());
    GRAPHIR_ASSIGN_OR_RETURN(NodeModel model,
                             NodeModel::Written(*node, form.write, context));
    form.models.push_back(std::make_shared<NodeModel>(std::move(model)));
  }
  return absl::OkStatus();
}

void DropUnwritableForms(std::vector<Site>& sites, PassContext& context) {
  for (Site& site : sites) {
    absl::Status first;
    std::vector<Form> writable;
    for (Form& form : site.forms) {
      const absl::Status status = Prepare(site, form, context);
      if (status.ok()) writable.push_back(std::move(form));
      first.Update(status);
    }
    site.forms = std::move(writable);
    if (!first.ok())
      context.NoteRefusal(site.subject, first.message(), *site.nodes.front());
  }
  std::erase_if(sites, [](const Site& site) { return site.forms.empty(); });
}

// Each form gets the operands that its site has in the exact model.
absl::Status MeasureForms(std::vector<Site>& sites, Calibration& calibration) {
  std::vector<Node*> nodes;
  HashMap<const Node*, std::pair<Site*, size_t>> places;
  for (Site& site : sites) {
    nodes.insert(nodes.end(), site.nodes.begin(), site.nodes.end());
    for (size_t n = 0; n < site.nodes.size(); ++n)
      places[site.nodes[n]] = {&site, n};
  }
  const auto measure = [&](const Node& node, const Data& operands,
                           const Data& exact) -> absl::Status {
    const auto [site, n] = places.at(&node);
    for (Form& form : site->forms) {
      GRAPHIR_ASSIGN_OR_RETURN(const Data results,
                               form.models[n]->Run(operands));
      for (size_t i = 0; i < exact.size(); ++i) {
        if (!exact[i].is_none()) form.deviation.Add(exact[i], results[i]);
      }
    }
    return absl::OkStatus();
  };
  return calibration.Observe("measuring each site", nodes, measure);
}

void ApplyBoundsAtSite(Site& site, const Bounds& bounds, PassContext& context) {
  const auto note = [&](std::string_view reason) {
    context.NoteRefusal(site.subject, reason, *site.nodes.front());
  };
  if (std::isfinite(bounds.at_outputs) &&
      site.forms[0].deviation.count() == 0) {
    site.choice = site.forms.size();
    return note("needs calibration inputs that reach it");
  }
  while (site.is_narrowed() &&
         site.forms[site.choice].deviation.relative() > bounds.at_site)
    ++site.choice;
  if (site.choice > 0) {
    note(absl::StrFormat("would be over %g%% off as %s", 100 * bounds.at_site,
                         site.forms[0].name));
  }
}

// Those without weights are too many to list, unless they had to stay wider.
void ReportSite(const Site& site, PassContext& context) {
  const Form& form = site.forms[std::min(site.choice, site.forms.size() - 1)];
  if (form.deviation.count() == 0 || (site.bytes == 0 && site.choice == 0))
    return;
  context.NoteDeviation(SiteDeviation{Describe(*site.nodes.front()), form.name,
                                      form.deviation, site.is_narrowed(),
                                      site.sensitivity});
}

// In the order that they run, so that each node finds its operands narrowed.
Pass::Result WriteChoices(const std::vector<Site>& sites,
                          PassContext& context) {
  HashMap<const Node*, const Site*> site_of;
  for (const Site& site : sites) {
    for (const Node* node : site.nodes) {
      if (site.is_narrowed()) site_of[node] = &site;
    }
  }
  std::vector<std::pair<Node*, const Site*>> chosen;
  ForEachNode(context.module(), [&](Node& node) {
    if (site_of.contains(&node)) chosen.emplace_back(&node, site_of.at(&node));
  });
  bool changed = false;
  for (const auto& [node, site] : chosen) {
    const Form& form = site->forms[site->choice];
    Rewrite rewrite(context, *node, form.rule, site->subject);
    rewrite.Write([&](Emitter& plain) {
      HoistingEmitter emit(plain, form);
      const Values results = form.write(emit, *node, OperandsOf(*node));
      for (size_t i = 0; i < results.size(); ++i)
        rewrite.Replace(node->output(i), results[i]);
    });
    GRAPHIR_ASSIGN_OR_RETURN(const bool made, rewrite.Commit());
    changed |= made;
  }
  if (!changed) return false;
  // The readers of one value have each narrowed it for themselves.
  for (const Pass& tidy :
       {EliminateCommonSubexpressions(), EliminateDeadCode()})
    GRAPHIR_RETURN_IF_ERROR(tidy.Quiet().Required().Run(context).status());
  return true;
}

absl::Status JudgeOutputs(double bound, const Calibration& calibration,
                          PassContext& context) {
  GRAPHIR_ASSIGN_OR_RETURN(const double error, calibration.ReportOutputs());
  if (std::isinf(error)) {
    return absl::DataLossError(
        "an output would change its shape or stop being finite; with "
        "max-output-error, the sites that cause this stay as they are");
  }
  if (error > bound) {
    return absl::DataLossError(absl::StrFormat(
        "an output would be off by %.3g, which exceeds max-output-error=%g",
        error, bound));
  }
  if (std::isinf(bound) && error > kAlarmingError) {
    context.Warn(absl::StrFormat(
        "an output is off by %.0f%%; set max-output-error to bound that",
        100 * error));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckBound(std::string_view name, double bound) {
  if (bound >= 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " must be at least 0, not ", bound));
}

absl::Status CheckOutputBound(double bound, const PassContext& context) {
  if (std::isinf(bound) || !context.model_inputs().empty())
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "max-output-error needs calibration inputs: ", advice::kGiveInputs));
}

Pass::Result Narrow(std::vector<Site> sites, const Bounds& bounds,
                    Calibration& calibration, PassContext& context,
                    bool made_up) {
  DropUnwritableForms(sites, context);
  if (sites.empty()) return false;
  const bool is_measured = !calibration.empty() && !made_up;
  if (!calibration.empty()) {
    GRAPHIR_RETURN_IF_ERROR(MeasureForms(sites, calibration));
    for (Site& site : sites) ApplyBoundsAtSite(site, bounds, context);
  }
  if (std::isfinite(bounds.at_outputs))
    GRAPHIR_RETURN_IF_ERROR(FitBudget(sites, bounds.at_outputs, calibration));
  if (is_measured) {
    for (const Site& site : sites) ReportSite(site, context);
  }
  GRAPHIR_ASSIGN_OR_RETURN(const bool changed, WriteChoices(sites, context));
  if (changed && is_measured) {
    GRAPHIR_RETURN_IF_ERROR(
        JudgeOutputs(bounds.at_outputs, calibration, context));
  } else if (changed) {
    context.Warn(
        absl::StrCat("the error of the narrower numbers is unmeasured: ",
                     advice::kGiveInputs));
  }
  return changed;
}

}  // namespace graphir::approximate
