// Runs passes in order, for one target.
//
//   Pipeline pipeline({.target = OnnxTarget({.opset = 20})});
//   pipeline.Add(FuseGelu());
//   pipeline.Add(EliminateDeadCode());
//   absl::StatusOr<Report> report = pipeline.Run(module);

#ifndef GRAPHIR_PASS_PIPELINE_H_
#define GRAPHIR_PASS_PIPELINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/device.h"
#include "graphir/pass/counterexample.h"
#include "graphir/pass/pass.h"
#include "graphir/pass/report.h"
#include "graphir/pass/target.h"

#pragma GCC visibility push(default)
namespace graphir {

// What is searched for a counterexample. This is testing, not proof.
enum class Check : uint8_t {
  kOff,
  // Both sides of each Rewrite, before it is made. Erasing dead nodes, merging
  // equal ones and folding constants are no Rewrites.
  kRewrites,
  // Also the whole model, after each pass that changed it. A difference ends
  // the pipeline with DataLoss; a model that cannot be run, with another error.
  // After an approximation, later passes are held to the model that it left.
  // It also catches a pass that changes the model without saying so.
  kModel,
};

struct PipelineOptions {
  Target target = OnnxTarget();
  Check check = Check::kRewrites;
  // Leaves a site whose rewrite cannot be checked, unless that rewrite allows
  // it. Ignored with Check::kOff.
  bool require_checked = true;
  // What approximations calibrate on, and Check::kModel runs the model on. A
  // set may stand for several runs; see SplitIntoRuns. If there are none, the
  // check makes them up.
  std::vector<NamedData> model_inputs = {};
  // What runs the checks and folds constants. Null stands for CpuKernels().
  std::shared_ptr<const Backend> backend = {};
  // If set, what passes a check must then pass it on this; see docs/cuda.md.
  std::shared_ptr<const DeviceBackend> device = {};
  // Collects near misses in the report.
  bool explain = false;
  // Runs the verifier first and after each pass, and names the pass that broke
  // the module.
  bool verify_each = true;
  // Picks the inputs that the checks make up.
  uint64_t seed = 0;
  // If set, it is shown each failed check. Identical sites count as one.
  CounterexampleHook on_counterexample = {};
  // Makes only the first so many rewrites, to bisect for one that is at fault.
  std::optional<int64_t> max_rewrites = {};
  // The rules to leave out, as the report names them. "gelu" also stands for
  // "gelu.erf" and "gelu.tanh".
  std::vector<std::string> disabled_rules = {};
  // If set, it is told of each step of a long pass. If it throws, the pass ends
  // with an error.
  std::function<void(std::string_view pass, std::string_view step)>
      on_progress = {};
  // Keeps a drawing of each rewrite and counterexample, for Report::ToHtml.
  bool draw = false;
};

// It owns copies of its options, passes and hooks, and keeps no reference to a
// module. It must not be changed while it runs.
class Pipeline {
 public:
  // Hooks run in the order they were added, for each run of a repeated pass
  // too. An error ends the pipeline. Their arguments last for the call.
  using BeforeHook = std::function<absl::Status(const Pass&, const Module&)>;
  // Not called for a pass that failed.
  using AfterHook =
      std::function<absl::Status(const PassReport&, const Module&)>;

  explicit Pipeline(PipelineOptions options = {})
      : options_(std::move(options)) {}

  const PipelineOptions& options() const { return options_; }

  Pipeline& Add(Pass pass);
  Pipeline& Add(const std::vector<Pass>& passes);
  Pipeline& BeforeEachPass(BeforeHook hook);
  Pipeline& AfterEachPass(AfterHook hook);

  // Runs the passes, after one called "raise-opset" if the target has an opset
  // and the module is not about to be converted to ONNX. If there is any pass,
  // types are inferred first. If they change the model, its format may add a
  // last pass, such as "copy-aliases".
  //
  // Pointers to the module's nodes, values, regions and functions may dangle
  // afterwards; Node::id is a weak handle. After an error the module may be
  // half changed and must not be saved. With built-in passes, several threads
  // may run one pipeline on a module each.
  absl::StatusOr<Report> Run(Module& module) const;

 private:
  friend class internal::PipelineRun;

  PipelineOptions options_;
  std::vector<Pass> passes_;
  std::vector<BeforeHook> before_hooks_;
  std::vector<AfterHook> after_hooks_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_PIPELINE_H_
