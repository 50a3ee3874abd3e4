#include "test/fuzz/targets.h"

#include <unistd.h>
#include <zip.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/eval/inputs.h"
#include "graphir/io/npz.h"
#include "graphir/onnx/import.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/legalize.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/pattern/self_test.h"
#include "graphir/targets/target_file.h"
#include "test/fuzz/formats.h"

namespace graphir::fuzz {
namespace {

// Something for most passes and many rules to find.
constexpr std::string_view kSmallModel = R"(
  opset 24
  graph main(%x: f32[n, 2]) {
    %dense = MatMul(%x, f32[2, 2] {1, 2, -3, 0.5})
    %biased = Add(%dense, f32[2] {0.25, 4})
    %sigmoid = Sigmoid(%biased)
    %silu = Mul(%biased, %sigmoid)
    %gelu = Gelu(%silu)
    %relu = Relu(%gelu)
    %neg = Neg(%relu)
    %wide = Concat(%x, %silu, %gelu, %relu, %neg) {axis = 1}
    %a, %b = Split(%wide) {axis = 1, num_outputs = 2}
    %shares = Softmax(%a) {axis = -1}
    %log = Log(%shares)
    %ones = ConstantOfShape(i64[1] {5}) {value = f32[1] {1}}
    %norm = LayerNormalization(%b, %ones, %ones)
    return %log, %norm
  })";

Module SmallModel() { return *Read(kSmallModel, ModelFormat::kText); }

template <ModelFormat kFormat>
void FuzzModel(Trial& trial) {
  ExerciseModel(trial, [&] { return Read(trial.bytes, kFormat); });
}

void FuzzRules(Trial& trial) {
  const absl::StatusOr<std::vector<Rule>> rules = ParseRules(trial.bytes);
  if (!trial.Accepts(rules.status()) || rules->empty()) return;
  for (const Rule& rule : *rules)
    RequireOk(rule.Validate(), "a parsed rule is valid");
  Module module = SmallModel();
  Optimize(trial, module, OnnxTarget(), {ApplyRules(*rules)});
  // Few rules match that model, but each matches instances of its own pattern.
  trial.Accepts(SelfTest(rules->back(), {.element_types = {ElementType::kF32},
                                         .registry = OnnxOpRegistry(),
                                         .spellings = 2})
                    .status());
}

void FuzzPassList(Trial& trial) {
  // No path that a fuzzer makes up is opened.
  static const PassRegistry kRegistry =
      BuiltinPasses({.load_arrays = [](const std::string&) {
        return GenerateInputs(SmallModel())->front();
      }});
  static const std::vector<Target> kTargets = BuiltinTargets();
  const Target& target = kTargets[trial.bytes.size() % kTargets.size()];
  const absl::StatusOr<std::vector<Pass>> passes =
      kRegistry.Parse(trial.bytes, target);
  if (!trial.Accepts(passes.status())) return;
  Module module = SmallModel();
  Optimize(trial, module, target, *passes);
}

void FuzzTargetFile(Trial& trial) {
  absl::StatusOr<Target> target = ParseTarget(trial.bytes);
  if (!trial.Accepts(target.status()) || target->format != "onnx") return;
  target->has_fallback = true;
  Module module = SmallModel();
  Optimize(trial, module, *target, {Legalize(), Partition()});
}

void WriteArchiveOf(std::string_view array, const std::string& path) {
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  Require(archive, "the temporary folder can be written", path);
  zip_file_add(archive, "x.npy",
               zip_source_buffer(archive, array.data(), array.size(), 0), 0);
  Require(zip_close(archive) == 0, "the temporary folder has room", path);
}

void RequireSavedUnchanged(Trial& trial, const NamedData& arrays,
                           const std::string& path) {
  if (!trial.Accepts(SaveNpz(arrays, path))) return;
  const absl::StatusOr<NamedData> again = LoadNpz(path);
  RequireOk(again.status(), "saved arrays load");
  for (const auto& [name, array] : arrays) {
    const auto found = again->find(name);
    Require(found != again->end() && *found->second.tensor() == *array.tensor(),
            "arrays are saved unchanged", name);
  }
}

// A mutated archive rarely keeps its checksums, so an input may also be a bare
// array, which is put into one.
void FuzzNpz(Trial& trial) {
  const std::string path = std::filesystem::temp_directory_path() /
                           absl::StrCat("graphir-fuzz-", getpid(), ".npz");
  if (trial.bytes.starts_with('\x93')) {
    WriteArchiveOf(trial.bytes, path);
  } else {
    std::ofstream(path, std::ios::binary) << trial.bytes;
  }
  const absl::StatusOr<NamedData> arrays = LoadNpz(path, kSmallLimits);
  if (trial.Accepts(arrays.status()))
    RequireSavedUnchanged(trial, *arrays, path);
  std::filesystem::remove(path);
}

constexpr FuzzTarget kFuzzTargets[] = {
    {"onnx", FuzzModel<ModelFormat::kOnnx>, ModelFormat::kOnnx},
    {"circle", FuzzModel<ModelFormat::kCircle>, ModelFormat::kCircle},
    {"gir", FuzzModel<ModelFormat::kText>, ModelFormat::kText},
    {"rules", FuzzRules},
    {"target", FuzzTargetFile},
    {"npz", FuzzNpz},
    {"passes", FuzzPassList}};

}  // namespace

const FuzzTarget& TargetNamed(std::string_view name) {
  for (const FuzzTarget& target : kFuzzTargets) {
    if (target.name == name) return target;
  }
  std::cerr << "There is no target '" << name << "'. These are:";
  for (const FuzzTarget& target : kFuzzTargets) std::cerr << " " << target.name;
  std::cerr << "\n";
  std::exit(2);
}

}  // namespace graphir::fuzz
