// Prints the least seconds that Evaluate takes over several runs of a model.
// bench/evaluator.py drives it.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>

#include "absl/strings/numbers.h"
#include "graphir/eval/evaluator.h"
#include "graphir/io/model_file.h"
#include "graphir/io/npz.h"
#include "graphir/support/status.h"

namespace graphir {
namespace {

absl::Status Time(const std::string& model, const std::string& arrays,
                  int runs) {
  using Clock = std::chrono::steady_clock;
  GRAPHIR_ASSIGN_OR_RETURN(const Module module, LoadModel(model));
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData inputs, LoadNpz(arrays));
  Clock::duration least = Clock::duration::max();
  for (int i = 0; i < runs; ++i) {
    const Clock::time_point start = Clock::now();
    GRAPHIR_RETURN_IF_ERROR(Evaluate(module, inputs).status());
    least = std::min(least, Clock::now() - start);
  }
  std::cout << std::chrono::duration<double>(least).count() << "\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace graphir

int main(int argc, char** argv) {
  int runs = 0;
  const absl::Status status =
      argc == 4 && absl::SimpleAtoi(argv[3], &runs) && runs > 0
          ? graphir::Time(argv[1], argv[2], runs)
          : absl::InvalidArgumentError("give it MODEL INPUTS.npz RUNS");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 2;
}
