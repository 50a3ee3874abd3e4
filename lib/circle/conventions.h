// What the importer hands on to the exporter, beyond graphir/ops/circle.h.

#ifndef GRAPHIR_LIB_CIRCLE_CONVENTIONS_H_
#define GRAPHIR_LIB_CIRCLE_CONVENTIONS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "graphir/ops/circle.h"
#include "lib/circle/schema.h"

namespace graphir::circle {

// Fields of a table. Those of nested tables have names with dots.
using Fields = std::vector<NamedAttribute>;

// Format fields of a value: the name of a type that is no ElementType, and a
// number by which fields name the tensor. Values of one graph with the same
// number are the states of one variable.
inline constexpr std::string_view kTypeKey = "circle.type";
inline constexpr std::string_view kIdKey = "circle.id";
// Of a node: its tables of options, if not those that DefaultOptions gives.
inline constexpr std::string_view kOptionsKey = "circle.options";
// Of an entry graph that came after a function: its index.
inline constexpr std::string_view kIndexKey = "circle.index";

// Attributes of a node. Its last outputs are its intermediates.
inline constexpr std::string_view kCustomOptions = "custom_options";
inline constexpr std::string_view kNumIntermediates = "num_intermediates";
inline constexpr std::string_view kStoredData = "data";

// Attributes of the module: that the file leaves tensors without names, and
// that data follows the FlatBuffer.
inline constexpr std::string_view kNamesUnstated = "names_unstated";
inline constexpr std::string_view kBuffersOutside = "buffers_outside";

// As `deprecated_builtin_code`, it means that the code is in `builtin_code`.
inline constexpr int kWideCode = 127;
// An offset of 0 or 1 means that there is no data after the FlatBuffer.
inline constexpr uint64_t kLeastOutsideOffset = 2;

// The function that the subgraph with this index is read into.
Op SubgraphOp(size_t index);

// kUnknown for a type that graphir only carries.
ElementType ElementTypeOf(std::string_view tensor_type);
std::optional<std::string_view> TensorTypeOf(ElementType element);

// A file has a size for an unknown dimension too. If that is not 1, it is kept
// as the dimension's denotation.
std::string DenoteSize(int32_t size);
int32_t DenotedSize(std::string_view denotation);

// The options table that an operator gets if its node has no kOptionsKey. Null
// if the table has no scalar field, and `attributes` sets none of its others.
const TableInfo* DefaultOptions(const Choice& builtin,
                                const Attributes& attributes);

// Each field becomes a format field, with "circle." before its name and its
// value as in the text form. Text that starts with a capital is not quoted.
void AddFormatFields(const Fields& fields, Notes& notes);
// The reverse, for all such format fields but `others`.
absl::StatusOr<Fields> ParseFormatFields(
    const Notes& notes, std::initializer_list<std::string_view> others = {});
// The format field `key` as a number.
absl::StatusOr<std::optional<int32_t>> FindNumber(const Notes& notes,
                                                  std::string_view key);

Tensor BytesTensor(Buffer bytes);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_CONVENTIONS_H_
