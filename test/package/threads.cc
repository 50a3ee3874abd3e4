// threads RULES MODEL...
//
// Several threads each take every model through import, one shared pipeline and
// export. It is for ThreadSanitizer, and fails too if their results differ.

#include <barrier>
#include <iostream>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "graphir/circle/export.h"
#include "graphir/eval/compare.h"
#include "graphir/eval/inputs.h"
#include "graphir/io/model_file.h"
#include "graphir/onnx/export.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/support/status.h"
#include "graphir/text/printer.h"

namespace {

using namespace graphir;  // NOLINT(google-build-using-namespace)

constexpr int kNumThreads = 3;

template <typename T>
T OrDie(absl::StatusOr<T> result) {
  if (!result.ok()) std::cerr << result.status() << "\n";
  GRAPHIR_CHECK(result.ok());
  return *std::move(result);
}

Pipeline PipelineFor(const Target& target, const std::vector<Rule>& rules) {
  Pipeline pipeline(
      {.target = target, .check = Check::kModel, .explain = true});
  pipeline.Add(ApplyRules(rules));
  pipeline.Add(OrDie(BuiltinPasses().Parse("default", target)));
  return pipeline;
}

// Runs `work` on all threads at once, and returns what each made. A thread that
// came late would be ordered after the others by any lock that they had held,
// which hides races.
template <typename Work>
auto Together(const Work& work) {
  std::vector<std::optional<decltype(work(0))>> results(kNumThreads);
  std::barrier start(kNumThreads);
  std::vector<std::thread> threads;
  for (int index = 0; index < kNumThreads; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      results[index].emplace(work(index));
    });
  }
  for (std::thread& thread : threads) thread.join();
  return results;
}

template <typename Work>
std::string Agreed(const Work& work) {
  const auto results = Together(work);
  for (const auto& result : results) GRAPHIR_CHECK(result == results[0]);
  return results[0].value_or("");
}

void Exercise(const std::string& path, const std::vector<Rule>& rules) {
  const bool is_onnx = path.ends_with(".onnx");
  const Pipeline pipeline = PipelineFor(
      OrDie(FindBuiltinTarget(is_onnx ? "onnxruntime" : "circle")), rules);

  // The threads go first, so that they race for whatever is made on first use.
  auto modules = Together([&](int) { return OrDie(LoadModel(path)); });
  const auto reports =
      Together([&](int i) { return OrDie(pipeline.Run(*modules[i])); });
  Agreed([&](int i) {
    return OrDie(is_onnx ? ExportOnnx(*modules[i]) : ExportCircle(*modules[i]));
  });
  std::cout << Agreed([&](int i) { return ToText(*modules[i]); });

  // All of them only read this one.
  const Module source = OrDie(LoadModel(path));
  Agreed([&](int i) {
    const Comparison comparison =
        OrDie(Compare(source, *modules[i], OrDie(GenerateInputs(source))));
    GRAPHIR_CHECK(comparison.equal());
    return ToText(source) + comparison.ToText();
  });
  std::cout << reports[0].value_or(Report{}).ToText();
}

}  // namespace

int main(int argc, char** argv) {
  GRAPHIR_CHECK(argc > 2);
  const std::vector<Rule> rules = OrDie(LoadRules(argv[1]));
  for (int i = 2; i < argc; ++i) Exercise(argv[i], rules);
}
