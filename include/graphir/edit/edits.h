// Changes what a model takes and returns, ahead of the passes that gain by it.
//
//   GRAPHIR_RETURN_IF_ERROR(ApplyEdits(module, {
//       .input_shapes = {{"audio", {kDeclaredSize, 512}}},
//       .input_values = {{"rate", Tensor::Scalar(ElementType::kI64, 16000)}},
//       .rename_outputs = {{"output", "speech"}}}));

#ifndef GRAPHIR_EDIT_EDITS_H_
#define GRAPHIR_EDIT_EDITS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graphir/eval/backend.h"
#include "graphir/ir/module.h"
#include "graphir/ops/input_shapes.h"

#pragma GCC visibility push(default)
namespace graphir {

// Inputs and outputs go by the names that they have before any edit: those of
// the main graph, those that a signature gives, or "SIGNATURE/NAME".
struct Edits {
  // Sizes for the inputs' symbols. A shape below overrides them.
  std::map<std::string, int64_t> dims = {};
  // A shape may also change a fixed size, unless the model depends on it.
  InputShapes input_shapes = {};
  // These inputs become constants. Each value is converted to the input's
  // element type, which must hold it, apart from the rounding of a float. A
  // scalar fills a static shape, and a list may give its elements in order.
  std::map<std::string, Tensor> input_values = {};
  // So do the inputs that have a default, unless they are state or pinned.
  bool freeze_defaults = false;
  // They go, with the nodes and constants that only they need.
  std::vector<std::string> drop_outputs = {};
  // From the old name to the new one, which signatures take too.
  std::map<std::string, std::string> rename_outputs = {};
  // As for MoveChannelsLast.
  std::vector<std::string> channels_last = {};

  bool empty() const;
};

// A model whose fixed size has changed is run, to test it.
struct EditOptions {
  // Null stands for CpuKernels().
  std::shared_ptr<const Backend> backend = {};
  // Refuses a new size if that run is not possible, or if the model seems to
  // keep the old size without failing.
  bool require_checked = true;
};

// A failure changes only the inferred types. Otherwise, unless `edits` is
// empty, the module is a new one with inferred types, and all pointers into the
// old one dangle.
absl::Status ApplyEdits(Module& module, const Edits& edits,
                        const EditOptions& options = {});

// Whether Edits::freeze_defaults would make a constant of `value`.
bool CanFreezeDefault(const Value& value);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EDIT_EDITS_H_
