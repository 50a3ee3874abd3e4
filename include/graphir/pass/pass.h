// A named step that may change a module.
//
//   Pass::Result RemoveIdentity(Node& node, PassContext& context) {
//     if (!Applies(node, ops::kIdentity)) return false;
//     Rewrite rewrite(context, node, "identity");
//     rewrite.Replace(node.output(0), node.input(0));
//     return rewrite.Commit();
//   }
//   pipeline.Add(Pass::OnEachNode("identities", RemoveIdentity));

#ifndef GRAPHIR_PASS_PASS_H_
#define GRAPHIR_PASS_PASS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/datum.h"
#include "graphir/ir/module.h"
#include "graphir/ops/effects.h"
#include "graphir/pass/report.h"
#include "graphir/pass/target.h"

#pragma GCC visibility push(default)
namespace graphir {

class Backend;
struct PipelineOptions;
namespace internal {
class Checks;
class Ledger;
class PipelineRun;
}  // namespace internal

// What a pipeline lends to a pass for one run. Neither it nor the references
// that it gives may be kept past that run. What is noted is copied.
class PassContext {
 public:
  PassContext(const PassContext&) = delete;
  PassContext& operator=(const PassContext&) = delete;

  Module& module() const { return module_; }
  // The pipeline's, unless the pass has its own; see Pass::ForTarget.
  const Target& target() const { return *target_; }
  // As of the start of the pass.
  const EffectAnalysis& effects() const { return effects_; }
  // Whether near misses are wanted. If not, spare the work of wording them.
  bool explain() const { return explain_; }
  // What computes operators in this pipeline. Null stands for CpuKernels().
  const std::shared_ptr<const Backend>& backend() const { return backend_; }
  // Typical inputs of the model, a set for each run; see
  // PipelineOptions::model_inputs. There may be none.
  std::span<const NamedData> model_inputs() const;

  // For a change that is no Rewrite, such as folding. The first says whether
  // the user lets it be made; the second counts and lists it, just before it
  // is.
  bool MayRewrite(std::string_view rule) const;
  void NoteRewrite(std::string_view rule, const Node& site);
  void Count(std::string_view counter, int64_t amount = 1);
  // Ignored unless explain().
  void NoteNearMiss(NearMiss miss);
  // `reason` follows "1 <subject> site", as in "needs opset 20".
  void NoteRefusal(std::string_view subject, std::string_view reason,
                   const Node& site);
  // About the run as a whole; see Report::warnings.
  void Warn(std::string message);
  // For long work: the step that starts now, as in "measuring 3 of 40".
  void ShowProgress(std::string_view step) const;
  // For a pass that approximates: what it measured.
  void NoteDeviation(SiteDeviation deviation);
  void NoteDeviation(OutputDeviation deviation);

 private:
  friend class internal::PipelineRun;
  friend class Pass;
  friend class Rewrite;
  PassContext(Module& module, const PipelineOptions& options,
              internal::Checks* checks, internal::Ledger& ledger,
              PassReport& report, std::vector<std::string>& warnings);
  void ListRewrite(std::string_view rule, const Node& site,
                   std::shared_ptr<const Drawing> drawing);

  Module& module_;
  const PipelineOptions& options_;
  const Target* target_;
  const EffectAnalysis effects_;
  const bool explain_;
  const std::shared_ptr<const Backend> backend_;
  // Null if checking is off, as it is within a pass that approximates.
  internal::Checks* checks_;
  internal::Ledger& ledger_;
  bool is_quiet_ = false;
  bool is_required_ = false;
  PassReport& report_;
  std::vector<std::string>& warnings_;
  std::map<std::pair<std::string, std::string>, size_t> refusal_indices_;
};

// A copyable value. Its function returns whether it changed the module, or an
// error that ends the pipeline. A site that it merely cannot handle is no
// error.
//
// Each copy owns a copy of the function. Threads that share a pipeline call
// that same function at once, each with its own context.
class Pass {
 public:
  using Result = absl::StatusOr<bool>;

  Pass(std::string name, std::function<Result(PassContext&)> run)
      : name_(std::move(name)), run_(std::move(run)) {}

  // Runs on every graph: regions and the bodies of functions too, each before
  // the regions within it. `run` may change the graph that it is given.
  static Pass OnEachGraph(std::string name,
                          std::function<Result(Graph&, PassContext&)> run);
  // Runs on every node that is there at the start and still there when its turn
  // comes, in all graphs and in order. `run` may change anything.
  static Pass OnEachNode(std::string name,
                         std::function<Result(Node&, PassContext&)> run);

  // Runs `passes` in turn until none has more to do; after `max_rounds` the
  // report gets a warning. A pipeline reports and checks each of them by
  // itself.
  static Pass Repeat(std::vector<Pass> passes, int max_rounds = 32);

  // Promises that every type is still right after it, as it is when all changes
  // are erasures or go through Rewrite. That spares the pipeline inferring
  // anew.
  [[nodiscard]] Pass KeepingTypes() const {
    Pass pass = *this;
    pass.keeps_types_ = true;
    return pass;
  }

  // Declares that it trades accuracy for something else. Its rewrites are not
  // checked, and the report says that the result is not equivalent. It can be
  // neither among a target's default passes nor repeated. It calibrates on
  // PassContext::model_inputs, and reports its errors with
  // PassContext::NoteDeviation.
  [[nodiscard]] Pass Approximating() const {
    Pass pass = *this;
    pass.approximates_ = true;
    return pass;
  }

  // Reports no refusals, as when it only tidies up within another pass.
  [[nodiscard]] Pass Quiet() const {
    Pass pass = *this;
    pass.is_quiet_ = true;
    return pass;
  }

  // Declares that the model may not run without it, as after a conversion or
  // `legalize`. PipelineOptions::max_rewrites neither counts nor stops it.
  [[nodiscard]] Pass Required() const;

  // Writes for `target` instead of the pipeline's, as when a model is prepared
  // in its own format before it is converted. The pass keeps a copy. A pass
  // within it that has a target of its own keeps that.
  [[nodiscard]] Pass ForTarget(const Target& target) const;

  const std::string& name() const { return name_; }
  bool keeps_types() const { return keeps_types_; }
  bool approximates() const { return approximates_; }
  // For a pass that is made of others.
  Result Run(PassContext& context) const;

 private:
  friend class internal::PipelineRun;

  std::string name_;
  std::function<Result(PassContext&)> run_;
  std::shared_ptr<const Target> target_;
  bool keeps_types_ = false;
  bool approximates_ = false;
  bool is_quiet_ = false;
  bool is_required_ = false;
  std::vector<Pass> repeated_;
  int max_rounds_ = 0;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_PASS_H_
