// The steps from a user's options to a pipeline, which the command, the Python
// package and the C API share.

#ifndef GRAPHIR_LIB_DRIVER_STEPS_H_
#define GRAPHIR_LIB_DRIVER_STEPS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/pass/pipeline.h"
#include "graphir/pass/registry.h"
#include "graphir/pattern/rule.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::driver {

// The built-in passes, whose options may name .npz files.
PassRegistry UsersPasses();

// The rules of all the files, in order.
absl::StatusOr<std::vector<Rule>> LoadRuleFiles(
    const std::vector<std::string>& paths);

// `list` may also name the passes in `own`. Those that it does not name come
// first, so that they see the model before the default passes change it.
absl::StatusOr<std::vector<Pass>> ParsePassList(std::string_view list,
                                                const Target& target,
                                                PassRegistry registry,
                                                const std::vector<Pass>& own);

// Whether anything would read PipelineOptions::model_inputs.
bool ReadsModelInputs(Check check, const std::vector<Pass>& passes);

// Converts `module` to the target's format, runs `passes`, and then partitions
// it if asked. It keeps no reference to the module.
Pipeline PipelineFor(const Module& module, PipelineOptions options,
                     const std::vector<Pass>& passes, bool partition);

// The HTML page of a run with `draw` and `explain`. Unless the user too has
// asked to `explain`, the near misses then leave the report.
std::string TakePage(Report& report, bool explain);

}  // namespace graphir::driver
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_DRIVER_STEPS_H_
