// What a value holds during a run.

#ifndef GRAPHIR_EVAL_DATUM_H_
#define GRAPHIR_EVAL_DATUM_H_

#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graphir/ir/tensor.h"

#pragma GCC visibility push(default)
namespace graphir {

// A tensor, a sequence of tensors, or an optional that is empty; one that is
// not is just what it holds. Copies share the tensors.
class Datum {
 public:
  using Sequence = std::vector<Tensor>;

  Datum() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Datum(Tensor tensor) : value_(std::move(tensor)) {}
  Datum(Sequence sequence) : value_(std::move(sequence)) {}
  // NOLINTEND(google-explicit-constructor)

  // Null if it holds something else. They point into this datum.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const Sequence* sequence() const { return std::get_if<Sequence>(&value_); }
  bool is_none() const { return value_.index() == 0; }

 private:
  std::variant<std::monostate, Tensor, Sequence> value_;
};

// A model's inputs or outputs, by name.
using NamedData = std::map<std::string, Datum>;

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_DATUM_H_
