#include "graphir/ir/value.h"

#include "absl/strings/str_cat.h"
#include "graphir/ir/graph.h"
#include "graphir/ir/node.h"
#include "graphir/support/status.h"
#include "lib/ir/module_core.h"
#include "lib/support/quote.h"

namespace graphir {

Use::Use(Node* user, size_t index, Value* value) : user_(user), index_(index) {
  Link(value);
}

Use::Use(Use&& other) noexcept { *this = std::move(other); }

// Takes the other's place in its list, so that the order of uses is kept.
Use& Use::operator=(Use&& other) noexcept {
  if (this == &other) return *this;
  Link(nullptr);
  user_ = other.user_;
  index_ = other.index_;
  value_ = std::exchange(other.value_, nullptr);
  next_ = other.next_;
  link_ = other.link_;
  if (value_) {
    *link_ = this;
    if (next_) next_->link_ = &next_;
  }
  return *this;
}

Use::~Use() { Link(nullptr); }

void Use::Set(Value* value) {
  Link(value);
  if (user_) user_->inputs_[index_] = value;
}

void Use::Link(Value* value) {
  if (value_) {
    *link_ = next_;
    if (next_) next_->link_ = link_;
  }
  value_ = value;
  if (!value) return;
  link_ = &value->first_use_;
  next_ = std::exchange(value->first_use_, this);
  if (next_) next_->link_ = &next_;
}

Value* Value::Create(Kind kind, Graph& graph, Node* producer, size_t index) {
  return new (graph.core_->arena.allocate(sizeof(Value)))
      Value(kind, graph, producer, index);
}

void Value::Destroy() {
  internal::Arena& arena = graph().core_->arena;
  this->~Value();
  arena.deallocate(this, sizeof(Value));
}

Value::Value(Kind kind, Graph& graph, Node* producer, size_t index)
    : producer_(producer),
      graph_(&graph),
      id_(graph.core_->num_value_ids++),
      index_(index),
      kind_(kind) {}

// Uses remain only when a whole graph is destroyed, in whatever order.
Value::~Value() {
  while (first_use_) first_use_->Set(nullptr);
}

Graph& Value::graph() const { return producer_ ? producer_->graph() : *graph_; }

void Value::set_elements(std::optional<std::vector<Dim>> elements) {
  elements_ = elements
                  ? std::make_unique<std::vector<Dim>>(*std::move(elements))
                  : nullptr;
}

void Value::set_initializer(Tensor data) {
  GRAPHIR_CHECK(kind_ != Kind::kResult);
  if (kind_ == Kind::kConstant) type_ = data.type();
  initializer_ = std::move(data);
  sparse_initializer_.reset();
}

void Value::set_initializer(SparseTensor data) {
  GRAPHIR_CHECK(kind_ != Kind::kResult);
  // Operators read a sparse initializer as the dense tensor it stands for.
  if (kind_ == Kind::kConstant) {
    type_ = Type::Tensor(data.values.element_type(),
                         {data.dims.begin(), data.dims.end()});
  }
  sparse_initializer_ = std::make_unique<SparseTensor>(std::move(data));
  initializer_.reset();
}

void Value::ReplaceAllUsesWith(Value& replacement) {
  if (&replacement == this) return;
  while (first_use_) first_use_->Set(&replacement);
}

std::string Describe(const Value& value) {
  if (value.name().empty()) return absl::StrCat("%", value.id());
  return absl::StrCat("%", QuoteUnlessWord(value.name()));
}

}  // namespace graphir
