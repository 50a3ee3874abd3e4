// The steps of ApplyEdits. One that fails may leave the module half changed.

#ifndef GRAPHIR_LIB_EDIT_STEPS_H_
#define GRAPHIR_LIB_EDIT_STEPS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/edit/edits.h"

namespace graphir::edit {

// Defined in outputs.cc.
absl::Status DropOutputs(Module& module, const std::vector<std::string>& names);
absl::Status RenameOutputs(Module& module,
                           const std::map<std::string, std::string>& names);

// Defined in input_values.cc. They leave the inferred types stale.
absl::Status FixInputValues(Module& module,
                            const std::map<std::string, Tensor>& values);
absl::Status FreezeDefaults(Module& module);

// An input whose fixed size is to change, with the type that it will have.
struct Resizing {
  Value* input;
  Type type;
};

// The rest is defined in input_sizes.cc.
// Fixes the sizes that the inputs leave open, and gives what remains to do.
absl::StatusOr<std::vector<Resizing>> FixOpenSizes(Module& module,
                                                   const Edits& edits);
// Does that, and withdraws the declared sizes that may follow from the old
// ones. It leaves the inferred types stale.
void Resize(const std::vector<Resizing>& resizings);

}  // namespace graphir::edit

#endif  // GRAPHIR_LIB_EDIT_STEPS_H_
