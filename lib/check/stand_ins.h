// Symbols in place of large static sizes, so that a site can be tried small.

#ifndef GRAPHIR_LIB_CHECK_STAND_INS_H_
#define GRAPHIR_LIB_CHECK_STAND_INS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ir/dim.h"
#include "graphir/ir/tensor.h"

namespace graphir::check {

// A multiple of such a size becomes that multiple of its symbol. So with 1500
// shrunk, [6, 1500, 64] still reshapes to [9000, 64].
class StandIns {
 public:
  explicit StandIns(std::vector<int64_t> sizes);

  // Each true size, with its symbol.
  std::span<const std::pair<int64_t, Dim>> symbols() const { return symbols_; }

  Dim Apply(Dim size) const;
  // The elements of a list of sizes or bounds. Nothing for any other tensor, or
  // if none changes.
  std::optional<std::vector<Dim>> Apply(const Tensor& list) const;

 private:
  std::vector<std::pair<int64_t, Dim>> symbols_;  // The largest first.
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_STAND_INS_H_
