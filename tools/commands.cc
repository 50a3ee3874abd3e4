#include "tools/commands.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "graphir/edit/edits.h"
#include "graphir/edit/metadata.h"
#include "graphir/eval/compare.h"
#include "graphir/eval/evaluator.h"
#include "graphir/io/counterexample_files.h"
#include "graphir/io/model_file.h"
#include "graphir/io/npz.h"
#include "graphir/ir/clone.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/extract.h"
#include "graphir/pass/pipeline.h"
#include "graphir/pass/plugin_loader.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/pattern/self_test.h"
#include "graphir/support/status.h"
#include "graphir/targets/target_file.h"
#include "graphir/text/diff.h"
#include "graphir/text/dot.h"
#include "graphir/text/printer.h"
#include "graphir/text/summary.h"
#include "lib/driver/steps.h"
#include "tools/device.h"
#include "tools/progress.h"

namespace graphir::tool {
namespace {

namespace fs = std::filesystem;

absl::Status InFile(const absl::Status& status, const std::string& path) {
  return status.ok() ? status
                     : absl::Status(status.code(),
                                    absl::StrCat(path, ": ", status.message()));
}

// None without a path, which asks for inputs to be made up.
absl::StatusOr<std::vector<NamedData>> LoadTrials(const std::string& path,
                                                  const Limits& limits) {
  if (path.empty()) return std::vector<NamedData>();
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData given, LoadNpz(path, limits));
  return std::vector<NamedData>{given};
}

absl::Status CheckReportSpares(const OptArguments& arguments,
                               const Module& module) {
  std::vector<std::string> models = module.source_files();
  models.insert(models.end(), arguments.rule_files.begin(),
                arguments.rule_files.end());
  models.insert(models.end(), {arguments.target, arguments.input,
                               arguments.output, arguments.output + ".data"});
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  for (const std::string& model : models) {
    if (resolved(model) == resolved(arguments.report)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the report would overwrite ", model));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<PassRegistry> RegistryWith(
    const std::vector<std::string>& plugins) {
  PassRegistry registry = driver::UsersPasses();
  for (const std::string& path : plugins)
    GRAPHIR_RETURN_IF_ERROR(LoadPlugin(path, registry));
  return registry;
}

absl::StatusOr<std::vector<Pass>> PassesFor(const OptArguments& arguments,
                                            const Target& target) {
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Rule> rules,
                           driver::LoadRuleFiles(arguments.rule_files));
  GRAPHIR_ASSIGN_OR_RETURN(PassRegistry registry,
                           RegistryWith(arguments.plugins));
  std::vector<Pass> own;
  if (arguments.rule_files.empty()) {
    GRAPHIR_RETURN_IF_ERROR(registry.Register(
        {.name = "rules", .create = [](const PassOptions&) {
           return absl::InvalidArgumentError("it needs --rules FILE");
         }}));
  } else {
    own.push_back(ApplyRules(std::move(rules), "rules"));
  }
  return driver::ParsePassList(arguments.passes, target, std::move(registry),
                               own);
}

// A repeated pass is printed after its first run, and after each that changed
// anything.
Pipeline::AfterHook PrinterAfter(const std::vector<std::string>& names) {
  return [&names, seen = std::set<std::string>()](
             const PassReport& pass, const Module& module) mutable {
    const bool wanted = std::ranges::count(names, pass.name) +
                            std::ranges::count(names, "all") >
                        0;
    if (wanted && (seen.insert(pass.name).second || pass.changed)) {
      Module shown = Clone(module);
      StripMetadata(shown);
      std::cerr << "// After " << pass.name << "\n"
                << ToText(shown, {.weights = false});
    }
    return absl::OkStatus();
  };
}

// Only a run shows the steps of a conversion, and those that a pipeline adds.
absl::Status CheckPrinted(const std::vector<std::string>& names,
                          const Report& report) {
  for (const std::string& name : names) {
    if (name == "all" ||
        std::ranges::count(report.passes, name, &PassReport::name) > 0)
      continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "--print-after ", name, ": no such pass ran; the summary lists them"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Target> TargetFor(const OptArguments& arguments,
                                 ModelFormat format, bool from_circle) {
  const char* usual = format == ModelFormat::kCircle ||
                              (format == ModelFormat::kText && from_circle)
                          ? "circle"
                      : format == ModelFormat::kTflite ? "tflite"
                                                       : "onnx";
  GRAPHIR_ASSIGN_OR_RETURN(
      Target target,
      FindTarget(arguments.target.empty() ? usual : arguments.target,
                 {.opset = arguments.opset, .max_opset = arguments.max_opset}));
  if (format != ModelFormat::kText &&
      target.domains.Find(circle::kDomain).has_value() ==
          (format == ModelFormat::kOnnx)) {
    return absl::InvalidArgumentError(
        absl::StrCat("target ", target.name, " cannot write ", arguments.output,
                     ": leave out --target, or change the extension"));
  }
  // Whatever operators it holds, ONE's runtimes will run the file.
  if (format == ModelFormat::kCircle && target.format == "tflite")
    target.finish = CircleTarget().finish;
  return target;
}

bool WantsPage(const OptArguments& arguments) {
  return absl::EndsWithIgnoreCase(arguments.report, ".html");
}

absl::StatusOr<PipelineOptions> OptionsFor(const OptArguments& arguments) {
  const bool has_inputs = !arguments.inputs.empty();
  const Check check =
      arguments.check == "off" ? Check::kOff
      : arguments.check == "model" || (arguments.check.empty() && has_inputs)
          ? Check::kModel
          : Check::kRewrites;
  PipelineOptions options{.check = check,
                          .require_checked = !arguments.allow_unchecked,
                          .explain = arguments.explain || WantsPage(arguments),
                          .verify_each = arguments.verify_each,
                          .seed = arguments.seed,
                          .max_rewrites = arguments.max_rewrites,
                          .disabled_rules = arguments.disabled_rules,
                          .draw = WantsPage(arguments)};
  GRAPHIR_ASSIGN_OR_RETURN(options.device, OpenDevice(arguments.device));
  GRAPHIR_ASSIGN_OR_RETURN(options.model_inputs,
                           LoadTrials(arguments.inputs, arguments.limits));
  if (!arguments.dump_failed.empty())
    options.on_counterexample = SaveCounterexamplesIn(arguments.dump_failed);
  return options;
}

}  // namespace

absl::Status Opt(const OptArguments& arguments) {
  // Faults in the arguments are found before a large model is read.
  GRAPHIR_ASSIGN_OR_RETURN(const ModelFormat format,
                           FormatForPath(arguments.output));
  GRAPHIR_ASSIGN_OR_RETURN(PipelineOptions options, OptionsFor(arguments));
  GRAPHIR_ASSIGN_OR_RETURN(Target target,
                           TargetFor(arguments, format, /*from_circle=*/false));
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Pass> passes,
                           PassesFor(arguments, target));
  if (!arguments.inputs.empty() &&
      !driver::ReadsModelInputs(options.check, passes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--inputs are for the whole model, which --check ",
                     arguments.check, " does not run"));
  }
  GRAPHIR_ASSIGN_OR_RETURN(const Edits edits, ParseEdits(arguments.edits));
  if (arguments.side_file.has_value() && format != ModelFormat::kOnnx) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot write ", arguments.output, ": only ONNX has side files"));
  }

  Progress progress(!arguments.quiet && arguments.print_after.empty());
  progress.Show("loading");
  GRAPHIR_ASSIGN_OR_RETURN(
      Module module, LoadModel(arguments.input, {.infer_types = false,
                                                 .limits = arguments.limits}));
  if (circle::IsCircle(module) && format == ModelFormat::kText) {
    GRAPHIR_ASSIGN_OR_RETURN(
        target, TargetFor(arguments, format, /*from_circle=*/true));
    GRAPHIR_ASSIGN_OR_RETURN(passes, PassesFor(arguments, target));
  }
  GRAPHIR_RETURN_IF_ERROR(
      InFile(ApplyEdits(module, edits,
                        {.require_checked = !arguments.allow_unchecked}),
             arguments.input));
  options.target = target;
  options.on_progress = [&](std::string_view pass, std::string_view step) {
    progress.Show(absl::StrCat(pass, ": ", step));
  };
  Pipeline pipeline = driver::PipelineFor(module, std::move(options), passes,
                                          arguments.partition);
  pipeline.AfterEachPass(PrinterAfter(arguments.print_after));
  pipeline.BeforeEachPass([&](const Pass& pass, const Module& current) {
    progress.Show(
        absl::StrCat(pass.name(), " on ", current.num_nodes(), " nodes"));
    return absl::OkStatus();
  });
  progress.Show("preparing");
  absl::StatusOr<Report> report = pipeline.Run(module);
  GRAPHIR_RETURN_IF_ERROR(InFile(report.status(), arguments.input));
  GRAPHIR_RETURN_IF_ERROR(CheckPrinted(arguments.print_after, *report));
  // The report goes first, so that any failure leaves the output as it was.
  if (!arguments.report.empty()) {
    GRAPHIR_RETURN_IF_ERROR(CheckReportSpares(arguments, module));
    progress.Show("reporting");
    GRAPHIR_RETURN_IF_ERROR(SaveFile(
        WantsPage(arguments) ? driver::TakePage(*report, arguments.explain)
                             : report->ToJson(),
        arguments.report));
  }
  progress.Show("saving");
  if (arguments.strip_metadata) StripMetadata(module);
  GRAPHIR_RETURN_IF_ERROR(
      SaveModel(module, arguments.output, {.side_file = arguments.side_file}));
  progress.Stop();
  if (!arguments.quiet) std::cout << report->ToText();
  // The process is about to end, which frees a large graph at once.
  static const absl::NoDestructor kLeft(std::move(module));
  return absl::OkStatus();
}

absl::Status ExtractModel(const ExtractArguments& arguments) {
  GRAPHIR_RETURN_IF_ERROR(FormatForPath(arguments.output).status());
  GRAPHIR_ASSIGN_OR_RETURN(
      const Module whole,
      LoadModel(arguments.input, {.limits = arguments.limits}));
  const absl::StatusOr<Module> piece =
      arguments.part.empty() ? Extract(whole, {arguments.from, arguments.to})
                             : ExtractPart(whole, arguments.part);
  GRAPHIR_RETURN_IF_ERROR(InFile(piece.status(), arguments.input));
  return SaveModel(*piece, arguments.output);
}

absl::Status Print(const PrintArguments& arguments) {
  GRAPHIR_ASSIGN_OR_RETURN(const Edits edits, ParseEdits(arguments.edits));
  GRAPHIR_ASSIGN_OR_RETURN(
      Module module, LoadModel(arguments.input, {.limits = arguments.limits}));
  GRAPHIR_RETURN_IF_ERROR(InFile(
      ApplyEdits(module, edits, {.require_checked = false}), arguments.input));
  if (arguments.format == "summary") {
    std::cout << ToSummary(module);
  } else if (arguments.format == "dot") {
    std::cout << ToDot(module);
  } else {
    const bool hides_metadata = !arguments.metadata && StripMetadata(module);
    PrintText(
        module, [](std::string_view piece) { std::cout << piece; },
        {.weights = arguments.weights.value_or(isatty(STDOUT_FILENO) == 0),
         .inferred_types = arguments.types});
    if (hides_metadata)
      std::cout << "\n// Metadata is left out; --metadata prints it.\n";
  }
  if (!std::cout.flush())
    return absl::UnavailableError("cannot write to standard output");
  return absl::OkStatus();
}

absl::Status Run(const RunArguments& arguments) {
  if (!absl::EndsWithIgnoreCase(arguments.output, ".npz")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot write ", arguments.output, ": the name must end in .npz"));
  }
  GRAPHIR_ASSIGN_OR_RETURN(const auto device, OpenDevice(arguments.device));
  GRAPHIR_ASSIGN_OR_RETURN(
      const Module module,
      LoadModel(arguments.model,
                {.infer_types = false, .limits = arguments.limits}));
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData inputs,
                           arguments.inputs.empty()
                               ? NamedData()
                               : LoadNpz(arguments.inputs, arguments.limits));
  Progress progress;
  progress.Show("running");
  const absl::StatusOr<NamedData> outputs = Evaluate(
      module, inputs, {.backend = device, .signature = arguments.signature});
  GRAPHIR_RETURN_IF_ERROR(InFile(outputs.status(), arguments.model));
  GRAPHIR_RETURN_IF_ERROR(SaveNpz(*outputs, arguments.output));
  progress.Stop();
  if (device) std::cout << device->report().ToText();
  return absl::OkStatus();
}

absl::StatusOr<bool> VerifyModels(const VerifyArguments& arguments) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto device, OpenDevice(arguments.device));
  GRAPHIR_ASSIGN_OR_RETURN(
      const Module first,
      LoadModel(arguments.first, {.limits = arguments.limits}));
  GRAPHIR_ASSIGN_OR_RETURN(
      const Module second,
      LoadModel(arguments.second, {.limits = arguments.limits}));
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<NamedData> trials,
                           LoadTrials(arguments.inputs, arguments.limits));
  GRAPHIR_ASSIGN_OR_RETURN(const InputShapes shapes,
                           ParseShapes(arguments.input_shapes));
  Progress progress;
  progress.Show("running both models");
  const absl::StatusOr<Comparison> comparison =
      Compare(first, second, trials,
              {.device = device,
               .signature = arguments.signature,
               .shapes = shapes,
               .seed = arguments.seed,
               .budget = arguments.budget});
  progress.Stop();
  if (!comparison.ok()) {
    const bool may_help = arguments.inputs.empty() &&
                          absl::IsInvalidArgument(comparison.status());
    return absl::Status(
        comparison.status().code(),
        absl::StrCat(comparison.status().message(),
                     may_help ? "\nThe inputs were made up; --input-shape or "
                                "--inputs may help."
                              : ""));
  }
  std::cout << comparison->ToText();
  if (device) std::cout << "\n" << device->report().ToText();
  if (comparison->failing_inputs && !arguments.dump_failed.empty()) {
    GRAPHIR_RETURN_IF_ERROR(SaveCounterexamplesIn(arguments.dump_failed)(
        {"verify", comparison->counterexample, first, second,
         *comparison->failing_inputs}));
  }
  return comparison->equal();
}

absl::StatusOr<bool> DiffModels(const DiffArguments& arguments) {
  const LoadOptions options{.infer_types = false, .limits = arguments.limits};
  GRAPHIR_ASSIGN_OR_RETURN(const Module before,
                           LoadModel(arguments.before, options));
  GRAPHIR_ASSIGN_OR_RETURN(const Module after,
                           LoadModel(arguments.after, options));
  const std::string text = Diff(before, after);
  std::cout << text;
  return text.empty();
}

absl::StatusOr<bool> TestRules(const TestRulesArguments& arguments) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Rule> rules,
                           LoadRules(arguments.file));
  int num_wrong = 0;
  int num_untested = 0;
  for (const Rule& rule : rules) {
    SelfTestOptions options = ThoroughOptionsFor(rule);
    options.registry = OnnxOpRegistry();
    options.seed = arguments.seed;
    GRAPHIR_ASSIGN_OR_RETURN(const SelfTestReport report,
                             SelfTest(rule, options));
    std::cout << report.ToText(/*brief=*/true) << "\n";
    num_wrong += report.is_never_wrong() ? 0 : 1;
    num_untested += report.is_never_wrong() && report.passed == 0 ? 1 : 0;
  }
  std::cout << "rules: " << std::ssize(rules) - num_wrong - num_untested
            << " passed, " << num_wrong << " wrong, " << num_untested
            << " untested\n";
  return num_wrong == 0;
}

absl::Status ListPasses(const std::vector<std::string>& plugins) {
  GRAPHIR_ASSIGN_OR_RETURN(const PassRegistry registry, RegistryWith(plugins));
  for (const PassInfo& pass : registry.passes()) {
    std::cout << pass.name << "\n    " << pass.summary << "\n";
    for (const OptionInfo& option : pass.options) {
      std::cout << "    {" << option.name << "="
                << ToString(option.default_value) << "}  " << option.help
                << "\n";
    }
  }
  std::cout << "\ndefault\n";
  for (const Target& target : BuiltinTargets()) {
    std::cout << "    --target " << target.name << ": " << target.default_passes
              << "\n";
  }
  return absl::OkStatus();
}

}  // namespace graphir::tool
