// TFLite's metadata keeps its associated files, such as labels, in a zip
// archive at the end of the model. Its directory holds offsets from the start
// of the file, so it must be corrected when the archive moves.

#ifndef GRAPHIR_LIB_CIRCLE_ARCHIVE_H_
#define GRAPHIR_LIB_CIRCLE_ARCHIVE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/buffer.h"
#include "graphir/ir/tensor.h"

namespace graphir::circle {

// The members and the directory, with offsets from the archive's own start.
// Empty if `file` does not end in an archive. What precedes `first` belongs to
// the model.
absl::StatusOr<std::vector<Tensor>> FindArchive(const Buffer& file,
                                                uint64_t first);

// What to write for `archive` at offset `start` of a file.
absl::StatusOr<std::vector<Buffer>> PlaceArchive(
    const std::vector<Tensor>& archive, uint64_t start);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_ARCHIVE_H_
