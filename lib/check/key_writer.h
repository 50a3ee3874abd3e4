// Spells facts as bytes, to look up what was concluded from the same facts.

#ifndef GRAPHIR_LIB_CHECK_KEY_WRITER_H_
#define GRAPHIR_LIB_CHECK_KEY_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "graphir/ir/attribute.h"

namespace graphir::check {

// Each part shows where it ends, so unequal sequences of calls that agree in
// their kinds give unequal keys. A large tensor goes by its hash.
class KeyWriter {
 public:
  KeyWriter();

  // Integers or enumerators.
  void Add(auto... numbers) {
    (AddNumber(static_cast<uint64_t>(numbers)), ...);
  }
  void AddText(std::string_view text);
  void AddData(const Tensor& data);
  // Returns false if it is too large to be spelt.
  bool AddAttribute(const NamedAttribute& attribute);

  std::string bytes() && { return std::move(bytes_); }

 private:
  // Seven bits to a byte, as most numbers are small.
  void AddNumber(uint64_t number) {
    for (; number >= 0x80; number >>= 7)
      bytes_.push_back(static_cast<char>(number | 0x80));
    bytes_.push_back(static_cast<char>(number));
  }

  std::string bytes_;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_KEY_WRITER_H_
