#include "graphir/eval/device.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lib/text/table.h"

namespace graphir {

std::string DeviceReport::ToText() const {
  std::string text = absl::StrCat("device: ", name, "\n");
  std::vector<TableRow> rows = {{"on the device", "runs", "worst error"}};
  for (const auto& [op, usage] : computed) {
    rows.push_back({"  " + op, absl::StrCat(usage.runs),
                    absl::StrFormat("%.2e", usage.worst_error)});
  }
  text += computed.empty() ? "nothing ran on it\n" : FormatTable(rows, 2);
  rows = {{"fell back to the CPU", "runs"}};
  for (const auto& [op, reasons] : fallbacks) {
    for (const auto& [reason, runs] : reasons)
      rows.push_back({"  " + op, absl::StrCat(runs), reason});
  }
  return text + (fallbacks.empty() ? "nothing fell back to the CPU\n"
                                   : FormatTable(rows, 1));
}

}  // namespace graphir
