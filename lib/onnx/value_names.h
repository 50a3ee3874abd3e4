// Gives each value a name that is unique wherever the value is in scope. A
// value keeps its own name if that is free.

#ifndef GRAPHIR_LIB_ONNX_VALUE_NAMES_H_
#define GRAPHIR_LIB_ONNX_VALUE_NAMES_H_

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// Hands out names. It borrows the names that it is given, and owns those that
// it invents.
class NamePool {
 public:
  void Reserve(size_t more);
  // False if `name` is empty or taken.
  bool Claim(std::string_view name) {
    return !name.empty() && taken_.insert(name).second;
  }
  // `preferred` if that is free, otherwise with a number after it.
  std::string_view ClaimUnique(std::string_view preferred);
  void Release(std::string_view name) { taken_.erase(name); }

 private:
  HashSet<std::string_view> taken_;
  std::deque<std::string> invented_;
};

class ValueNames {
 public:
  struct Output {
    std::string_view name;
    // The value has another name, or belongs to an enclosing graph, so an
    // Identity node has to stand between.
    bool needs_copy;
  };

  explicit ValueNames(const Module& module) : names_(module.value_id_limit()) {}

  // Names all values of `graph`, and returns what to call its outputs. Fails if
  // the model's interface or a pinned value could not keep its name.
  absl::StatusOr<std::vector<Output>> Enter(const Graph& graph);
  // Frees those names for the next region.
  void Leave(const Graph& graph, const std::vector<Output>& outputs);

  // Empty for an omitted value.
  std::string_view operator()(const Value* value) const {
    return value ? names_[value->id()] : std::string_view();
  }

 private:
  absl::StatusOr<Output> NameOutput(const GraphOutput& output,
                                    const Graph& graph);

  NamePool pool_;
  std::vector<std::string_view> names_;  // By id.
  HashSet<const Value*> bound_results_;  // Of functions.
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_VALUE_NAMES_H_
