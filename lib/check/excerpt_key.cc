// Spells an excerpt as bytes, under which its verdict is remembered.

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "graphir/text/printer.h"
#include "lib/check/excerpt.h"
#include "lib/ir/codec.h"

namespace graphir::check {
namespace {

constexpr size_t kUsualKeyBytes = 512;
constexpr size_t kMostUnhashedBytes = 4096;
// Hashing more would cost as much as the check that it might save.
constexpr int64_t kMostKeyedElements = int64_t{1} << 24;

// Each part shows where it ends, so unequal sequences of calls that agree in
// their kinds give unequal keys. A large tensor goes by its hash.
class KeyWriter {
 public:
  // Integers or enumerators.
  void Add(auto... numbers) {
    char* end = MakeRoom(kMostNumberBytes * sizeof...(numbers));
    ((end = Spell(static_cast<uint64_t>(numbers), end)), ...);
    size_ = end - bytes_.data();
  }

  void AddText(std::string_view text) {
    Add(text.size());
    std::ranges::copy(text, MakeRoom(text.size()));
    size_ += text.size();
  }

  void AddData(const Tensor& data) {
    Add(data.element_type(), data.rank());
    for (const int64_t size : data.dims()) Add(size);
    if (data.bytes().size() > kMostUnhashedBytes)
      return Add(absl::HashOf(data.bytes()));
    AddText(data.bytes());
  }

  // Returns false if it is too large to be spelt.
  bool AddAttribute(const NamedAttribute& attribute) {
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

  std::string bytes() && {
    bytes_.resize(size_);
    return std::move(bytes_);
  }

 private:
  static constexpr size_t kMostNumberBytes = 10;

  // Seven bits to a byte, as most numbers are small. Returns the end.
  static char* Spell(uint64_t number, char* out) {
    for (; number >= 0x80; number >>= 7)
      *out++ = static_cast<char>(number | 0x80);
    *out++ = static_cast<char>(number);
    return out;
  }

  // Appending to a string would cost a call for each number.
  char* MakeRoom(size_t more) {
    if (size_ + more > bytes_.size()) bytes_.resize(2 * (size_ + more));
    return &bytes_[size_];
  }

  std::string bytes_ = std::string(kUsualKeyBytes, 0);
  size_t size_ = 0;  // Of what has been written.
};

// Sites share a verdict only if their weights are alike in this: whether one is
// 0, and how large they get. Reading all of a large tensor would load it.
void AddKindOfWeights(const Tensor& weights, KeyWriter& key) {
  constexpr int64_t kMostReadElements = 1 << 14;
  double largest = 0;
  bool has_zero = false;
  ForEachNumber(weights, std::min(weights.num_elements(), kMostReadElements),
                [&](double number) {
                  largest = std::max(largest, std::abs(number));
                  has_zero |= number == 0;
                });
  // Float16 overflows soon. For the others, 1/64 to 4 is one class.
  const double exponent = std::clamp(std::logb(largest), -200.0, 200.0);
  key.Add(has_zero, static_cast<int>(weights.element_type() == ElementType::kF16
                                         ? exponent
                                         : std::floor((exponent + 6) / 8)));
}

}  // namespace

std::optional<std::string> Excerpt::Key() const {
  KeyWriter key;
  key.Add(rewrite_.graph.opset().value_or(0), detail_.assumed_rank,
          num_old_nodes_, leaves_.size(), nodes_.size());
  for (const auto& [size, symbol] : stand_ins_.symbols()) key.Add(size);
  key.Add(0);
  const auto add_value = [&](const Value* value) {
    if (!value) return key.Add(0);
    // In Circle, a result's type and encoding are part of what is computed.
    const auto& fields = value->notes().format_fields;
    key.Add(numbers_.at(value) + 1, value->type().element_type(),
            fields.size());
    for (const auto& [name, field] : fields) key.AddText(field);
  };
  // Symbols go by the order in which they are met, and not by name.
  HashMap<Dim, int64_t> symbols;
  const auto number_of = [&](Dim symbol) {
    return symbols.try_emplace(symbol, symbols.size()).first->second;
  };
  const auto add_dims = [&](std::span<const Dim> dims) {
    key.Add(dims.size());
    for (const Dim dim : dims) {
      if (dim.is_symbol()) {
        key.Add('s', number_of(dim));
      } else if (!dim.is_symbolic()) {
        key.Add('n', dim.size());
      } else {
        key.Add('f');
        key.AddText(dim.Substitute([&](Dim symbol) {
                         return Dim::Symbol(absl::StrCat(number_of(symbol)));
                       })
                        .ToString());
      }
    }
  };
  for (const auto& [value, data, varies, is_weight_input] : leaves_) {
    add_value(value);
    if (data && !is_weight_input) {
      if (data->num_elements() > kMostKeyedElements || !data->is_numeric())
        return std::nullopt;
      key.Add('d');
      key.AddData(*data);
      continue;
    }
    const Type& type = value->type();
    key.Add(data ? 'w' : value->elements() ? 'e' : 'i', type.kind());
    add_dims(type.dims());
    if (value->elements()) add_dims(*value->elements());
    if (data) AddKindOfWeights(*data, key);
    key.AddText(type.rank() ? "" : type.ToString());
  }
  for (const Node* node : nodes_) {
    if (!node->regions().empty() || node->attributes().HasParameter())
      return std::nullopt;
    // An Op is interned, so the address of its name stands for it.
    key.Add(reinterpret_cast<uintptr_t>(&node->op().name()));
    key.Add(node->inputs().size(), node->outputs().size(),
            node->attributes().size());
    for (const Value* input : node->inputs())
      key.Add(input ? numbers_.at(input) + 1 : 0);
    std::ranges::for_each(node->outputs(), add_value);
    for (const NamedAttribute& attribute : node->attributes()) {
      if (!key.AddAttribute(attribute)) return std::nullopt;
    }
  }
  for (const auto& [old, with] : rewrite_.values) {
    add_value(old);
    add_value(with);
    key.Add(NarrowedTo(*old));
  }
  return std::move(key).bytes();
}

}  // namespace graphir::check
