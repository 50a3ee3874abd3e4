// Decodes the tensors that are neither constants nor results.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/pass/refuse.h"
#include "graphir/support/status.h"
#include "lib/ir/limits.h"
#include "lib/text/literal_parser.h"

namespace graphir::circle {
namespace {

// In a sparse tensor, some axes may be cut into blocks, which adds an inner
// axis for each. The axes are then walked in a stated order, and each is either
// dense or lists the places that it has, as in the CSR format.
struct Level {
  int64_t size;
  int64_t stride;  // In the dense tensor.
  bool is_dense = true;
  Ints segments = {};
  Ints indices = {};
};

void RequireValid(bool holds) { Require(holds, "its sparsity is damaged"); }

// The numbers of the format field `name`, which may be absent.
Ints Numbers(const Value& value, const std::string& name) {
  const std::string* text =
      value.notes().FindFormatField("circle.sparsity." + name);
  if (!text) return {};
  const Attribute field = ParseAttributeValue(*text).value_or("");
  if (const auto* number = field.get_if<int64_t>()) return {*number};
  if (const auto* numbers = field.get_if<Ints>()) return *numbers;
  const auto* data = field.get_if<Tensor>();
  RequireValid(data && IsInteger(data->element_type()));
  return data->ToInts();
}

std::vector<Level> LevelsOf(const Value& value, const Ints& dims) {
  const Ints order = Numbers(value, "traversal_order");
  const Ints blocked = Numbers(value, "block_map");
  const int64_t rank = std::ssize(dims);
  RequireValid(order.size() == dims.size() + blocked.size() &&
               std::ranges::is_permutation(order, Iota(std::ssize(order))));
  const auto field = [](size_t level, const char* name) {
    return absl::StrCat("dim_metadata.", level, ".", name);
  };
  std::vector<Level> axes(order.size(), {1, 1});
  for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= dims[axis--])
    axes[axis] = {dims[axis], stride};
  for (size_t level = 0; level < order.size(); ++level) {
    if (order[level] < rank) continue;
    const int64_t outer = blocked[order[level] - rank];
    const Ints size = Numbers(value, field(level, "dense_size"));
    RequireValid(outer >= 0 && outer < rank && size.size() == 1 &&
                 size[0] > 0 && axes[outer].size % size[0] == 0);
    axes[order[level]] = {size[0], axes[outer].stride};
    axes[outer] = {axes[outer].size / size[0], axes[outer].stride * size[0]};
  }
  std::vector<Level> levels = Permuted(axes, order);
  for (size_t i = 0; i < levels.size(); ++i) {
    levels[i].is_dense =
        !value.notes().FindFormatField("circle.sparsity." + field(i, "format"));
    levels[i].segments = Numbers(value, field(i, "array_segments.values"));
    levels[i].indices = Numbers(value, field(i, "array_indices.values"));
  }
  return levels;
}

// Where each stored element lies in the dense tensor.
Ints PlacesOf(const std::vector<Level>& levels, int64_t most) {
  Ints places = {0};
  for (const Level& level : levels) {
    Ints inner;
    RequireValid(level.is_dense || level.segments.size() > places.size());
    for (size_t i = 0; i < places.size(); ++i) {
      const int64_t first = level.is_dense ? 0 : level.segments[i];
      const int64_t end = level.is_dense ? level.size : level.segments[i + 1];
      RequireValid(first >= 0 &&
                   (level.is_dense || end <= std::ssize(level.indices)));
      for (int64_t at = first; at < end; ++at) {
        const int64_t index = level.is_dense ? at : level.indices[at];
        RequireValid(index >= 0 && index < level.size &&
                     std::ssize(inner) < most);
        inner.push_back(places[i] + index * level.stride);
      }
    }
    places = std::move(inner);
  }
  return places;
}

void Densify(const Value& value, std::string_view data, const Ints& dims,
             int64_t width, std::string& dense) {
  RequireValid(!dense.empty());
  const Ints places =
      PlacesOf(LevelsOf(value, dims), std::ssize(dense) / width);
  RequireValid(std::ssize(places) * width == std::ssize(data));
  for (int64_t i = 0; i < std::ssize(places); ++i)
    data.copy(&dense[places[i] * width], width, i * width);
}

bool IsReadAgain(const Value& variable) {
  const auto changes = [](const Use& use) {
    return use.user() &&
           std::ranges::count(StateOperands(*use.user()), use.index()) > 0;
  };
  return variable.graph().function() ||
         (!variable.has_one_use() &&
          std::ranges::any_of(variable.uses(), changes));
}

// LiteRT heeds the zero point of a variable only in int8.
char FirstByte(const Value& variable) {
  const std::optional<Quantization> own = ViewQuantization(variable);
  const bool is_shifted = variable.type().element_type() == ElementType::kI8 &&
                          own && own->is_per_tensor();
  return static_cast<char>(is_shifted ? own->zero_points[0] : 0);
}

}  // namespace

std::vector<size_t> StateOperands(const Node& node) {
  if (node.op().domain() != kDomain) return {};
  if (node.op().name() == "SVDF") return {4};
  if (node.op().name() == "UNIDIRECTIONAL_SEQUENCE_LSTM") return {18, 19};
  return {};
}

absl::StatusOr<Tensor> StoredData(const Node& stored) {
  const Value* value = stored.output(0);
  const auto* data = stored.attributes().Get<Tensor>("data");
  if (!value ||
      !value->notes().FindFormatField(data ? "circle.sparsity.traversal_order"
                                           : "circle.is_variable"))
    return absl::UnimplementedError("encoded data is not supported");
  if (!data && IsReadAgain(*value))
    return absl::UnimplementedError(
        "a variable tensor that is read after it has changed is not supported");
  const Type& type = value->declared_type();
  const int64_t width = BitWidth(type.element_type()) / 8;
  if (!type.is_static() || width == 0)
    return absl::UnimplementedError(
        absl::StrCat("a stored ", type.ToString(), " is not supported"));
  Ints dims;
  for (const Dim dim : type.dims()) dims.push_back(dim.size());
  GRAPHIR_ASSIGN_OR_RETURN(const int64_t count, CountElements(dims));
  const Limits& limits = stored.graph().module().limits();
  if (count > limits.run_bytes / width)
    return OverLimit(absl::StrCat("a dense ", type.ToString(), " is too large"),
                     limits, &Limits::run_bytes);
  std::string dense(count * width, data ? '\0' : FirstByte(*value));
  if (data)
    GRAPHIR_RETURN_IF_ERROR(
        Attempt([&] { Densify(*value, data->bytes(), dims, width, dense); }));
  return Tensor::FromBytes(type.element_type(), std::move(dims),
                           Buffer(std::move(dense)));
}

}  // namespace graphir::circle
