// Type rules for the layers whose sizes the schemas get wrong: they round a
// scaled size unlike runtimes, and do not broadcast Einsum's labels.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/views.h"
#include "lib/ops/builtin_ops.h"
#include "lib/ops/dims.h"

namespace graphir {
namespace {

// Some runtimes multiply in float32 and others in float64, so the size is known
// only if both give the same.
Dim Scaled(Dim size, float scale) {
  constexpr float kMostExact = 1 << 24;
  if (!(scale > 0 && scale < kMostExact)) return {};
  if (!size.is_static())
    return scale == std::floor(scale) ? size * static_cast<int64_t>(scale)
                                      : Dim();
  const float narrow = std::floor(static_cast<float>(size.size()) * scale);
  const double wide = std::floor(static_cast<double>(size.size()) * scale);
  return narrow == wide && narrow < kMostExact ? static_cast<int64_t>(narrow)
                                               : Dim();
}

std::vector<float> ScalesOf(const Node& node, size_t count) {
  if (const auto* given = node.attributes().Get<std::vector<float>>("scales"))
    return *given;
  const Value* input = node.input(node.graph().opset() < 11 ? 1 : 2);
  const auto data = input ? ViewConstant(*input) : std::nullopt;
  std::vector<float> scales;
  if (!data || data->element_type() != ElementType::kF32 ||
      std::cmp_not_equal(data->num_elements(), count))
    return scales;
  for (int64_t i = 0; i < data->num_elements(); ++i)
    scales.push_back(static_cast<float>(data->DoubleAt(i)));
  return scales;
}

void InferResize(TypeContext& c) {
  const Attributes& attributes = c.node().attributes();
  const std::span<const Dim> from = c.input(0).dims();
  if (!c.input(0).rank()) return;
  std::vector<int64_t> all(from.size());
  std::iota(all.begin(), all.end(), 0);
  const auto axes = attributes.GetOr("axes", all);
  if (!axes) return;
  const std::optional<Dims> sizes = c.elements(3);
  const std::vector<float> scales = ScalesOf(c.node(), axes->size());
  const auto mapping =
      attributes.GetOr<std::string>("coordinate_transformation_mode", "");
  const bool by_sizes = sizes && sizes->size() == axes->size() &&
                        attributes.GetOr<std::string>(
                            "keep_aspect_ratio_policy", "stretch") == "stretch";
  const bool by_scales = scales.size() == axes->size() && mapping &&
                         *mapping != "tf_crop_and_resize";
  Dims dims(from.begin(), from.end());
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto axis = NormalizeAxis((*axes)[i], c.input(0));
    if (!axis) return;
    dims[*axis] = by_sizes    ? (*sizes)[i]
                  : by_scales ? Scaled(from[*axis], scales[i])
                              : Dim();
  }
  c.set_result(0, Type::Tensor(c.input(0).element_type(), std::move(dims)));
}

// The sizes of an Einsum's labels, among which "." is the ellipsis.
class Labels {
 public:
  bool Bind(std::string_view term, const Type& type) {
    const std::span<const Dim> dims = type.dims();
    const auto ellipses = static_cast<size_t>(std::ranges::count(term, '.'));
    const size_t letters = term.size() - ellipses;
    if (!type.rank() || ellipses > 1 || dims.size() < letters ||
        (ellipses == 0 && dims.size() > letters))
      return false;
    size_t axis = 0;
    for (const char label : term) {
      const size_t width = label == '.' ? dims.size() - letters : 1;
      sizes_[label] = BroadcastDims(sizes_[label], dims.subspan(axis, width));
      axis += width;
      ++uses_[label];
    }
    return true;
  }

  // The ellipsis sorts before the letters, as it should.
  std::string ImplicitOutput() const {
    std::string term;
    for (const auto& [label, uses] : uses_) {
      if (uses == 1 || label == '.') term += label;
    }
    return term;
  }

  std::optional<Dims> DimsOf(std::string_view term) const {
    Dims dims;
    for (const char label : term) {
      const auto size = sizes_.find(label);
      if (size == sizes_.end()) return std::nullopt;
      dims.insert(dims.end(), size->second.begin(), size->second.end());
    }
    return dims;
  }

  // The number of ways to give each label a value.
  Dim Volume() const {
    Dim volume = 1;
    for (const auto& [label, sizes] : sizes_) {
      for (const Dim size : sizes) volume = volume * size;
    }
    return volume;
  }

 private:
  std::map<char, Dims> sizes_;
  std::map<char, int> uses_;
};

struct Equation {
  std::vector<std::string> sides;  // Of the arrow, if there is one.
  Labels labels;
};

std::optional<Equation> EquationOf(const Node& node) {
  const auto* given = node.attributes().Get<std::string>("equation");
  if (!given) return std::nullopt;
  Equation equation;
  equation.sides = absl::StrSplit(
      absl::StrReplaceAll(*given, {{" ", ""}, {"...", "."}}), "->");
  const std::vector<std::string_view> terms =
      absl::StrSplit(equation.sides[0], ',');
  if (equation.sides.size() > 2 || terms.size() != node.inputs().size())
    return std::nullopt;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!node.input(i) ||
        !equation.labels.Bind(terms[i], node.input(i)->type()))
      return std::nullopt;
  }
  return equation;
}

// With more than two operands, it depends on the order that a runtime picks.
Dim OperationsOfEinsum(const Node& node) {
  const std::optional<Equation> equation = EquationOf(node);
  const int64_t operands = std::ssize(node.inputs());
  return equation && operands <= 2 ? operands * equation->labels.Volume()
                                   : Dim();
}

void InferEinsum(TypeContext& c) {
  c.set_result(0, Type::UnrankedTensor(c.input(0).element_type()));
  const std::optional<Equation> equation = EquationOf(c.node());
  if (!equation) return;
  const auto& [sides, labels] = *equation;
  // Runtimes sort capitals differently.
  if (sides.size() == 1 && std::ranges::any_of(sides[0], absl::ascii_isupper))
    return;
  if (std::optional<Dims> dims =
          labels.DimsOf(sides.size() == 2 ? sides[1] : labels.ImplicitOutput()))
    c.set_result(0, Type::Tensor(c.input(0).element_type(), *std::move(dims)));
}

// An input's sizes as [batch, head, position, channel].
std::optional<Dims> ByHead(const TypeContext& c, size_t index,
                           std::string_view heads_attribute) {
  const std::span<const Dim> dims = c.input(index).dims();
  if (dims.size() == 4) return DimsOf(c.input(index));
  const auto* heads = c.node().attributes().Get<int64_t>(heads_attribute);
  if (dims.size() != 3 || !heads || *heads <= 0) return std::nullopt;
  return Dims{dims[0], *heads, dims[1], FloorDiv(dims[2], *heads)};
}

}  // namespace

// Unlike the schemas, it keeps sizes that are formulas.
void InferAttention(TypeContext& c, std::string_view query_heads,
                    std::string_view key_heads, size_t past) {
  constexpr size_t kPositionAxis = 2;
  const ElementType element = c.input(0).element_type();
  for (size_t i = 0; i < c.node().outputs().size(); ++i)
    c.set_result(i,
                 Type::UnrankedTensor(c.input(i == 2 ? 2 : 0).element_type()));
  const std::optional<Dims> q = ByHead(c, 0, query_heads);
  const std::optional<Dims> v = ByHead(c, 2, key_heads);
  if (!q || !v) return;
  c.set_result(
      0,
      Type::Tensor(element, c.input(0).rank() == 4
                                ? Dims{(*q)[0], (*q)[1], (*q)[2], (*v)[3]}
                                : Dims{(*q)[0], (*q)[2], (*q)[1] * (*v)[3]}));
  for (const size_t i : {1, 2}) {
    std::optional<Dims> present = ByHead(c, i, key_heads);
    if (!present) continue;
    if (c.node().input(past + i - 1)) {
      const std::span<const Dim> earlier = c.input(past + i - 1).dims();
      Dim& length = (*present)[kPositionAxis];
      length = earlier.size() == 4 ? earlier[kPositionAxis] + length : Dim();
    }
    c.set_result(i, Type::Tensor(c.input(i).element_type(), *present));
  }
}

void AddLayerTypeRules(OpTable& table) {
  table.SetTypeRule("Attention", [](TypeContext& c) {
    InferAttention(c, "q_num_heads", "kv_num_heads", 4);
  });
  table.SetTypeRule("Einsum", InferEinsum);
  table.SetOperationRule("Einsum", OperationsOfEinsum);
  table.SetTypeRule("Resize Upsample", InferResize);
}

}  // namespace graphir
