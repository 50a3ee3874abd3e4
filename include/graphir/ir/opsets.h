// The version of each operator domain that a module or function imports.

#ifndef GRAPHIR_IR_OPSETS_H_
#define GRAPHIR_IR_OPSETS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace graphir {

// A copyable value. Set invalidates iterators. The domain "ai.onnx" is
// another spelling of the empty one.
class Opsets {
 public:
  struct Entry {
    std::string domain;  // Empty for standard ONNX.
    int64_t version;
  };

  std::optional<int64_t> Find(std::string_view domain) const {
    if (domain == "ai.onnx") domain = "";
    for (const Entry& entry : entries_) {
      if (entry.domain == domain) return entry.version;
    }
    return std::nullopt;
  }

  // Changes no node: to move a model to a later version, use RaiseOpset.
  void Set(std::string_view domain, int64_t version) {
    if (domain == "ai.onnx") domain = "";
    for (Entry& entry : entries_) {
      if (entry.domain == domain) {
        entry.version = version;
        return;
      }
    }
    entries_.push_back({std::string(domain), version});
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_OPSETS_H_
