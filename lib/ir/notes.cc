#include "graphir/ir/notes.h"

#include "absl/base/no_destructor.h"

namespace graphir {

const std::string* Notes::FindFormatField(std::string_view key) const {
  for (const auto& [name, value] : format_fields) {
    if (name == key) return &value;
  }
  return nullptr;
}

bool Notes::empty() const {
  return doc.empty() && metadata.empty() && format_fields.empty();
}

const Notes& Annotated::None() {
  static const absl::NoDestructor<Notes> kNone;
  return *kNone;
}

void Annotated::set_notes(Notes notes) {
  notes_ = notes.empty() ? nullptr : std::make_unique<Notes>(std::move(notes));
}

}  // namespace graphir
