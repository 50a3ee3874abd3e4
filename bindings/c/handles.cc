#include "bindings/c/handles.h"

#include <atomic>
#include <shared_mutex>
#include <unordered_map>

#include "absl/base/no_destructor.h"

namespace graphir::c {
namespace {

struct Table {
  std::shared_mutex mutex;
  std::unordered_map<uint64_t, std::shared_ptr<Object>> objects;
};

// A host may release its handles from its own static destructors.
Table& TheTable() {
  static absl::NoDestructor<Table> table;
  return *table;
}

std::atomic<uint64_t> last_id = 0;

template <typename T, typename Handle>
Borrowed<T> BorrowAs(Handle handle, std::string_view what) {
  auto lender = Find<Lender>(handle.object ? handle.id : 0, what);
  return {std::move(lender), *static_cast<T*>(handle.object)};
}

struct Bytes : Object {
  explicit Bytes(std::string bytes) : bytes(std::move(bytes)) {}
  const std::string bytes;
};

}  // namespace

Object::Object() : id_(++last_id) {}

uint64_t Publish(std::shared_ptr<Object> object) {
  const uint64_t id = object->id();
  const std::scoped_lock lock(TheTable().mutex);
  TheTable().objects.emplace(id, std::move(object));
  return id;
}

void Withdraw(uint64_t id) {
  std::unique_lock lock(TheTable().mutex);
  const auto entry = TheTable().objects.extract(id);
  lock.unlock();  // Destroying a large module must not hold up other threads.
}

std::shared_ptr<Object> LookUp(uint64_t id) {
  const std::shared_lock lock(TheTable().mutex);
  const auto it = TheTable().objects.find(id);
  if (it == TheTable().objects.end() || !it->second->IsForThisThread())
    return nullptr;
  return it->second;
}

Borrowed<Graph> Borrow(graphir_graph graph) {
  return BorrowAs<Graph>(graph, "graph");
}

Borrowed<Node> Borrow(graphir_node node) {
  return BorrowAs<Node>(node, "node");
}

Borrowed<Value> Borrow(graphir_value value) {
  return BorrowAs<Value>(value, "value");
}

std::shared_ptr<Model> Find(graphir_module module) {
  return Find<Model>(module.id, "module");
}

graphir_module NewModule(Module module, std::string format) {
  return {
      Publish(std::make_shared<Model>(std::move(module), std::move(format)))};
}

graphir_buffer NewBuffer(std::string bytes) {
  const auto kept = std::make_shared<Bytes>(std::move(bytes));
  return {Publish(kept), kept->bytes.c_str(), kept->bytes.size()};
}

#pragma GCC visibility push(default)
extern "C" {

graphir_status graphir_module_release(graphir_module module) {
  return Release<Model>(module.id, "module");
}

graphir_status graphir_buffer_release(graphir_buffer buffer) {
  return Release<Bytes>(buffer.id, "buffer");
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
