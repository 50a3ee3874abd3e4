// An SSA value and the list of its uses.
//
//   for (const Use& use : value.uses()) {
//     if (Node* user = use.user()) ...  // Otherwise a graph output.
//   }

#ifndef GRAPHIR_IR_VALUE_H_
#define GRAPHIR_IR_VALUE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/list.h"
#include "graphir/ir/notes.h"
#include "graphir/ir/tensor.h"
#include "graphir/ir/type.h"

#pragma GCC visibility push(default)
namespace graphir {

class Graph;
class Node;
class Value;

// One place that reads a value: a node's input or a graph's output. That node
// or graph may lie in a region nested within the value's own graph, which is
// all that a capture is.
//
// That node or graph owns it. A pointer to it lasts until the node's inputs, or
// the graph's outputs, are replaced or change in number.
class Use {
 public:
  Use(Use&& other) noexcept;
  Use& operator=(Use&& other) noexcept;
  ~Use();

  Value* value() const { return value_; }
  // Null for a graph output.
  Node* user() const { return user_; }
  // Which of the user's inputs this is.
  size_t index() const { return index_; }

 private:
  friend class GraphOutput;
  friend class Node;
  friend class Value;
  friend class internal::ListRange<const Use>;

  Use(Node* user, size_t index, Value* value);
  const Use* next() const { return next_; }
  void Set(Value* value);
  void Link(Value* value);

  Value* value_ = nullptr;
  Node* user_ = nullptr;
  size_t index_ = 0;
  Use* next_ = nullptr;
  Use** link_ = nullptr;  // What points at this use.
};

// A graph input, a constant, or the output of a node. Its graph or its node
// owns it; pointers borrow, and stay valid until it is erased.
class Value : public Annotated {
 public:
  enum class Kind : uint8_t { kInput, kConstant, kResult };

  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  Kind kind() const { return kind_; }
  // The node that computes it; null for inputs and constants.
  Node* producer() const { return producer_; }
  // Which of the producer's outputs, or of the graph's inputs, it is.
  size_t index() const { return index_; }
  // The graph that defines it.
  Graph& graph() const;
  // Small and never reused within the module: an index for side tables.
  uint32_t id() const { return id_; }

  // Only a label: it may be empty or repeated. Export makes names unique.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  // What inference has established. This is the type for passes to rely on.
  // Inference replaces it, which invalidates the reference and its parts.
  const Type& type() const { return type_; }
  void set_type(Type type) { type_ = std::move(type); }

  // What inference has established of a shape tensor's elements; else null. To
  // read constants too, use ViewDims. It lasts until set_elements or inference.
  const std::vector<Dim>* elements() const { return elements_.get(); }
  void set_elements(std::optional<std::vector<Dim>> elements);

  // What the file says, and will say again on export. It is binding for the
  // inputs of an entry graph. Elsewhere it is a hint, as real files hold stale
  // ones.
  const Type& declared_type() const { return declared_type_; }
  void set_declared_type(const Type& type) {
    declared_type_ = type.WithoutFormulas();
  }

  // The data of a constant, or the default of an input, which a caller may
  // override; null otherwise. To ask "is this constant?", use ViewConstant.
  // Both last until set_initializer.
  const Tensor* initializer() const {
    return initializer_ ? &*initializer_ : nullptr;
  }
  const SparseTensor* sparse_initializer() const {
    return sparse_initializer_.get();
  }
  // Not for the output of a node. A constant takes the type of its data.
  void set_initializer(Tensor data);
  void set_initializer(SparseTensor data);

  // Whether a part of the file that graphir only carries, such as ONNX's
  // training information, names this value. A pinned value keeps its name,
  // stays alive and does not count as constant, and Rewrite will not replace
  // it.
  bool is_pinned() const { return pinned_; }
  void set_pinned(bool pinned) { pinned_ = pinned; }

  // Newest first. Changing the current use, and no other, is safe. Erasing its
  // user is not, as that may hold the next use too.
  auto uses() const { return internal::ListRange<const Use>(first_use_); }
  bool has_one_use() const { return first_use_ && !first_use_->next(); }
  // Neither used nor pinned.
  bool is_dead() const { return !first_use_ && !pinned_; }

  // O(1) for each use. Graph outputs keep their names. It does not look at
  // is_pinned(), so the caller must.
  void ReplaceAllUsesWith(Value& replacement);

 private:
  friend class Graph;
  friend class Node;
  friend class Use;
  friend class internal::ListRange<Value>;
  friend struct internal::List<Value>;

  static Value* Create(Kind kind, Graph& graph, Node* producer, size_t index);
  void Destroy();
  Value(Kind kind, Graph& graph, Node* producer, size_t index);
  ~Value();
  Value* next() const { return next_; }

  Use* first_use_ = nullptr;
  Node* producer_;
  Graph* graph_;  // Of an input or constant; a node's output asks its node.
  Type type_;
  uint32_t id_;
  uint32_t index_;
  Kind kind_;
  bool pinned_ = false;
  Type declared_type_;
  std::unique_ptr<const std::vector<Dim>> elements_;
  std::optional<Tensor> initializer_;
  std::string name_;
  std::unique_ptr<const SparseTensor> sparse_initializer_;
  Value* previous_ = nullptr;  // Among the graph's constants.
  Value* next_ = nullptr;
};

// For messages: `%name`, quoted where needed, or `%<id>` without a name.
std::string Describe(const Value& value);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_VALUE_H_
