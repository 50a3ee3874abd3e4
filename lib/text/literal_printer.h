// Prints the parts of `.gir` that name no value: data, attributes and notes.

#ifndef GRAPHIR_LIB_TEXT_LITERAL_PRINTER_H_
#define GRAPHIR_LIB_TEXT_LITERAL_PRINTER_H_

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "graphir/ir/attribute.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// With the fewest digits that read back as it. Requires a numeric tensor.
std::string ElementText(const Tensor& tensor, int64_t index);

class LiteralPrinter {
 public:
  using Sink = std::function<void(std::string_view)>;
  using GraphPrinter = absl::FunctionRef<void(const Graph&)>;

  LiteralPrinter(Sink write, bool weights)
      : write_(std::move(write)), weights_(weights) {}

  template <typename... Parts>
  void Write(const Parts&... parts) {
    (write_(parts), ...);
  }

  template <typename Items, typename Print>
  void Join(const Items& items, Print print) {
    bool first = true;
    for (const auto& item : items) {
      if (!std::exchange(first, false)) Write(", ");
      print(item);
    }
  }

  void PrintTensor(const Tensor& tensor);
  void PrintSparseTensor(const SparseTensor& tensor);
  void PrintAttribute(const Attribute& attribute, GraphPrinter print_graph);
  void PrintAttributes(const Attributes& attributes, GraphPrinter print_graph);
  // Prints " <...>", with `first` as its first item, unless there is nothing.
  void PrintNotes(const Notes& notes, std::string_view first = "");

 private:
  void PrintData(const Tensor& tensor);

  Sink write_;
  bool weights_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_TEXT_LITERAL_PRINTER_H_
