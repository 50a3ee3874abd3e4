// The options of custom operators, which are bytes of their own format.

#include <array>
#include <cstdint>

#include "graphir/ops/circle_tensors.h"

namespace graphir::circle {

// They are LiteRT's TfLiteTransposeConvParams, as it lies in memory.
absl::StatusOr<Attributes> TransposeConvOptions(const Node& custom) {
  constexpr int32_t kSame = 1;
  constexpr int32_t kValid = 2;
  const auto* bytes = custom.attributes().Get<Tensor>("custom_options");
  std::array<int32_t, 4> fields = {};
  if (bytes)
    bytes->bytes().copy(reinterpret_cast<char*>(fields.data()), sizeof(fields));
  const auto [padding, stride_w, stride_h, activation] = fields;
  if ((padding != kSame && padding != kValid) || activation != 0)
    return absl::UnimplementedError("its custom options are not supported");
  return Attributes{{"padding", padding == kSame ? "SAME" : "VALID"},
                    {"stride_w", stride_w},
                    {"stride_h", stride_h}};
}

}  // namespace graphir::circle
