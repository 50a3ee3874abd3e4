// Plain-text tables for people.

#ifndef GRAPHIR_LIB_TEXT_TABLE_H_
#define GRAPHIR_LIB_TEXT_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace graphir {

using TableRow = std::vector<std::string>;

// Aligns the columns: those in [1, 1 + num_numeric) to the right, others left.
std::string FormatTable(const std::vector<TableRow>& rows, size_t num_numeric);

// "812 B", "86.1 MiB".
std::string FormatBytes(int64_t bytes);
// "812", "4.1 G".
std::string FormatCount(int64_t count);

}  // namespace graphir

#endif  // GRAPHIR_LIB_TEXT_TABLE_H_
