// What goes into a gate, reduced to
//
//   sum(source x weights) + bias + gate * (sum(source x weights) + bias)
//
// Whether the weights are packed or apart, the sources concatenated or not, and
// the result split or sliced, the form is the same.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_AFFINE_FORM_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_AFFINE_FORM_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lib/pattern/recurrence/constant_matrix.h"
#include "lib/pattern/recurrence/miss.h"
#include "lib/pattern/recurrence/rows.h"

namespace graphir::recurrence {

// A matrix that is multiplied by weights.
struct Source {
  // Null if the product was taken of the whole sequence, ahead of the steps.
  Value* value;
  std::optional<TimeStep> step;
  MatrixShape shape;

  bool IsSameAs(const Source& other) const {
    return step ? step == other.step : value == other.value;
  }
};

struct Product {
  Source source;
  ConstantMatrix weights;  // [outputs, the source's columns]
  double scale;
};

struct AffineSum {
  std::vector<Product> products;
  std::vector<double> bias;
};

struct AffineForm {
  AffineSum plain;
  std::optional<Columns> gate;
  AffineSum gated;
  // The sequences of products that were taken ahead of the steps.
  std::vector<Value*> projections;
};

// Reads `scale` times `count` columns. A state is kept as one source even if it
// is a concatenation. Sources that are zero are dropped. Throws Missed.
AffineForm ReadAffineForm(Columns columns, int64_t count, double scale,
                          std::span<Value* const> states,
                          const IndexScope& scope);

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_AFFINE_FORM_H_
