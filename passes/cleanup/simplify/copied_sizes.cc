// Inference takes a computed size of a Reshape to mean itself. But in a run in
// which it is 0, it copies the input's size on that axis: [b * s, 8] reshaped
// to [b, s, -1] with s = 0 is [b, 8, 0]. Such a run fails where that result
// meets another tensor, so rewrites within a model may rely on inference. Those
// on the way to an output may not.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/simplify/hazards.h"

namespace graphir::simplify {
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

}  // namespace

bool ForgetCopiedSizes(Node& node) {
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
  bool by_two = false;
  for (size_t i = 0; i < symbols.size(); ++i) {
    by_one |= CopiesOtherSize(from, *given, {{symbols[i]}});
    for (size_t j = 0; j < i; ++j)
      by_two |= CopiesOtherSize(from, *given, {{symbols[i], symbols[j]}});
  }
  if (!by_one && !by_two) return false;
  // Every dense layer between two Reshapes copies if both batch and length are
  // 0. That is not worth its fusion unless a number would change.
  Value& result = *node.output(0);
  const Exposure exposure = ExposureOf(result);
  if (!exposure.as_numbers && !(by_one && exposure.as_shape)) return false;
  std::vector<Dim> dims = *given;
  for (Dim& dim : dims) {
    if (dim.size() <= 0) dim = Dim();
  }
  result.set_type(Type::Tensor(result.type().element_type(), std::move(dims)));
  return true;
}

}  // namespace graphir::simplify
