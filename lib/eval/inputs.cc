#include "graphir/eval/inputs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "graphir/ir/walk.h"
#include "graphir/support/status.h"
#include "lib/eval/entry.h"
#include "lib/ir/limits.h"
#include "lib/ops/input_types.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using Ints = std::vector<int64_t>;
using TableLengths = HashMap<const Value*, int64_t>;
using Symbols = std::map<std::string_view, int64_t>;

// Wide enough for the tails of an activation, narrow enough not to saturate it.
constexpr double kFloatReach = 3;
// Other integers are mostly counts and lengths, where zero would test nothing.
constexpr int64_t kLargestCount = 3;
// Past this many symbols their sizes repeat, and so stay small.
constexpr int64_t kDistinctSizes = 12;
constexpr int64_t kMostElements = int64_t{1} << 28;

// The inputs whose elements its results are made of, if it only moves them.
std::span<Value* const> SourcesOf(const Node& node) {
  constexpr std::string_view kOps[] = {
      "Cast", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
      "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze",
      // Circle's.
      "CAST", "EXPAND_DIMS", "GATHER", "RESHAPE", "SLICE", "SQUEEZE",
      "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"};
  const std::string& name = node.op().name();
  if (name == "Concat" || name == "CONCATENATION" || name == "PACK")
    return node.inputs();
  if (!node.input(0) || std::ranges::count(kOps, name) == 0) return {};
  return node.inputs().first(1);
}

// A table and the indices into it, or nulls.
std::pair<const Value*, const Value*> LookupOf(const Node& node) {
  const std::string& name = node.op().name();
  if (name == "EMBEDDING_LOOKUP") return {node.input(1), node.input(0)};
  if (name == "Gather" || name == "GatherElements" || name == "GATHER")
    return {node.input(0), node.input(1)};
  return {};
}

// Of the axis that `user` indexes. Every symbol is bound to at least 2.
int64_t IndexedLength(const Value& table, const Node& user) {
  const std::span<const Dim> dims = table.type().dims();
  int64_t axis = user.attributes().GetOr<int64_t>("axis", 0).value_or(0);
  if (axis < 0) axis += std::ssize(dims);
  const bool known =
      axis >= 0 && axis < std::ssize(dims) && dims[axis].size() > 0;
  return known ? dims[axis].size() : 2;
}

// For each value whose elements become indices, the length of the shortest axis
// that they index. Lengths spread towards the inputs, the shortest first, so
// that each node is passed once.
TableLengths FindTableLengths(const Module& module) {
  std::vector<std::pair<int64_t, const Value*>> indices;
  ForEachNode(module, [&](const Node& node) {
    const auto [table, index] = LookupOf(node);
    if (table && index)
      indices.emplace_back(IndexedLength(*table, node), index);
  });
  std::ranges::sort(indices, {}, [](const auto& each) { return each.first; });
  TableLengths lengths;
  HashSet<const Node*> passed;
  for (const auto& [length, index] : indices) {
    for (std::vector<const Value*> stack = {index}; !stack.empty();) {
      const Value* value = stack.back();
      stack.pop_back();
      if (!value || !lengths.try_emplace(value, length).second) continue;
      const Node* node = value->producer();
      if (!node || !passed.insert(node).second) continue;
      const std::span<Value* const> sources = SourcesOf(*node);
      stack.insert(stack.end(), sources.begin(), sources.end());
    }
  }
  return lengths;
}

// A weight is small, so that a long sum does not saturate what follows it.
double ReachOf(const Value& input, const Ints& dims) {
  constexpr std::string_view kOps[] = {"Conv", "ConvTranspose", "GRU", "Gemm",
                                       "LSTM", "MatMul",        "RNN"};
  for (const Use& use : input.uses()) {
    if (use.user() && use.index() > 0 && dims.size() > 1 &&
        std::ranges::count(kOps, use.user()->op().name()) > 0)
      return 1 / std::sqrt(std::ranges::max(dims));
  }
  return kFloatReach;
}

class Trial {
 public:
  Trial(uint64_t seed, int number, const Limits& limits,
        const TableLengths& tables)
      : limits_(limits),
        tables_(tables),
        number_(number),
        turn_(seed + number),
        random_(turn_) {}

  absl::StatusOr<Tensor> Generate(const Value& input, const Type& type) {
    const ElementType element = type.element_type();
    if (!type.is_tensor() || !(IsFloat(element) || IsInteger(element) ||
                               element == ElementType::kBool)) {
      return Invalid("data of type ", type.ToString(), " cannot be made up");
    }
    GRAPHIR_ASSIGN_OR_RETURN(Ints dims, DimsOf(type));
    GRAPHIR_ASSIGN_OR_RETURN(const int64_t count, CountElements(dims));
    if (count > kMostElements)
      return Invalid("it has more than ", kMostElements, " elements");
    bytes_ += count * static_cast<int64_t>(sizeof(double));
    if (bytes_ > limits_.run_bytes)
      return OverLimit("the inputs are too large", limits_, &Limits::run_bytes);
    const bool is_mask =
        !dims.empty() && absl::StrContainsIgnoreCase(input.name(), "mask");
    const auto table = tables_.find(&input);
    const double reach = ReachOf(input, dims);
    std::vector<double> numbers(count);
    for (int64_t i = 0; i < count; ++i) {
      if (is_mask) {
        // Rows take turns at having one padded position, and none.
        const int64_t length = dims.back();
        numbers[i] = length > 1 && i % length == length - 1 &&
                             (i / length + turn_) % 2 == 1
                         ? 0
                         : 1;
      } else if (IsFloat(element)) {
        numbers[i] =
            reach * (static_cast<double>(random_() >> 11) * 0x1p-52 - 1);
      } else if (element == ElementType::kBool) {
        // A lone condition is true in one trial and false in the next.
        numbers[i] = count == 1 ? 1 - turn_ % 2 : random_() % 2;
      } else {
        numbers[i] = table != tables_.end() ? random_() % table->second
                                            : 1 + random_() % kLargestCount;
      }
    }
    return Tensor::FromDoubles(element, std::move(dims), numbers);
  }

 private:
  absl::StatusOr<Ints> DimsOf(const Type& type) {
    if (!type.rank())
      return Invalid("its rank is not known, so its shape must be given");
    Ints dims;
    for (const Dim& dim : type.dims()) {
      // Dimensions without a name may have to agree, so they all get one size.
      const int64_t fresh = 2 + number_ + std::ssize(symbols_) % kDistinctSizes;
      dims.push_back(
          dim.is_static()
              ? dim.size()
              : symbols_.try_emplace(dim.symbol(), fresh).first->second);
    }
    return dims;
  }

  const Limits& limits_;
  const TableLengths& tables_;
  int64_t bytes_ = 0;  // In float64, as comparisons hold them.
  Symbols symbols_;
  const int number_;
  const uint64_t turn_;
  std::mt19937_64 random_;
};

InputShapes ByInputName(const InputShapes& shapes, const Entry& entry) {
  HashMap<std::string, const Value*> by_key;
  for (const Value* input : entry.graph->inputs())
    by_key.try_emplace(entry.inputs[input->index()], input);
  InputShapes renamed;
  for (const auto& [key, sizes] : shapes) {
    const auto found = by_key.find(key);
    renamed[found == by_key.end() ? key : found->second->name()] = sizes;
  }
  return renamed;
}

}  // namespace

absl::StatusOr<std::vector<NamedData>> GenerateInputs(
    const Module& module, const InputOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry entry,
                           FindEntry(module, options.signature));
  GRAPHIR_ASSIGN_OR_RETURN(
      const std::vector<Type> types,
      InputTypesWith(*entry.graph, ByInputName(options.shapes, entry)));
  const TableLengths tables = FindTableLengths(module);
  std::vector<NamedData> trials;
  for (int number = 0; number < options.trials; ++number) {
    Trial trial(options.seed, number, module.limits(), tables);
    NamedData& inputs = trials.emplace_back();
    for (const Value* input : entry.graph->inputs()) {
      if (input->initializer() || input->sparse_initializer()) continue;
      const std::string& key = entry.inputs[input->index()];
      absl::StatusOr<Tensor> data = trial.Generate(
          *input, RefineType(types[input->index()], input->type()));
      GRAPHIR_RETURN_IF_ERROR(Within(data.status(), "input ", Quote(key)));
      inputs[key] = *std::move(data);
    }
  }
  return trials;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
