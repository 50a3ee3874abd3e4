#include "graphir/pass/pass.h"

#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/pass/pipeline.h"
#include "graphir/support/status.h"
#include "lib/pass/drawing.h"
#include "lib/pass/ledger.h"
#include "lib/pass/rounds.h"
#include "lib/support/errors.h"

namespace graphir {

PassContext::PassContext(Module& module, const PipelineOptions& options,
                         internal::Checks* checks, internal::Ledger& ledger,
                         PassReport& report, std::vector<std::string>& warnings)
    : module_(module),
      options_(options),
      target_(&options.target),
      effects_(module),
      explain_(options.explain),
      backend_(options.backend),
      checks_(checks),
      ledger_(ledger),
      report_(report),
      warnings_(warnings) {}

std::span<const NamedData> PassContext::model_inputs() const {
  return options_.model_inputs;
}

bool PassContext::MayRewrite(std::string_view rule) const {
  return !ledger_.IsDisabled(rule) && (is_required_ || !ledger_.IsFull());
}

void PassContext::NoteRewrite(std::string_view rule, const Node& site) {
  ListRewrite(rule, site, options_.draw ? internal::DrawSite(site) : nullptr);
}

void PassContext::ListRewrite(std::string_view rule, const Node& site,
                              std::shared_ptr<const Drawing> drawing) {
  Count(rule);
  report_.rewrites.push_back({is_required_ ? 0 : ledger_.NextNumber(),
                              std::string(rule), Describe(site),
                              std::move(drawing)});
}

void PassContext::Count(std::string_view counter, int64_t amount) {
  if (amount != 0) report_.counters[std::string(counter)] += amount;
}

void PassContext::NoteNearMiss(NearMiss miss) {
  if (explain_) report_.near_misses.push_back(std::move(miss));
}

void PassContext::NoteRefusal(std::string_view subject, std::string_view reason,
                              const Node& site) {
  if (is_quiet_) return;
  const auto [it, added] = refusal_indices_.try_emplace(
      {std::string(subject), std::string(reason)}, report_.refusals.size());
  if (added)
    report_.refusals.push_back({it->first.first, it->first.second, {}});
  report_.refusals[it->second].sites.push_back(Describe(site));
}

void PassContext::Warn(std::string message) {
  warnings_.push_back(std::move(message));
}

void PassContext::ShowProgress(std::string_view step) const {
  if (options_.on_progress) options_.on_progress(report_.name, step);
}

void PassContext::NoteDeviation(SiteDeviation deviation) {
  report_.site_deviations.push_back(std::move(deviation));
}

void PassContext::NoteDeviation(OutputDeviation deviation) {
  report_.output_deviations.push_back(std::move(deviation));
}

Pass::Result Pass::Run(PassContext& context) const {
  const Target* const target = context.target_;
  internal::Checks* const checks = context.checks_;
  const bool was_quiet = context.is_quiet_;
  const bool was_required = context.is_required_;
  context.is_quiet_ |= is_quiet_;
  context.is_required_ |= is_required_;
  if (target_) context.target_ = target_.get();
  if (approximates_) context.checks_ = nullptr;
  Result changed;
  try {
    changed = run_(context);
  } catch (...) {
    changed = CaughtException();
  }
  context.target_ = target;
  context.checks_ = checks;
  context.is_quiet_ = was_quiet;
  context.is_required_ = was_required;
  context.report_.approximated |= approximates_ && changed.value_or(false);
  return changed;
}

Pass Pass::Required() const {
  Pass pass = *this;
  pass.is_required_ = true;
  for (Pass& each : pass.repeated_) each = each.Required();
  return pass;
}

Pass Pass::ForTarget(const Target& target) const {
  Pass pass = *this;
  pass.target_ = std::make_shared<const Target>(target);
  for (Pass& each : pass.repeated_) {
    if (!each.target_) each = each.ForTarget(target);
  }
  return pass;
}

Pass Pass::Repeat(std::vector<Pass> passes, int max_rounds) {
  Pass all("repeat", [passes, max_rounds](PassContext& context) -> Result {
    bool changed = false;
    const auto run = [&](size_t index) {
      Result result = passes[index].Run(context);
      if (!result.ok() || !*result) return result;
      if (!passes[index].keeps_types()) InferTypes(context.module());
      changed = true;
      return result;
    };
    const auto settles = [&](size_t index) {
      return !passes[index].repeated_.empty();
    };
    GRAPHIR_RETURN_IF_ERROR(
        RunRounds(passes.size(), max_rounds, run, settles).status());
    return changed;
  });
  all.repeated_ = std::move(passes);
  all.max_rounds_ = max_rounds;
  return all.KeepingTypes();
}

Pass Pass::OnEachGraph(std::string name,
                       std::function<Result(Graph&, PassContext&)> run) {
  return {std::move(name), [run = std::move(run)](PassContext& context) {
            Result total = false;
            ForEachGraph(context.module(), [&](Graph& graph) {
              if (!total.ok()) return;
              const Result result = run(graph, context);
              if (!result.ok() || *result) total = result;
            });
            return total;
          }};
}

Pass Pass::OnEachNode(std::string name,
                      std::function<Result(Node&, PassContext&)> run) {
  return {std::move(name),
          [run = std::move(run)](PassContext& context) -> Result {
            std::vector<uint32_t> ids;
            ForEachNode(context.module(),
                        [&](const Node& node) { ids.push_back(node.id()); });
            bool changed = false;
            for (const uint32_t id : ids) {
              Node* node = context.module().FindNode(id);
              if (!node) continue;
              GRAPHIR_ASSIGN_OR_RETURN(const bool result, run(*node, context));
              changed |= result;
            }
            return changed;
          }};
}

}  // namespace graphir
