#include "graphir/edit/edits.h"

#include <optional>
#include <utility>

#include "graphir/ir/clone.h"
#include "graphir/ops/channels_last.h"
#include "graphir/ops/inference.h"
#include "graphir/support/status.h"
#include "lib/edit/old_sizes.h"
#include "lib/edit/steps.h"
#include "lib/ops/declared_types.h"
#include "lib/support/errors.h"

namespace graphir {
namespace edit {
namespace {

bool EditsInputs(const Edits& edits) {
  return !edits.dims.empty() || !edits.input_shapes.empty() ||
         !edits.input_values.empty() || edits.freeze_defaults;
}

// Values come after the shapes that they may fill, and before the test of a new
// size, as they may rule out the branches that cannot take it.
absl::Status EditInputs(Module& module, Module& source, const Edits& edits,
                        const EditOptions& options) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Resizing> resizings,
                           FixOpenSizes(module, edits));
  std::optional<OldSizes> old_sizes;
  if (!resizings.empty()) {
    InferTypes(module);
    old_sizes.emplace(module, resizings);
    Resize(resizings);
  }
  GRAPHIR_RETURN_IF_ERROR(FixInputValues(module, edits.input_values));
  if (edits.freeze_defaults) GRAPHIR_RETURN_IF_ERROR(FreezeDefaults(module));
  DeclareWhatInputsImply(module);
  if (!old_sizes) return absl::OkStatus();
  DeclareKnownSizes(module);
  InferTypes(source);
  return old_sizes->Check(source, options);
}

}  // namespace
}  // namespace edit

bool Edits::empty() const {
  return !edit::EditsInputs(*this) && drop_outputs.empty() &&
         rename_outputs.empty() && channels_last.empty();
}

absl::Status ApplyEdits(Module& module, const Edits& edits,
                        const EditOptions& options) try {
  if (edits.empty()) return absl::OkStatus();
  Module copy = Clone(module);
  // First, as what is dropped need not take a new size.
  GRAPHIR_RETURN_IF_ERROR(edit::DropOutputs(copy, edits.drop_outputs));
  if (edit::EditsInputs(edits)) {
    GRAPHIR_RETURN_IF_ERROR(edit::EditInputs(copy, module, edits, options));
  } else {
    InferTypes(copy);
  }
  GRAPHIR_RETURN_IF_ERROR(MoveChannelsLast(copy, edits.channels_last));
  GRAPHIR_RETURN_IF_ERROR(edit::RenameOutputs(copy, edits.rename_outputs));
  module = std::move(copy);
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
