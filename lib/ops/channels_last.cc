#include "graphir/ops/channels_last.h"

#include <algorithm>

#include "graphir/ir/builder.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/ops/dialect.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

Ints ChannelsLastOrder(const Type& type) {
  const int64_t rank = std::ssize(type.dims());
  return OrderMoving(rank, 1, rank - 1);
}

Type WithChannelsLast(const Type& type) {
  return Type::Tensor(type.element_type(),
                      Permuted(type.dims(), ChannelsLastOrder(type)));
}

absl::Status CheckIsImage(const Graph& graph, const std::string& name) {
  std::vector<std::string> known;
  std::vector<const Value*> named;
  for (const Value* input : graph.inputs()) {
    if (known.emplace_back(input->name()) == name) named.push_back(input);
  }
  const bool is_input = !named.empty();
  for (const GraphOutput& output : graph.outputs()) {
    if (known.emplace_back(output.name()) == name)
      named.push_back(&output.value());
  }
  if (named.empty()) return UnknownName("input or output", name, known);
  const auto failure = [&](const auto&... reason) {
    return Invalid("cannot move the channels of ", Quote(name), ": ",
                   reason...);
  };
  const Value& value = *named.front();
  if (named.size() > 1) return failure("several ends have that name");
  if (value.is_pinned()) return failure("the model's annotations name it");
  if (is_input && (value.initializer() || value.sparse_initializer()))
    return failure("it has a default");
  const size_t rank = value.type().dims().size();
  if (!value.type().is_tensor() || rank < 3 || rank > 5)
    return failure("it is ", value.type().ToString(), ", not of rank 3 to 5");
  return absl::OkStatus();
}

void MoveChannelsOfInput(Value& input) {
  Graph& graph = input.graph();
  const Type type = input.type();
  const Builder builder =
      graph.nodes().empty() ? Builder(graph) : Builder(*graph.nodes().begin());
  Node& back = builder.Create(
      {ops::kTranspose, {}, {{"perm", InverseOrder(ChannelsLastOrder(type))}}});
  input.ReplaceAllUsesWith(*back.output(0));
  back.SetInputs({&input});
  back.output(0)->set_type(type);
  input.set_declared_type(WithChannelsLast(type));
}

void MoveChannelsOfOutput(Graph& graph, GraphOutput& output) {
  Value& value = output.value();
  Value* moved = Builder(graph).Call(
      ops::kTranspose, {&value}, {{"perm", ChannelsLastOrder(value.type())}});
  moved->set_name(output.name());
  if (value.name() == output.name()) value.set_name("");
  output.set_value(*moved);
  output.set_declared_type(WithChannelsLast(value.type()));
}

}  // namespace

absl::Status MoveChannelsLast(Module& module,
                              const std::vector<std::string>& names) try {
  if (names.empty()) return absl::OkStatus();
  if (Dialect::Of(module))
    return Invalid("only the channels of an ONNX model can be moved last");
  InferTypes(module);
  Graph& graph = module.main();
  for (const std::string& name : names)
    GRAPHIR_RETURN_IF_ERROR(CheckIsImage(graph, name));
  for (Value* input : graph.inputs()) {
    if (std::ranges::count(names, input->name()) > 0)
      MoveChannelsOfInput(*input);
  }
  for (GraphOutput& output : graph.outputs()) {
    if (std::ranges::count(names, output.name()) > 0)
      MoveChannelsOfOutput(graph, output);
  }
  InferTypes(module);
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
