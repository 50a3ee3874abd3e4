// What handles stand for.
//
// A handle holds the id of an object in one table, and no id is used twice. So
// a stale handle is found out, where a stale pointer would be followed. Each
// call shares the objects that it uses, so another thread may release them.

#ifndef GRAPHIR_BINDINGS_C_HANDLES_H_
#define GRAPHIR_BINDINGS_C_HANDLES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <typeindex>
#include <utility>

#include "bindings/c/errors.h"
#include "graphir/c_api.h"
#include "graphir/ir/module.h"

namespace graphir::c {

class Object {
 public:
  Object();
  Object(const Object&) = delete;
  virtual ~Object() = default;

  uint64_t id() const { return id_; }
  virtual bool IsForThisThread() const { return true; }

 private:
  uint64_t id_;
};

// Puts it into the table, and returns its id.
uint64_t Publish(std::shared_ptr<Object> object);
void Withdraw(uint64_t id);
// Null if the id is stale.
std::shared_ptr<Object> LookUp(uint64_t id);

// `what` names the kind of handle, for the error.
template <typename T>
std::shared_ptr<T> Find(uint64_t id, std::string_view what) {
  if (id == 0) FailInvalid("the ", what, " is null");
  if (auto object = std::dynamic_pointer_cast<T>(LookUp(id))) return object;
  Fail(GRAPHIR_STALE_HANDLE, "the ", what,
       " is stale: it has been released, or its module has, or it is used "
       "outside the call of the pass that got it");
}

// Whatever lends graphs, nodes and values. None is erased while it lives.
class Lender : public Object {
 public:
  // Null gives a null handle.
  graphir_graph Lend(Graph* graph) const { return {IdFor(graph), graph}; }
  graphir_node Lend(Node* node) const { return {IdFor(node), node}; }
  graphir_value Lend(Value* value) const { return {IdFor(value), value}; }
  graphir_graph LendBody(const Function* function) const {
    return Lend(function ? &function->body() : nullptr);
  }

  // Keeps what C is given pointers into. There is one T for each subject, so
  // asking again takes no more memory.
  template <typename T, typename Make>
  const T& Keep(const void* subject, Make make) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const void>& kept = kept_[{subject, typeid(T)}];
    if (!kept) kept = std::make_shared<const T>(make());
    return *static_cast<const T*>(kept.get());
  }

 private:
  uint64_t IdFor(const void* object) const { return object ? id() : 0; }

  std::mutex mutex_;
  std::map<std::pair<const void*, std::type_index>, std::shared_ptr<const void>>
      kept_;
};

template <typename T>
struct Borrowed {
  std::shared_ptr<Lender> lender;
  T& object;
};

Borrowed<Graph> Borrow(graphir_graph graph);
Borrowed<Node> Borrow(graphir_node node);
Borrowed<Value> Borrow(graphir_value value);

struct Model : Lender {
  // The module's types must be inferred.
  Model(Module module, std::string format)
      : module(std::move(module)), format(std::move(format)) {}

  const Module module;
  const std::string format;
};

std::shared_ptr<Model> Find(graphir_module module);
graphir_module NewModule(Module module, std::string format);

graphir_buffer NewBuffer(std::string bytes);

// All of an entry point that releases a T.
template <typename T>
graphir_status Release(uint64_t id, std::string_view what) try {
  if (id != 0) Withdraw(Find<T>(id, what)->id());
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // namespace graphir::c

#endif  // GRAPHIR_BINDINGS_C_HANDLES_H_
