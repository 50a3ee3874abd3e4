// One call of optimize, run or verify.

#include "absl/cleanup/cleanup.h"
#include "bindings/python/native/bindings.h"
#include "bindings/python/native/callbacks.h"
#include "graphir/edit/edits.h"
#include "graphir/edit/metadata.h"
#include "graphir/eval/compare.h"
#include "graphir/eval/evaluator.h"
#include "graphir/io/counterexample_files.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/inference.h"
#include "graphir/pass/pipeline.h"
#include "graphir/pattern/self_test.h"
#include "graphir/support/status.h"
#include "graphir/targets/target_file.h"
#include "lib/driver/formats.h"
#include "lib/driver/steps.h"
#include "nanobind/stl/function.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/tuple.h"

namespace graphir::python {
namespace {

NamedData DataFromPython(const Dict& data) {
  NamedData converted;
  for (const auto [name, datum] : data)
    converted[nb::cast<std::string>(name)] = DatumFromPython(datum);
  return converted;
}

Dict DataToPython(const NamedData& data) {
  Dict converted;
  for (const auto& [name, datum] : data)
    converted[nb::cast(name)] = DatumToPython(&datum);
  return converted;
}

// Python's kernels before the CPU's. A run asks for one at each node, which is
// the chance to stop it.
class Kernels final : public Backend {
 public:
  explicit Kernels(Callbacks& callbacks) : callbacks_(callbacks) {}

  void Register(Op op, Kernel kernel) { own_.Register(op, std::move(kernel)); }

  const Kernel* Find(Op op) const override {
    if (!callbacks_.CheckInterrupt().ok()) return &stop_;
    const Kernel* kernel = own_.Find(op);
    return kernel ? kernel : CpuKernels().Find(op);
  }

 private:
  Callbacks& callbacks_;
  KernelTable own_;
  Kernel stop_ = [this](KernelContext&) { return callbacks_.CheckInterrupt(); };
};

class Job {
 public:
  using RuleSpec = std::tuple<Rule, std::vector<std::string>,
                              std::optional<Callback>, std::optional<Callback>>;

  Job() = default;
  Job(const Job&) = delete;

  void AddOperator(const std::string& name, int64_t version,
                   const Callback& kernel, const Callback& infer,
                   bool elementwise) {
    const Op op = ParseOp(name);
    if (op.domain().empty())
      throw Error("operator " + name + " needs a domain, as in acme." + name);
    if (domains_.Find(op.domain()).value_or(version) != version)
      throw Error("the operators of " + op.domain() + " differ in version");
    domains_.Set(op.domain(), version);
    OpInfo info{Effect::kNone, callbacks_.TypeRuleOf(infer)};
    if (elementwise) info.traits = {Trait::kElementwise};
    infos_.emplace_back(op, std::move(info));
    kernels_->Register(op, callbacks_.KernelOf(kernel));
  }

  // Comes after the operators and before the passes. `target` is a name, a
  // path, or the text of a target file.
  void SetTarget(const std::string& target, bool is_text, int64_t opset,
                 int64_t max_opset, bool partitions) {
    const TargetOptions options{opset, max_opset};
    target_ = Unwrap(is_text ? ParseTarget(target, options)
                             : FindTarget(target, options));
    partitions_ = partitions;
    for (const auto& [domain, version] : domains_)
      target_.domains.Set(domain, version);
    for (const auto& [op, info] : infos_) {
      if (!target_.legal.empty() && target_.legal.FormsOf(op).empty())
        target_.legal.Allow(op);
    }
  }

  void AddDecompositions(const std::vector<RuleSpec>& specs) {
    for (const RuleSpec& spec : specs)
      target_.decompositions.push_back(AsDecomposition(RuleOf(spec)));
  }

  void AddBuiltins(const std::string& list) {
    for (Pass& pass : Unwrap(driver::UsersPasses().Parse(list, target_)))
      passes_.push_back(std::move(pass));
  }

  void AddRules(const std::vector<RuleSpec>& specs) {
    std::vector<Rule> rules;
    rules.reserve(specs.size());
    for (const RuleSpec& spec : specs) rules.push_back(RuleOf(spec));
    passes_.push_back(ApplyRules(std::move(rules), "rules"));
  }

  void AddRecurrence(
      const std::string& name, const pattern::Pattern& input,
      const std::vector<std::pair<pattern::Pattern, pattern::Pattern>>& states,
      const Callback& replace) {
    Recurrence recurrence =
        Recurrence(name, input).ReplaceWith(callbacks_.WriterOf(replace));
    recurrence.states = states;
    passes_.push_back(ApplyRecurrence(recurrence, name));
  }

  void LimitRewrites(std::optional<int64_t> most,
                     std::vector<std::string> disabled) {
    max_rewrites_ = most;
    disabled_rules_ = std::move(disabled);
  }

  void AddNodePass(const std::string& name, const Callback& function) {
    passes_.push_back(callbacks_.NodePass(name, function));
  }

  void AddModulePass(const std::string& name, const Callback& function) {
    passes_.push_back(callbacks_.ModulePass(name, function));
  }

  // For the checks of optimize and verify.
  void SetTrials(const std::optional<Dict>& inputs, uint64_t seed,
                 const std::optional<std::string>& dump_failed) {
    if (inputs) trials_ = {DataFromPython(*inputs)};
    seed_ = seed;
    if (dump_failed) on_counterexample_ = SaveCounterexamplesIn(*dump_failed);
  }

  // Returns the report as text, as JSON, and as HTML if that is asked for.
  std::tuple<std::string, std::string, std::string> Optimize(
      const ModelPtr& model, const Edits& edits, bool strip_metadata,
      const std::string& check, bool require_checked, bool explain, bool html,
      const Callback& progress) {
    const Check scope = check == "off"     ? Check::kOff
                        : check == "model" ? Check::kModel
                                           : Check::kRewrites;
    if (!trials_.empty() && !driver::ReadsModelInputs(scope, passes_)) {
      throw nb::value_error(("inputs are for the whole model, which check='" +
                             check + "' does not run")
                                .c_str());
    }
    PipelineOptions options{.target = target_,
                            .check = scope,
                            .require_checked = require_checked,
                            .model_inputs = trials_,
                            .backend = kernels_,
                            .explain = explain || html,
                            .seed = seed_,
                            .on_counterexample = on_counterexample_,
                            .max_rewrites = max_rewrites_,
                            .disabled_rules = disabled_rules_,
                            .on_progress = callbacks_.ProgressOf(progress),
                            .draw = html};

    Module& module = model->BeginPipeline();
    Pipeline pipeline =
        driver::PipelineFor(module, std::move(options), passes_, partitions_);
    pipeline.AfterEachPass([&](const PassReport&, const Module&) {
      return callbacks_.CheckInterrupt();
    });
    Report report;
    {
      bool succeeded = false;
      callbacks_.set_model(model);
      const absl::Cleanup end = [&] {
        model->EndPipeline(succeeded, !report.passes.empty());
        callbacks_.set_model(nullptr);
      };
      report = callbacks_.Unlocked([&]() -> absl::StatusOr<Report> {
        if (!infos_.empty()) TeachOperators(module);
        GRAPHIR_RETURN_IF_ERROR(
            ApplyEdits(module, edits, {kernels_, require_checked}));
        absl::StatusOr<Report> done = pipeline.Run(module);
        if (done.ok() && strip_metadata) StripMetadata(module);
        return done;
      });
      succeeded = true;
    }
    model->set_format(driver::FormatOfOptimized(module, target_));
    std::string page;
    if (html) {
      const LockScope unlocked(LockScope::Kind::kReleased);
      page = driver::TakePage(report, explain);
    }
    return {report.ToText(), report.ToJson(), std::move(page)};
  }

  Dict Run(Model& model, const Dict& inputs, const std::string& signature) {
    const NamedData data = DataFromPython(inputs);
    const Model::Reading reading(model);
    const NamedData outputs = callbacks_.Unlocked([&] {
      return Evaluate(reading.module(), data,
                      {.backend = kernels_, .signature = signature});
    });
    return DataToPython(outputs);
  }

  // Returns whether they agree, each output's worst error, its cosine if that
  // was measured, inputs on which they do not agree, and the text.
  using Measures = std::map<std::string, double>;
  std::tuple<bool, Measures, Measures, std::optional<Dict>, std::string> Verify(
      Model& first, Model& second, const InputShapes& shapes,
      const std::string& signature, const ErrorBudget& budget) {
    const Model::Reading a(first);
    const Model::Reading b(second);
    const Comparison comparison = callbacks_.Unlocked([&] {
      return Compare(a.module(), b.module(), trials_,
                     {.backend = kernels_,
                      .signature = signature,
                      .shapes = shapes,
                      .seed = seed_,
                      .budget = budget});
    });
    Measures errors;
    Measures cosines;
    for (const OutputComparison& output : comparison.outputs) {
      errors[output.name] = output.worst_error;
      if (output.cosine) cosines[output.name] = *output.cosine;
    }
    std::optional<Dict> failing;
    if (comparison.failing_inputs)
      failing = DataToPython(*comparison.failing_inputs);
    return {comparison.equal(), std::move(errors), std::move(cosines),
            std::move(failing), comparison.ToText()};
  }

  // Returns whether it is never wrong, how many instances passed, and the text.
  std::tuple<bool, int64_t, std::string> SelfTestRule(const Rule& rule) {
    SelfTestOptions options = ThoroughOptionsFor(rule);
    options.registry = WithOperators(*OnnxOpRegistry());
    options.backend = kernels_;
    options.seed = seed_;
    const SelfTestReport report =
        callbacks_.Unlocked([&] { return SelfTest(rule, options); });
    return {report.is_never_wrong(), report.passed,
            report.ToText(/*brief=*/true)};
  }

 private:
  Rule RuleOf(const RuleSpec& spec) {
    auto [rule, names, where, replace] = spec;
    if (where) {
      rule = rule.Where("the rule's condition to hold",
                        callbacks_.PredicateOf(*where, names));
    }
    if (replace)
      rule = rule.ReplaceWith(callbacks_.ReplacementOf(*replace, names));
    return rule;
  }

  std::shared_ptr<const OpRegistry> WithOperators(
      const OpRegistry& base) const {
    auto registry = std::make_shared<OpRegistry>(base);
    for (const auto& [op, info] : infos_) registry->Register(op, info);
    return registry;
  }

  void TeachOperators(Module& module) const {
    module.set_op_registry(WithOperators(OpRegistry::Of(module)));
    // The module will forget the operators, but its outputs must keep types.
    InferTypes(module);
    for (GraphOutput& output : module.main().outputs()) {
      if (!output.declared_type().is_known())
        output.set_declared_type(output.value().type());
    }
  }

  Callbacks callbacks_;
  Opsets domains_;
  std::vector<std::pair<Op, OpInfo>> infos_;
  std::shared_ptr<Kernels> kernels_ = std::make_shared<Kernels>(callbacks_);
  Target target_ = OnnxTarget();
  bool partitions_ = false;
  std::vector<Pass> passes_;
  std::vector<NamedData> trials_;
  uint64_t seed_ = 0;
  CounterexampleHook on_counterexample_;
  std::optional<int64_t> max_rewrites_;
  std::vector<std::string> disabled_rules_;
};

}  // namespace

void BindJob(nb::module_& module) {
  nb::class_<Site>(module, "Site")
      .def("use", &Site::Use)
      .def("constant", &Site::Constant)
      .def("emit",
           [](Site& self, const std::string& op,
              const std::vector<std::optional<size_t>>& inputs,
              const Dict& attributes, size_t num_outputs) {
             return self.Emit(op, inputs, AttributesFromPython(attributes),
                              num_outputs);
           })
      .def("branch", &Site::If)
      .def("loop", &Site::Loop)
      .def("type_of", &Site::TypeOf)
      .def("replace", &Site::Replace)
      .def("insert_after", &Site::InsertAfter)
      .def("cover", &Site::Cover)
      .def("allow_unchecked", &Site::AllowUnchecked)
      .def("refuse", &Site::Refuse);

  nb::class_<Edits>(module, "Edits")
      .def(nb::init<>())
      .def_rw("dims", &Edits::dims)
      .def_rw("input_shapes", &Edits::input_shapes)
      .def_rw("input_values", &Edits::input_values)
      .def_rw("freeze_defaults", &Edits::freeze_defaults)
      .def_rw("drop_outputs", &Edits::drop_outputs)
      .def_rw("rename_outputs", &Edits::rename_outputs)
      .def_rw("channels_last", &Edits::channels_last);
  module.attr("DECLARED_SIZE") = kDeclaredSize;

  nb::class_<ErrorBudget>(module, "ErrorBudget")
      .def(nb::init<std::optional<double>, std::optional<double>>(),
           nb::arg("min_cosine").none(), nb::arg("tolerance").none());

  nb::class_<Job>(module, "Job")
      .def(nb::init<>())
      .def("add_operator", &Job::AddOperator)
      .def("set_target", &Job::SetTarget)
      .def("add_decompositions", &Job::AddDecompositions)
      .def("add_builtins", &Job::AddBuiltins)
      .def("add_rules", &Job::AddRules)
      .def("add_recurrence", &Job::AddRecurrence)
      .def("limit_rewrites", &Job::LimitRewrites, nb::arg("most").none(),
           nb::arg("disabled"))
      .def("add_node_pass", &Job::AddNodePass)
      .def("add_module_pass", &Job::AddModulePass)
      .def("set_trials", &Job::SetTrials, nb::arg("inputs").none(),
           nb::arg("seed"), nb::arg("dump_failed").none())
      .def("optimize", &Job::Optimize)
      .def("run", &Job::Run)
      .def("verify", &Job::Verify)
      .def("self_test", &Job::SelfTestRule);
}

}  // namespace graphir::python
