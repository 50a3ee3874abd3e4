// What a file says about a part of the model without changing what it computes.

#ifndef GRAPHIR_IR_NOTES_H_
#define GRAPHIR_IR_NOTES_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace graphir {

struct Notes {
  using Entries = std::vector<std::pair<std::string, std::string>>;

  std::string doc;
  // The author's key-value pairs, in the file's order.
  Entries metadata;
  // What an importer hands on to its exporter, under keys such as
  // "onnx.training_info". Passes carry them along, and read them only through
  // views such as ViewQuantization.
  Entries format_fields;

  // The first format field called `key`, or null. It points into
  // `format_fields`.
  const std::string* FindFormatField(std::string_view key) const;
  bool empty() const;

  friend bool operator==(const Notes&, const Notes&) = default;
};

// The base of all that has notes. Having none costs one pointer.
class Annotated {
 public:
  // Lasts until set_notes, or until this is destroyed.
  const Notes& notes() const { return notes_ ? *notes_ : None(); }
  void set_notes(Notes notes);

 private:
  static const Notes& None();

  std::unique_ptr<const Notes> notes_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_NOTES_H_
