#include "graphir/pass/node_reader.h"

#include <algorithm>

#include "graphir/ir/module.h"
#include "lib/ir/limits.h"

namespace graphir {
namespace {

constexpr std::string_view kUsuallyKnown = "sizes, axes and indices";

}  // namespace

Value* NodeReader::input(size_t index) const {
  RequireWellFormed(node_.input(index) != nullptr);
  return node_.input(index);
}

std::vector<Value*> NodeReader::inputs() const {
  RequireWellFormed(std::ranges::count(node_.inputs(), nullptr) == 0);
  return {node_.inputs().begin(), node_.inputs().end()};
}

Tensor NodeReader::Known(size_t index) const {
  return KnownData(input(index), kUsuallyKnown);
}

Ints NodeReader::KnownInts(size_t index) const {
  return graphir::KnownInts(input(index), kUsuallyKnown);
}

void NodeReader::RequireAllRead() const {
  for (const NamedAttribute& attribute : node_.attributes()) {
    Require(std::ranges::count(read_, attribute.name) > 0,
            "has the unsupported option ", attribute.name);
  }
}

void NodeReader::RequireRoom(double num_numbers, double num_nodes) const {
  // It is copied and converted on its way into the model, and through the
  // check.
  constexpr double kBytesPerNumber = 32;
  // Any site may add so many, however large the module is.
  constexpr double kFewNodes = 16;
  const Module& module = node_.graph().module();
  const Limits& limits = module.limits();
  if (num_numbers * kBytesPerNumber > limits.check_bytes)
    Refuse(OverLimit("needs too long a table", limits, &Limits::check_bytes)
               .message());
  if (num_nodes > kFewNodes &&
      module.num_nodes() + num_nodes > limits.added_nodes)
    Refuse(OverLimit("needs too many nodes", limits, &Limits::added_nodes)
               .message());
}

Ints NodeReader::Positions(int64_t count) const {
  RequireRoom(count);
  return Iota(count);
}

}  // namespace graphir
