#include "tools/commands.h"

#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/io/model_file.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/support/status.h"
#include "graphir/text/dot.h"
#include "graphir/text/printer.h"
#include "graphir/text/summary.h"

namespace graphir::tool {
namespace {

namespace fs = std::filesystem;

absl::Status CheckReportSpares(const OptArguments& arguments,
                               const Module& module) {
  std::vector<std::string> models = module.source_files();
  models.insert(models.end(), {arguments.input, arguments.output,
                               arguments.output + ".data"});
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

}  // namespace

absl::Status Opt(const OptArguments& arguments) {
  // Faults in the arguments are found before a large model is read.
  GRAPHIR_RETURN_IF_ERROR(FormatForPath(arguments.output).status());
  GRAPHIR_ASSIGN_OR_RETURN(
      const Target target,
      FindBuiltinTarget(arguments.target, {.opset = arguments.opset}));
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Pass> passes,
                           BuiltinPasses().Parse(arguments.passes, target));
  Pipeline pipeline({.target = target,
                     .explain = arguments.explain,
                     .verify_each = arguments.verify_each});
  pipeline.Add(passes);

  GRAPHIR_ASSIGN_OR_RETURN(Module module,
                           LoadModel(arguments.input, {.infer_types = false}));
  const absl::StatusOr<Report> report = pipeline.Run(module);
  if (!report.ok()) {
    return {report.status().code(),
            absl::StrCat(arguments.input, ": ", report.status().message())};
  }
  // The report goes first, so that any failure leaves the output as it was.
  if (!arguments.report.empty()) {
    GRAPHIR_RETURN_IF_ERROR(CheckReportSpares(arguments, module));
    GRAPHIR_RETURN_IF_ERROR(SaveFile(report->ToJson(), arguments.report));
  }
  GRAPHIR_RETURN_IF_ERROR(SaveModel(module, arguments.output));
  if (!arguments.quiet) std::cout << report->ToText();
  return absl::OkStatus();
}

absl::Status Print(const PrintArguments& arguments) {
  GRAPHIR_ASSIGN_OR_RETURN(const Module module, LoadModel(arguments.input));
  if (arguments.format == "summary") {
    std::cout << ToSummary(module);
  } else if (arguments.format == "dot") {
    std::cout << ToDot(module);
  } else {
    PrintText(
        module, [](std::string_view piece) { std::cout << piece; },
        {.weights = arguments.weights.value_or(isatty(STDOUT_FILENO) == 0),
         .inferred_types = arguments.types});
  }
  if (!std::cout.flush())
    return absl::UnavailableError("cannot write to standard output");
  return absl::OkStatus();
}

void ListPasses() {
  const PassRegistry registry = BuiltinPasses();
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
}

}  // namespace graphir::tool
