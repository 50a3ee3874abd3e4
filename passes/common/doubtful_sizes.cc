#include "passes/common/doubtful_sizes.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/loop_view.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

std::vector<Dim> WithZeroFor(std::span<const Dim> symbols,
                             std::span<const Dim> dims) {
  std::vector<Dim> result;
  for (const Dim dim : dims) {
    result.push_back(dim.Substitute([&](Dim symbol) {
      return std::ranges::count(symbols, symbol) > 0 ? 0 : symbol;
    }));
  }
  return result;
}

// Whether a Reshape from `from` by `given` succeeds when `symbols` are 0, and
// with another size than it was given.
bool CopiesOtherSize(std::span<const Dim> from, std::span<const Dim> given,
                     std::span<const Dim> symbols) {
  const std::vector<Dim> copied = WithZeroFor(symbols, from);
  std::vector<Dim> sizes = WithZeroFor(symbols, given);
  bool differs = false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 0) continue;
    if (axis >= copied.size()) return false;
    differs |= given[axis] != 0 && copied[axis] != 0;
    sizes[axis] = copied[axis];
  }
  // An empty result needs a 0 among its sizes, or else a -1 to become one.
  return differs && (std::ranges::count(sizes, Dim(0)) > 0) !=
                        (std::ranges::count(sizes, Dim(-1)) > 0);
}

// What the outputs show of a value's shape, before it meets another tensor.
struct Exposure {
  bool as_shape = false;    // That of an output, which is empty.
  bool as_numbers = false;  // An output holds sizes, or sums over an axis.
};

Exposure ExposureOf(const Value& start) {
  constexpr int kMostUses = 256;
  HashMap<const Value*, bool> has_numbers = {{&start, false}};
  const auto brings_no_shape = [&](const Value* input) {
    return !input || has_numbers.contains(input) || ViewConstant(*input) ||
           LengthOfShapeTensor(input->type());
  };
  Exposure exposure;
  std::vector<const Value*> pending = {&start};
  for (int uses = 0; !pending.empty() && uses < kMostUses;) {
    const Value* value = pending.back();
    pending.pop_back();
    const bool numbers = has_numbers.at(value);
    for (const Use& use : value->uses()) {
      if (++uses > kMostUses) break;
      const Node* user = use.user();
      if (!user) (numbers ? exposure.as_numbers : exposure.as_shape) = true;
      if (!user || !std::ranges::all_of(user->inputs(), brings_no_shape))
        continue;
      const bool counts = HasTrait(*user, Trait::kReadsOnlyShape) ||
                          HasTrait(*user, Trait::kReduces);
      for (const Value* output : user->outputs()) {
        if (output && has_numbers.try_emplace(output, numbers || counts).second)
          pending.push_back(output);
      }
    }
  }
  return exposure;
}

void KeepOnlyStaticSizes(Value& value, std::vector<Dim> dims) {
  for (Dim& dim : dims) {
    if (dim.size() <= 0) dim = Dim();
  }
  value.set_type(Type::Tensor(value.type().element_type(), std::move(dims)));
}

bool ForgetStackedSizes(Node& node) {
  const auto loop = experimental::ViewLoop(node);
  if (!loop || loop->trips.size() > 0) return false;
  bool forgot = false;
  for (const auto& joined : loop->joined) {
    const std::span<const Dim> dims = joined.result->type().dims();
    if (joined.result->producer() != &node || dims.empty() ||
        SymbolsIn(dims.subspan(1)).empty() ||
        !ExposureOf(*joined.result).as_numbers)
      continue;
    KeepOnlyStaticSizes(*joined.result, {dims.begin(), dims.end()});
    forgot = true;
  }
  return forgot;
}

}  // namespace

DoubtfulSizes::DoubtfulSizes(Module& module, bool shows_all)
    : module_(module),
      shows_all_(shows_all ||
                 std::ranges::any_of(module.main().outputs(),
                                     [](const GraphOutput& output) {
                                       return ViewDims(output.value()) &&
                                              !ViewInts(output.value());
                                     })) {}

bool DoubtfulSizes::Forget(Node& node) const {
  if (Applies(node, ops::kLoop)) return ForgetStackedSizes(node);
  if (!Applies(node, ops::kReshape) || !node.input(0) || !node.input(1) ||
      !node.output(0) || node.attributes().GetOr<int64_t>("allowzero", 0) != 0)
    return false;
  const std::optional<std::vector<Dim>> given = ViewDims(*node.input(1));
  if (!given) return false;
  const std::span<const Dim> from = node.input(0)->type().dims();
  const auto agrees = [](Dim size, Dim input_size) {
    return !size.is_symbolic() || size == input_size;
  };
  const size_t shared = std::min(given->size(), from.size());
  if (std::ranges::equal(std::span(*given).first(shared), from.first(shared),
                         agrees))
    return false;
  const std::vector<Dim> symbols = SymbolsIn(*given);
  bool by_one = false;
  bool by_several = CopiesOtherSize(from, *given, SymbolsIn(from));
  for (size_t i = 0; i < symbols.size(); ++i) {
    by_one |= CopiesOtherSize(from, *given, {{symbols[i]}});
    for (size_t j = 0; j < i; ++j)
      by_several |= CopiesOtherSize(from, *given, {{symbols[i], symbols[j]}});
  }
  if (!by_one && !by_several) return false;
  // Every dense layer between two Reshapes copies if both batch and length are
  // 0. That is not worth its fusion unless a number would change, or be lost
  // with a run that fails.
  Value& result = *node.output(0);
  const Exposure exposure = ExposureOf(result);
  if (!shows_all_ && !exposure.as_numbers && !(by_one && exposure.as_shape))
    return false;
  KeepOnlyStaticSizes(result, *given);
  return true;
}

bool DoubtfulSizes::ForgetAll() const {
  if (module_.num_nodes(ops::kLoop) + module_.num_nodes(ops::kReshape) == 0)
    return false;
  bool forgot = false;
  ForEachNode(module_, [&](Node& node) {
    if (forgot) InferTypes(node);
    forgot |= Forget(node);
  });
  return forgot;
}

std::vector<Dim> RepeatedSymbols(const Module& module) {
  HashSet<Dim> seen;
  std::vector<Dim> repeated;
  for (const Value* input : module.main().inputs()) {
    input->declared_type().MapDims([&](Dim dim) {
      if (dim.is_symbol() &&
          (!seen.insert(dim).second || !input->type().is_tensor()))
        repeated.push_back(dim);
      return dim;
    });
  }
  return repeated;
}

}  // namespace graphir
