#include "lib/circle/validation.h"

#include <string_view>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

absl::Status CheckCallee(const Node& node, std::string_view attribute,
                         size_t inputs, size_t outputs) {
  const auto* callee = node.attributes().Get<FunctionRef>(attribute);
  if (!callee) return Invalid(Describe(node), " has no ", attribute);
  const Graph& body = node.graph().module().FindFunction(callee->op)->body();
  if (body.inputs().size() == inputs && body.outputs().size() == outputs)
    return absl::OkStatus();
  return Invalid(Describe(node), " needs a ", attribute, " with ", inputs,
                 " inputs and ", outputs, " outputs, but that has ",
                 body.inputs().size(), " and ", body.outputs().size());
}

}  // namespace

// A node without options names no subgraphs, and is passed through unchecked.
absl::Status CheckControlFlow(const Node& node) {
  const size_t inputs = node.inputs().size();
  const size_t outputs = node.outputs().size();
  if (node.op() == kWhile && node.attributes().Find("body_subgraph")) {
    GRAPHIR_RETURN_IF_ERROR(CheckCallee(node, "cond_subgraph", inputs, 1));
    return CheckCallee(node, "body_subgraph", inputs, outputs);
  }
  if (!node.attributes().Find("then_subgraph")) return absl::OkStatus();
  if (inputs == 0) return Invalid(Describe(node), " has no condition");
  GRAPHIR_RETURN_IF_ERROR(
      CheckCallee(node, "then_subgraph", inputs - 1, outputs));
  return CheckCallee(node, "else_subgraph", inputs - 1, outputs);
}

absl::Status CheckScales(size_t count, int64_t axis,
                         std::span<const int32_t> shape) {
  // Old converters gave a bias the axis of its filter.
  if (shape.size() == 1) axis = 0;
  if (count <= 1 || shape.empty() ||
      (axis >= 0 && axis < std::ssize(shape) &&
       std::cmp_equal(shape[axis], count)))
    return absl::OkStatus();
  return Invalid("its ", count, " quantisation scales do not fit axis ", axis,
                 " of its shape");
}

}  // namespace graphir::circle
