#include "passes/cleanup/layout/order.h"

#include <cstring>
#include <string>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "passes/common/builtins.h"

namespace graphir::layout {

bool LieAlike(const Order& a, const Order& b, std::span<const Dim> dims) {
  const auto without_units = [&](Order order) {
    std::erase_if(order, [&](int64_t axis) {
      return axis < std::ssize(dims) && dims[axis] == 1;
    });
    return order;
  };
  return without_units(a) == without_units(b);
}

bool IsTranspose(const Node& node) {
  static const Op kBuiltin = builtins::Named("TRANSPOSE");
  return node.op() == ops::kTranspose ||
         (node.op() == kBuiltin && node.input(0) &&
          node.input(0)->type().dims().size() <= builtins::kMostTransposedAxes);
}

std::optional<Order> OrderOf(const Node* node, const Graph& graph) {
  if (!node || &node->graph() != &graph || !IsTranspose(*node))
    return std::nullopt;
  std::optional<TransposeView> view = ViewTranspose(*node);
  if (!view || node->output(0)->is_pinned()) return std::nullopt;
  return std::move(view->permutation);
}

Tensor Transposed(const Tensor& data, const Order& order) {
  const Ints dims = Permuted(data.dims(), order);
  const size_t rank = dims.size();
  if (data.num_elements() == 0 ||
      LieAlike(order, Iota(rank), data.type().dims()))
    return data.Reshaped(dims);
  const int64_t width = BitWidth(data.element_type()) / 8;
  Ints strides(rank, width);
  for (size_t axis = rank - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * data.dims()[axis];
  strides = Permuted(strides, order);

  const char* const source = data.bytes().data();
  std::string bytes(data.bytes().size(), '\0');
  Ints index(rank);
  int64_t from = 0;
  for (size_t to = 0; to < bytes.size(); to += width) {
    std::memcpy(&bytes[to], source + from, width);
    for (size_t axis = rank; axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < dims[axis]) break;
      from -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
  data.buffer().Evict();
  return Tensor::FromBytes(data.element_type(), dims, Buffer(std::move(bytes)))
      .value();
}

}  // namespace graphir::layout
