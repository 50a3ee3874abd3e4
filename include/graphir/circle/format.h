// The two FlatBuffers formats that share Circle's operators.

#ifndef GRAPHIR_CIRCLE_FORMAT_H_
#define GRAPHIR_CIRCLE_FORMAT_H_

#include <cstdint>
#include <optional>
#include <string_view>

#pragma GCC visibility push(default)
namespace graphir {

enum class CircleFormat : uint8_t { kCircle, kTflite };

// "Circle" or "TFLite". The view is of static text.
std::string_view ToString(CircleFormat format);

// The format whose identifier the file has, if any. Nothing else is checked.
std::optional<CircleFormat> IdentifyCircle(std::string_view bytes);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_CIRCLE_FORMAT_H_
