// The subcommands of `graphir`, apart from the parsing of their arguments.

#ifndef GRAPHIR_TOOLS_COMMANDS_H_
#define GRAPHIR_TOOLS_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/compare.h"
#include "graphir/ir/limits.h"
#include "tools/edit_arguments.h"

namespace graphir::tool {

struct OptArguments {
  std::string input;
  std::string output;
  std::string passes = "default";
  std::vector<std::string> rule_files;
  std::vector<std::string> plugins;
  std::vector<std::string> print_after;
  std::string target;  // If empty, that of the output's format.
  int64_t opset = 0;
  int64_t max_opset = 0;
  bool partition = false;
  EditArguments edits;
  bool strip_metadata = false;
  std::optional<bool> side_file;
  std::string check;  // If empty, "model" with inputs and else "rewrites".
  std::string inputs;
  uint64_t seed = 0;
  bool allow_unchecked = false;
  std::string dump_failed;
  std::string device = "cpu";
  std::string report;
  std::optional<int64_t> max_rewrites;
  std::vector<std::string> disabled_rules;
  bool explain = false;
  bool verify_each = false;
  bool quiet = false;
  Limits limits;
};

struct ExtractArguments {
  std::string input;
  std::string output;
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::string part;
  Limits limits;
};

struct PrintArguments {
  std::string input;
  std::string format = "text";
  std::optional<bool> weights;
  bool types = false;
  bool metadata = false;
  EditArguments edits;  // Only its sizes.
  Limits limits;
};

struct RunArguments {
  std::string model;
  std::string inputs;
  std::string output;
  std::string signature;
  std::string device = "cpu";
  Limits limits;
};

struct VerifyArguments {
  std::string first;
  std::string second;
  std::string inputs;
  std::vector<std::string> input_shapes;
  ErrorBudget budget;
  uint64_t seed = 0;
  std::string dump_failed;
  std::string signature;
  std::string device = "cpu";
  Limits limits;
};

struct DiffArguments {
  std::string before;
  std::string after;
  Limits limits;
};

struct TestRulesArguments {
  std::string file;
  uint64_t seed = 0;
};

absl::Status Opt(const OptArguments& arguments);
absl::Status ExtractModel(const ExtractArguments& arguments);
absl::Status Print(const PrintArguments& arguments);
absl::Status Run(const RunArguments& arguments);
// Returns whether the models agree.
absl::StatusOr<bool> VerifyModels(const VerifyArguments& arguments);
// Returns whether they have the same structure.
absl::StatusOr<bool> DiffModels(const DiffArguments& arguments);
// Returns whether no rule gave a wrong result.
absl::StatusOr<bool> TestRules(const TestRulesArguments& arguments);
absl::Status ListPasses(const std::vector<std::string>& plugins);

}  // namespace graphir::tool

#endif  // GRAPHIR_TOOLS_COMMANDS_H_
