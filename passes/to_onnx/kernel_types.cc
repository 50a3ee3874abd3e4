#include "passes/to_onnx/kernel_types.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "passes/common/hash_tables.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

// The types besides f32 and f16, which it computes as f32. Other operators have
// all that a Circle model can ask for. As of release 1.32.
constexpr std::pair<std::string_view, std::string_view> kKernels[] = {
    {"Atan AveragePool Conv ConvTranspose Elu Erf GRU Gelu HardSwish "
     "InstanceNormalization LRN LeakyRelu PRelu",
     ""},
    {"ArgMax ArgMin Clip Max Min Pad ReduceMax ReduceMin TopK Where",
     "f64 i8 u8 i32 i64"},
    {"CumSum MatMul Pow Range ReduceL2 ReduceMean ReduceProd ReduceSum",
     "f64 i32 i64"},
    {"DepthToSpace MaxPool SpaceToDepth", "f64 i8 u8"},
    {"NonZero", "bool u8 i32 i64"},
    {"Resize", "i8 u8 i32"},
    {"Unique", "f64 i8 i64"},
};

bool HasKernel(std::string_view types, ElementType element) {
  for (const std::string_view name : absl::StrSplit(types, ' ')) {
    if (name == ToString(element)) return true;
  }
  return element == kF32 || element == kF16;
}

}  // namespace

std::optional<ElementType> KernelTypeFor(std::string_view op,
                                         ElementType element) {
  using Table = HashMap<std::string_view, std::string_view>;
  static const absl::NoDestructor<Table> kTable([] {
    Table table;
    for (const auto& [names, types] : kKernels) {
      for (const std::string_view name : absl::StrSplit(names, ' '))
        table.emplace(name, types);
    }
    return table;
  }());
  const auto found = kTable->find(op);
  if (found == kTable->end() || element == kUnknown ||
      HasKernel(found->second, element))
    return element;
  if (IsFloat(element) || BitWidth(element) > 32) return std::nullopt;
  for (const ElementType wide : {kI32, kI64, kF64}) {
    if (HasKernel(found->second, wide) && (wide != kI32 || element != kU32))
      return wide;
  }
  return std::nullopt;
}

double StartOfExtreme(ElementType element, bool is_max) {
  if (element == kBool) return is_max ? 0 : 1;
  if (IsFloat(element))
    return (is_max ? -1.0 : 1.0) * std::numeric_limits<float>::max();
  const double span = std::exp2(BitWidth(element));
  const double least = IsSignedInteger(element) ? -span / 2 : 0;
  return is_max ? least : least + span - 1;
}

}  // namespace graphir::to_onnx
