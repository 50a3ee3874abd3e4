#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/convert/to_circle/steps.h"
#include "passes/legalize/planner.h"
#include "passes/legalize/sweep.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

std::string RowOf(std::string_view way, const std::vector<Op>& ops) {
  std::vector<std::string> names;
  for (const Op op : ops) names.push_back(op.ToString());
  std::ranges::sort(names);
  std::string row = absl::StrCat("| ", way, " |");
  for (const std::string& name : names) absl::StrAppend(&row, " `", name, "`");
  return row + " |\n";
}

TEST_CASE("the manual lists the operators that convert to Circle") {
  const Target target = TfliteTarget();
  std::vector<Op> lowered;
  for (const auto& [op, lowering] : target.lowerings) lowered.push_back(op);
  std::vector<Op> decomposed = legalize::DecomposedOperators();
  for (const Op op : legalize::InlinedOperators()) decomposed.push_back(op);
  std::erase_if(decomposed, [](Op op) { return op == Op("Shape"); });
  std::erase_if(decomposed,
                [&](Op op) { return target.lowerings.contains(op); });
  const std::string table =
      RowOf("Written as builtins", lowered) + RowOf("Decomposed", decomposed) +
      RowOf("Resolved, or subgraphs", to_circle::ResolvedOperators());

  // The compiler may know this file by a path from the build folder.
  const std::filesystem::path page =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() /
      std::filesystem::path(__FILE__).parent_path() / "../../docs/convert.md";
  std::ifstream file(page);
  REQUIRE(file.is_open());
  std::ostringstream manual;
  manual << file.rdbuf();
  CHECK_THAT(manual.str(), ContainsSubstring(table));
}

}  // namespace
}  // namespace graphir
