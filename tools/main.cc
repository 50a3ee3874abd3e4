// The `graphir` command: parses arguments and maps errors to exit statuses.

#include <csignal>
#include <exception>
#include <iostream>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/opset.h"
#include "tools/commands.h"

namespace graphir::tool {
namespace {

constexpr int kExitDifferent = 1;
constexpr int kExitRefused = 2;

void AddDevice(CLI::App& command, std::string& device) {
  command
      .add_option("--device", device,
                  "With cuda, compute on the GPU in the model's own types, and "
                  "compare with float64 on the CPU.")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->capture_default_str();
}

void AddSeed(CLI::App& command, uint64_t& seed) {
  command.add_option("--seed", seed, "Picks the inputs that are made up.")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""))
      ->capture_default_str();
}

void AddDumpFailed(CLI::App& command, std::string& folder) {
  command
      .add_option("--dump-failed", folder,
                  "For each failure, write both sides and the inputs into a "
                  "new folder here, for `verify` to replay.")
      ->type_name("DIR");
}

void AddLimits(CLI::App& command, Limits& limits) {
  const auto set = [&limits](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(text, absl::MaxSplits('=', 1));
      int64_t value = 0;
      if (!absl::SimpleAtoi(parts.second, &value))
        throw CLI::ValidationError("--limit " + text, "write it as NAME=100");
      if (const absl::Status status = limits.Set(parts.first, value);
          !status.ok())
        throw CLI::ValidationError("--limit", std::string(status.message()));
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--limit", set,
          "Change a limit that a message names. May be repeated.")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
}

void AddPluginOption(CLI::App& command, std::vector<std::string>& plugins) {
  command
      .add_option("--plugin", plugins,
                  "A shared library with more passes. May be repeated.")
      ->type_name("LIB")
      ->allow_extra_args(false);
}

void AddRepeatable(CLI::App& command, const std::string& option,
                   const std::string& form, std::vector<std::string>& texts,
                   const std::string& help) {
  command.add_option(option, texts, help + " May be repeated.")
      ->type_name(form)
      ->allow_extra_args(false);
}

void AddSizes(CLI::App& command, EditArguments& edits) {
  AddRepeatable(command, "--dim", "SYMBOL=N", edits.dims,
                "Fix the inputs' dimensions that have this name.");
  AddRepeatable(
      command, "--input-shape", "NAME=?x3", edits.input_shapes,
      "Fix or change the shape of an input; ? leaves a size as it is.");
}

void AddEdits(CLI::App& opt, OptArguments& arguments) {
  EditArguments& edits = arguments.edits;
  AddSizes(opt, edits);
  AddRepeatable(opt, "--input-value", "NAME=N", edits.input_values,
                "Replace an input by a number, true, false, or a list such as "
                "1,2,3.");
  opt.add_flag("--freeze-defaults", edits.freeze_defaults,
               "Make constants of the weights that are listed as inputs.");
  AddRepeatable(opt, "--drop-output", "NAME", edits.drop_outputs,
                "Remove an output, and what only it needs.");
  AddRepeatable(opt, "--rename-output", "OLD=NEW", edits.rename_outputs,
                "Rename an output.");
  AddRepeatable(opt, "--nhwc", "NAME", edits.nhwc,
                "Move the channels of this input or output last.");
  opt.add_flag("--strip-metadata", arguments.strip_metadata,
               "Leave out doc strings and metadata.");
  opt.add_flag("--side-file,!--no-side-file", arguments.side_file,
               "Write an ONNX model's weights to a side file, or into the "
               "model. By default they stay where they were.");
}

CLI::App* AddOpt(CLI::App& app, OptArguments& arguments) {
  CLI::App* opt =
      app.add_subcommand("opt", "Optimise a model and write it back.");
  opt->add_option("input", arguments.input,
                  "The model: ONNX, Circle, TFLite or .gir text.")
      ->required()
      ->type_name("FILE");
  opt->add_option("-o,--output", arguments.output,
                  "Where to write it: .onnx, .circle, .tflite or .gir. May be "
                  "the input.")
      ->required()
      ->type_name("FILE");
  opt->add_option("--passes", arguments.passes,
                  "Names from `graphir passes`, separated by commas, with "
                  "options in braces. "
                  "`default` is the target's list, `none` is nothing, and "
                  "`repeat(a,b)` runs until nothing changes.")
      ->type_name("LIST")
      ->capture_default_str();
  AddRepeatable(*opt, "--rules", "FILE", arguments.rule_files,
                "Rules to apply: first, or where the pass list says `rules`.");
  AddPluginOption(*opt, arguments.plugins);
  opt->add_option("--target", arguments.target,
                  "What will run the result: onnx, onnxruntime, webgpu, "
                  "circle, onert, onert-micro, tflite, or a target file, "
                  "FILE.json. By default, the output's format.")
      ->type_name("NAME");
  opt->add_option("--opset", arguments.opset,
                  "Raise the opset to at least this.")
      ->check(CLI::Range(int64_t{1}, kNewestOpset));
  opt->add_option("--max-opset", arguments.max_opset,
                  "Lower the opset to at most this.")
      ->check(CLI::Range(kOldestLoweredOpset, kNewestOpset));
  opt->add_flag(
      "--partition", arguments.partition,
      "Move what the target can run into functions, and leave the rest.");
  AddEdits(*opt, arguments);
  opt->add_option(
         "--check", arguments.check,
         "What to test for a counterexample: each rewrite, which is the "
         "default, or the whole model too.")
      ->check(CLI::IsMember({"off", "rewrites", "model"}));
  opt->add_option("--inputs", arguments.inputs,
                  "Calibrate approximations on these, and check the whole "
                  "model on them.")
      ->type_name("FILE.npz");
  AddSeed(*opt, arguments.seed);
  opt->add_flag("--allow-unchecked", arguments.allow_unchecked,
                "Also make the rewrites that cannot be checked.");
  AddDumpFailed(*opt, arguments.dump_failed);
  AddDevice(*opt, arguments.device);
  opt->add_option(
         "--max-rewrites", arguments.max_rewrites,
         "Make only the first N rewrites, to bisect for one that is at fault.")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber.description(""));
  AddRepeatable(*opt, "--disable-rule", "NAME", arguments.disabled_rules,
                "Leave out a rule, by its name in the summary.");
  opt->add_flag("--explain", arguments.explain,
                "Say why each near miss was not rewritten.");
  opt->add_option(
         "--report", arguments.report,
         "Also write the summary as JSON, or with drawings as FILE.html.")
      ->type_name("FILE");
  AddRepeatable(*opt, "--print-after", "PASS", arguments.print_after,
                "Print the graph to standard error after this pass, or after "
                "`all`.");
  opt->add_flag("--verify-each", arguments.verify_each,
                "Check the graph's structure after each pass.");
  opt->add_flag("-q,--quiet", arguments.quiet, "Print no summary.");
  AddLimits(*opt, arguments.limits);
  opt->footer(
      "Examples:\n"
      "  graphir opt model.onnx -o fast.onnx --opset 20\n"
      "  graphir opt model.onnx -o web.onnx --target webgpu\n"
      "  graphir opt model.onnx -o out.onnx --passes "
      "'split-concat{limit=4},dce'");
  return opt;
}

CLI::App* AddExtract(CLI::App& app, ExtractArguments& arguments) {
  CLI::App* extract =
      app.add_subcommand("extract", "Save a piece of a model as a model.");
  extract->add_option("input", arguments.input, "The model.")
      ->required()
      ->type_name("FILE");
  extract
      ->add_option("-o,--output", arguments.output, "Where to write the piece.")
      ->required()
      ->type_name("FILE");
  CLI::Option* from =
      extract
          ->add_option("--from", arguments.from,
                       "A value that becomes an input. May be repeated.")
          ->type_name("VALUE")
          ->allow_extra_args(false);
  CLI::Option* to = extract
                        ->add_option("--to", arguments.to,
                                     "A value that becomes an output, in place "
                                     "of the model's own. May be repeated.")
                        ->type_name("VALUE")
                        ->allow_extra_args(false);
  extract
      ->add_option("--part", arguments.part,
                   "A function, such as one that `opt --partition` has made.")
      ->type_name("NAME")
      ->excludes(from, to);
  AddLimits(*extract, arguments.limits);
  return extract;
}

CLI::App* AddPrint(CLI::App& app, PrintArguments& arguments) {
  CLI::App* print = app.add_subcommand("print", "Show a model.");
  print
      ->add_option("model", arguments.input,
                   "ONNX, Circle, TFLite or .gir text.")
      ->required()
      ->type_name("FILE");
  print
      ->add_option("--format", arguments.format,
                   "The .gir text, counts, or a drawing for Graphviz.")
      ->check(CLI::IsMember({"text", "summary", "dot"}))
      ->capture_default_str();
  print->add_flag(
      "--weights,!--no-weights", arguments.weights,
      "Print large tensors, or not. By default, not on a terminal.");
  print->add_flag("--types", arguments.types,
                  "Add inferred types as comments.");
  print->add_flag("--metadata", arguments.metadata,
                  "Also print doc strings and metadata.");
  AddSizes(*print, arguments.edits);
  AddLimits(*print, arguments.limits);
  return print;
}

CLI::App* AddRun(CLI::App& app, RunArguments& arguments) {
  CLI::App* run =
      app.add_subcommand("run", "Run a model on the reference kernels.");
  run->add_option("model", arguments.model,
                  "ONNX, Circle, TFLite or .gir text.")
      ->required()
      ->type_name("FILE");
  run->add_option("--inputs", arguments.inputs,
                  "NumPy arrays, keyed by the inputs' names.")
      ->type_name("FILE.npz");
  run->add_option("-o,--output", arguments.output,
                  "Where to write the outputs.")
      ->required()
      ->type_name("FILE.npz");
  run->add_option("--signature", arguments.signature,
                  "Run this signature of a Circle or TFLite model, with its "
                  "names for the arrays.")
      ->type_name("KEY");
  AddDevice(*run, arguments.device);
  AddLimits(*run, arguments.limits);
  return run;
}

CLI::App* AddVerify(CLI::App& app, VerifyArguments& arguments) {
  CLI::App* verify =
      app.add_subcommand("verify", "Test whether two models compute the same.");
  verify->add_option("first", arguments.first, "The reference.")
      ->required()
      ->type_name("FILE");
  verify
      ->add_option("second", arguments.second, "The model to hold against it.")
      ->required()
      ->type_name("FILE");
  CLI::Option* inputs = verify
                            ->add_option("--inputs", arguments.inputs,
                                         "Use these, and make none up.")
                            ->type_name("FILE.npz");
  verify
      ->add_option("--input-shape", arguments.input_shapes,
                   "The shape of a made-up input. May be repeated.")
      ->type_name("NAME=2x3")
      ->allow_extra_args(false)
      ->excludes(inputs);
  verify
      ->add_option("--signature", arguments.signature,
                   "Compare only this signature of Circle or TFLite models.")
      ->type_name("KEY");
  verify
      ->add_option("--min-cosine", arguments.budget.min_cosine,
                   "For a lossy model: the least cosine similarity of each "
                   "output.")
      ->type_name("C");
  verify
      ->add_option("--tolerance", arguments.budget.tolerance,
                   "For a lossy model: the largest error, as a fraction of the "
                   "output's largest magnitude.")
      ->type_name("T");
  AddSeed(*verify, arguments.seed);
  AddDumpFailed(*verify, arguments.dump_failed);
  AddDevice(*verify, arguments.device);
  AddLimits(*verify, arguments.limits);
  return verify;
}

CLI::App* AddDiff(CLI::App& app, DiffArguments& arguments) {
  CLI::App* diff =
      app.add_subcommand("diff", "Show how two models differ in structure.");
  diff->add_option("before", arguments.before, "The earlier model.")
      ->required()
      ->type_name("FILE");
  diff->add_option("after", arguments.after, "The later one.")
      ->required()
      ->type_name("FILE");
  AddLimits(*diff, arguments.limits);
  return diff;
}

CLI::App* AddTestRules(CLI::App& app, TestRulesArguments& arguments) {
  CLI::App* test = app.add_subcommand(
      "test-rules", "Test the rules of a file on instances of their patterns.");
  test->add_option("file", arguments.file, "The rule file.")
      ->required()
      ->type_name("FILE");
  AddSeed(*test, arguments.seed);
  return test;
}

int Main(int argc, char** argv) {
  CLI::App app("Loads, rewrites and saves machine-learning models.", "graphir");
  app.set_version_flag("--version", "graphir " GRAPHIR_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 done; 1 the models differ, or a rule is wrong; 2 "
      "refused, with the cause on "
      "standard error.");
  OptArguments opt_arguments;
  ExtractArguments extract_arguments;
  PrintArguments print_arguments;
  RunArguments run_arguments;
  VerifyArguments verify_arguments;
  DiffArguments diff_arguments;
  TestRulesArguments test_arguments;
  const CLI::App* opt = AddOpt(app, opt_arguments);
  const CLI::App* verify = AddVerify(app, verify_arguments);
  const CLI::App* diff = AddDiff(app, diff_arguments);
  const CLI::App* run = AddRun(app, run_arguments);
  const CLI::App* extract = AddExtract(app, extract_arguments);
  const CLI::App* print = AddPrint(app, print_arguments);
  const CLI::App* test_rules = AddTestRules(app, test_arguments);
  CLI::App* passes =
      app.add_subcommand("passes", "List the passes and their options.");
  std::vector<std::string> plugins;
  AddPluginOption(*passes, plugins);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitRefused;
  }

  absl::Status status;
  if (opt->parsed()) {
    status = Opt(opt_arguments);
  } else if (verify->parsed() || diff->parsed() || test_rules->parsed()) {
    const absl::StatusOr<bool> agree =
        verify->parsed() ? VerifyModels(verify_arguments)
        : diff->parsed() ? DiffModels(diff_arguments)
                         : TestRules(test_arguments);
    if (agree.ok() && !*agree) return kExitDifferent;
    status = agree.status();
  } else if (run->parsed()) {
    status = Run(run_arguments);
  } else if (extract->parsed()) {
    status = ExtractModel(extract_arguments);
  } else if (print->parsed()) {
    status = Print(print_arguments);
  } else if (passes->parsed()) {
    status = ListPasses(plugins);
  } else {
    std::cerr << app.help();
    return kExitRefused;
  }
  if (status.ok()) return 0;
  std::cerr << "graphir: " << status.message() << "\n";
  return absl::IsDataLoss(status) ? kExitDifferent : kExitRefused;
}

}  // namespace
}  // namespace graphir::tool

// OpenBLAS starts its threads when it is loaded, and they spin for a tenth of a
// second, which slows the cores that they share. This stops them, as it does
// before a fork; the first large product starts them again. It is null with any
// other BLAS.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int
blas_thread_shutdown_();

int main(int argc, char** argv) {
  if (blas_thread_shutdown_) blas_thread_shutdown_();
  std::ios::sync_with_stdio(false);
  // A limit on file sizes then fails the write, which cleans up after itself.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return graphir::tool::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "graphir: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "graphir: " << error.what() << "\n";
  }
  return graphir::tool::kExitRefused;
}
