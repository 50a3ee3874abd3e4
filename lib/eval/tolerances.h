// How far each value of a model may move when the model is rewritten rightly.

#ifndef GRAPHIR_LIB_EVAL_TOLERANCES_H_
#define GRAPHIR_LIB_EVAL_TOLERANCES_H_

#include "graphir/ir/module.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// The constants of a 16-bit model are only as exact as that type, so a value's
// tolerance follows from the coarsest type that it is computed from.
class Tolerances {
 public:
  explicit Tolerances(const Module& module);

  // Relative. For the values of entry graphs.
  double Of(const Value& value) const;

 private:
  HashMap<const Value*, double> above_least_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_EVAL_TOLERANCES_H_
