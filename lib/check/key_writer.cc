#include "lib/check/key_writer.h"

#include <bit>
#include <vector>

#include "absl/hash/hash.h"
#include "graphir/text/printer.h"

namespace graphir::check {
namespace {

constexpr size_t kUsualKeyBytes = 512;
constexpr size_t kMostUnhashedBytes = 4096;

}  // namespace

KeyWriter::KeyWriter() { bytes_.reserve(kUsualKeyBytes); }

void KeyWriter::AddText(std::string_view text) {
  Add(text.size());
  bytes_ += text;
}

void KeyWriter::AddData(const Tensor& data) {
  Add(data.element_type(), data.rank());
  for (const int64_t size : data.dims()) Add(size);
  if (data.bytes().size() > kMostUnhashedBytes)
    return Add(absl::HashOf(data.bytes()));
  AddText(data.bytes());
}

bool KeyWriter::AddAttribute(const NamedAttribute& attribute) {
  const Attribute& value = attribute.value;
  AddText(attribute.name);
  Add(value.kind());
  if (const auto* number = value.get_if<int64_t>()) {
    Add(*number);
  } else if (const auto* real = value.get_if<float>()) {
    Add(std::bit_cast<uint32_t>(*real));
  } else if (const auto* numbers = value.get_if<std::vector<int64_t>>()) {
    Add(numbers->size());
    for (const int64_t each : *numbers) Add(each);
  } else {
    const std::string text = Describe(value);
    AddText(text);
    return text.find("{...}") == std::string::npos;
  }
  return true;
}

}  // namespace graphir::check
