// Reads the node that is being translated, and refuses what does not fit it.
//
//   const NodeReader node(softmax);
//   const int64_t axis = node.Axis(node.Int("axis", -1));

#ifndef GRAPHIR_PASS_NODE_READER_H_
#define GRAPHIR_PASS_NODE_READER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/ir/node.h"
#include "graphir/pass/refuse.h"

#pragma GCC visibility push(default)
namespace graphir {

// It borrows the node. Use it only where Refuse may be called; see refuse.h.
class NodeReader {
 public:
  explicit NodeReader(const Node& node) : node_(node) {}

  const Node& node() const { return node_; }
  // An input that the node must have.
  Value* input(size_t index) const;
  Value* operator[](size_t index) const { return input(index); }
  // None may be omitted.
  std::vector<Value*> inputs() const;
  // An input that must be known ahead of a run.
  Tensor Known(size_t index) const;
  Ints KnownInts(size_t index) const;
  // An axis of the first input, counted from the front.
  int64_t Axis(int64_t stated) const {
    return AxisIn(stated, RankOf(input(0)));
  }

  template <typename T>
  T Get(std::string_view name, T fallback) const {
    Ignore(name);
    std::optional<T> value =
        node_.attributes().GetOr(name, std::move(fallback));
    if (!value) Refuse(kMalformed);
    return *std::move(value);
  }
  int64_t Int(std::string_view name, int64_t fallback = 0) const {
    return Get(name, fallback);
  }
  bool Flag(std::string_view name) const { return Int(name) != 0; }
  float Float(std::string_view name, float fallback = 0) const {
    return Get(name, fallback);
  }
  std::string String(std::string_view name, std::string fallback) const {
    return Get(name, std::move(fallback));
  }
  void Ignore(std::string_view name) const { read_.emplace_back(name); }
  // Refuses an attribute that was neither read nor ignored, so that none is
  // silently dropped.
  void RequireAllRead() const;

  // Ahead of writing as many constant numbers, or nodes, as the model states.
  void RequireRoom(double num_numbers, double num_nodes = 0) const;
  // 0 to `count` - 1, if there is room.
  Ints Positions(int64_t count) const;

 private:
  const Node& node_;
  mutable std::vector<std::string> read_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_NODE_READER_H_
