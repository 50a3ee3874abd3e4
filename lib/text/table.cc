#include "lib/text/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace graphir {
namespace {

// `number` is at least `step`, the ratio of each prefix to the one before it.
std::string WithPrefix(int64_t number, double step) {
  double scaled = static_cast<double>(number) / step;
  const char* prefix = "KMGTPE";
  while (scaled >= step) {
    scaled /= step;
    ++prefix;
  }
  return absl::StrFormat("%.1f %c", scaled, *prefix);
}

}  // namespace

std::string FormatTable(const std::vector<TableRow>& rows, size_t num_numeric) {
  // A wider cell sticks out, so that one huge name does not pad every row.
  constexpr size_t kMostWidth = 200;
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kMostWidth)
        widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], row[i].size()),
                                ' ');
      const bool right = i >= 1 && i <= num_numeric;
      absl::StrAppend(&line, right ? padding : "", row[i], right ? "" : padding,
                      "  ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string FormatBytes(int64_t bytes) {
  return bytes < 1024 ? absl::StrCat(bytes, " B")
                      : WithPrefix(bytes, 1024) + "iB";
}

std::string FormatCount(int64_t count) {
  return count < 1000 ? absl::StrCat(count) : WithPrefix(count, 1000);
}

}  // namespace graphir
