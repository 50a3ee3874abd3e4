#include "lib/check/size_fitting.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/support/status.h"
#include "lib/check/sizes.h"
#include "lib/eval/entry.h"

namespace graphir::check {
namespace {

constexpr int kMostProbes = 2000;
constexpr double kTimesElementsOfCheapChange = 8;
constexpr int64_t kLargestFittedSize = 1 << 16;
constexpr double kMostFittedElements = 1 << 23;
// What images, windows and patches usually measure.
constexpr int64_t kUsualSizes[] = {8,   16,  32,  56,  64,  112, 128,
                                   224, 256, 299, 384, 512, 1024};
constexpr int64_t kLargestSweptSize = 32;

// How far the source got at some sizes.
struct Probe {
  Sizes sizes;
  absl::Status status;
  // How many values it computed. With the error's wording, this tells one
  // obstacle from another.
  size_t progress = 0;
  // Of the operands of the node that failed: their sizes, their numbers of
  // elements, and the elements of those that are shapes, with their sum and
  // product.
  Ints numbers = {};
  std::vector<Ints> shapes = {};
  // The symbols that those operands are known to depend on.
  Group suspects = {};

  std::string Wording() const {
    std::string words(status.message());
    std::erase_if(words, [](unsigned char c) { return !std::isalpha(c); });
    return words;
  }
};

class Fitter {
 public:
  Fitter(const InputSpace& space, Runner& source, Entry entry, double most_work)
      : space_(space),
        source_(source),
        entry_(std::move(entry)),
        most_work_(source.work() + most_work),
        elements_left_(std::max(most_work, 2 * kMostFittedElements)) {}

  absl::StatusOr<Sizes> Fit(int64_t least) {
    std::vector<Probe> starts;
    for (const Distinct distinct :
         {Distinct::kAll, Distinct::kNamed, Distinct::kNone}) {
      Sizes sizes = SmallSizes(space_, least, distinct);
      if (!tried_.insert(sizes).second) continue;
      const Probe& probe = starts.emplace_back(Try(sizes));
      if (probe.status.ok()) return sizes;
      // Other sizes cannot help an operator that has no kernel.
      if (absl::IsUnimplemented(probe.status)) return probe.status;
    }
    std::ranges::stable_sort(starts, std::greater(), &Probe::progress);
    furthest_ = starts.front();
    for (const Probe& start : starts) {
      obstacles_.clear();
      if (std::optional<Sizes> sizes = Improve(start)) return *sizes;
    }
    // Formulas that must agree, such as a * b and c, do so for ones.
    Sizes ones = starts.front().sizes;
    for (size_t symbol = 0; symbol < ones.size(); ++symbol) {
      if (!space_.IsStandIn(symbol)) ones[symbol] = 1;
    }
    if (Try(ones).status.ok()) return ones;
    return furthest_.status;
  }

 private:
  // What is kept of each value, in case a node fails on it.
  struct Operand {
    Ints dims;
    Ints numbers;  // As in Probe.
  };

  // Depth first: it goes on from each change that clears an obstacle.
  std::optional<Sizes> Improve(const Probe& from) {
    if (!obstacles_.emplace(from.progress, from.Wording()).second)
      return std::nullopt;
    for (const Sizes& sizes : ChangesOf(from)) {
      if (std::ssize(tried_) > kMostProbes || source_.work() > most_work_ ||
          elements_left_ < 0 || absl::IsUnimplemented(furthest_.status))
        break;
      if (!tried_.insert(sizes).second) continue;
      const Probe probe = Try(sizes);
      if (probe.status.ok()) return sizes;
      if (probe.progress > furthest_.progress) furthest_ = probe;
      if (probe.progress < from.progress) continue;
      if (std::optional<Sizes> found = Improve(probe)) return found;
    }
    return std::nullopt;
  }

  // The likeliest first. A size of 1 comes last: it fits nearly anywhere, by
  // broadcasting, and so tests little.
  std::vector<Sizes> ChangesOf(const Probe& probe) const {
    std::vector<Sizes> changes;
    for (const Ints& wanted : probe.shapes) {
      for (const Ints& found : probe.shapes)
        changes.push_back(Aligned(probe.sizes, found, wanted));
    }
    const std::vector<Group> groups = GroupsToChange(probe);
    const auto for_each_group = [&](const auto& size_from) {
      for (const Group& group : groups) {
        const int64_t size = size_from(probe.sizes[group.front()]);
        if (size > 1 && size <= kLargestFittedSize)
          changes.push_back(With(probe.sizes, group, size));
      }
    };
    // Two numbers that should agree may do so once a symbol is the other one,
    // or has grown by their difference or by their ratio.
    for (const int64_t wanted : probe.numbers) {
      for (const int64_t found : probe.numbers)
        for_each_group(
            [&](int64_t size) { return size == found ? wanted : 0; });
    }
    // A small feature map may have any size.
    for (const Group& image : ImageAxes(space_)) {
      for (int64_t size = 2; size <= kLargestSweptSize; ++size)
        changes.push_back(With(probe.sizes, image, size));
    }
    for (const int64_t usual : kUsualSizes)
      for_each_group([&](int64_t) { return usual; });
    for (const int64_t wanted : probe.numbers) {
      for (const int64_t found : probe.numbers) {
        for_each_group([&](int64_t size) {
          return size * wanted % found == 0 ? size * wanted / found : 0;
        });
        for_each_group([&](int64_t size) { return size + wanted - found; });
      }
    }
    // The parts of a concatenation must all agree at once, and do not
    // broadcast.
    for (const Ints& wanted : probe.shapes) {
      Sizes& sizes = changes.emplace_back(probe.sizes);
      for (const Ints& found : probe.shapes)
        sizes = Aligned(sizes, found, wanted, 1);
    }
    for (const Group& group : groups)
      changes.push_back(With(probe.sizes, group, 1));
    // Much larger inputs wait, so as not to use up the work that is allowed.
    const double cheap =
        kTimesElementsOfCheapChange * space_.CountElements(probe.sizes);
    std::vector<std::pair<double, Sizes>> costed;
    costed.reserve(changes.size());
    for (Sizes& sizes : changes)
      costed.emplace_back(std::max(cheap, space_.CountElements(sizes)),
                          std::move(sizes));
    std::ranges::stable_sort(costed, {}, &std::pair<double, Sizes>::first);
    changes.clear();
    for (auto& [count, sizes] : costed) {
      if (count <= kMostFittedElements) changes.push_back(std::move(sizes));
    }
    return changes;
  }

  // Changes at once all the symbols that seem to keep the shape `found` from
  // broadcasting with `wanted`. None becomes smaller than `least`.
  Sizes Aligned(const Sizes& sizes, const Ints& found, const Ints& wanted,
                int64_t least = 2) const {
    Sizes aligned = sizes;
    for (size_t i = 1; i <= std::min(found.size(), wanted.size()); ++i) {
      const int64_t from = found[found.size() - i];
      const int64_t to = wanted[wanted.size() - i];
      for (size_t symbol = 0; symbol < sizes.size() && from > 1 && to >= least;
           ++symbol) {
        if (sizes[symbol] == from && !space_.IsStandIn(symbol))
          aligned[symbol] = to;
      }
    }
    return aligned;
  }

  // An image's height and width together, and then single symbols.
  std::vector<Group> GroupsToChange(const Probe& probe) const {
    std::vector<Group> groups;
    const auto is_free = [&](size_t symbol) {
      return !space_.IsStandIn(symbol);
    };
    const auto add = [&](const Group& group) {
      if (groups.size() < kMostVariedSymbols &&
          std::ranges::all_of(group, is_free))
        AddOnce(groups, group);
    };
    for (const Group& image : ImageAxes(space_)) add(image);
    for (const size_t symbol : probe.suspects) add({symbol});
    for (size_t symbol = 0; symbol < probe.sizes.size(); ++symbol)
      add({symbol});
    return groups;
  }

  Probe Try(const Sizes& sizes) {
    Probe probe{sizes};
    const absl::StatusOr<NamedData> inputs =
        source_.MakeInputs(space_, {sizes});
    probe.status = inputs.status();
    if (!inputs.ok()) return probe;
    elements_left_ -= space_.CountElements(sizes);
    HashMap<const Value*, Operand> seen;
    const auto observe = [&](const Value& value, const Datum& datum) {
      seen[&value] = OperandOf(datum.tensor());
    };
    probe.status = source_.Run(*inputs, HUGE_VAL, observe).status();
    probe.progress = 1 + seen.size();
    if (probe.status.ok()) return probe;
    for (const Value* input : entry_.graph->inputs()) {
      const auto given = inputs->find(entry_.inputs[input->index()]);
      if (given != inputs->end()) observe(*input, given->second);
    }
    const auto was_not_computed = [&](const Value* output) {
      return output && !seen.contains(output);
    };
    for (const Node& node : entry_.graph->nodes()) {
      if (std::ranges::none_of(node.outputs(), was_not_computed)) continue;
      ForEachOperand(node, [&](const Value& operand) {
        const auto known = seen.find(&operand);
        NoteOperand(operand,
                    known == seen.end() ? OperandOf(operand.initializer())
                                        : known->second,
                    probe);
      });
      // An axis may have to be cut into that many equal parts.
      AddOnce(probe.numbers, std::ssize(node.outputs()));
      break;
    }
    return probe;
  }

  void NoteOperand(const Value& operand, const Operand& seen,
                   Probe& probe) const {
    constexpr size_t kMostNumbers = 12;
    constexpr size_t kMostShapes = 4;
    if (probe.shapes.size() < kMostShapes) AddOnce(probe.shapes, seen.dims);
    for (const int64_t number : seen.numbers) {
      if (number > 0 && number <= kLargestFittedSize &&
          probe.numbers.size() < kMostNumbers)
        AddOnce(probe.numbers, number);
    }
    for (const Dim dim : operand.type().dims()) {
      const std::optional<size_t> symbol = space_.IndexOf(dim);
      if (symbol && probe.suspects.size() < kMostVariedSymbols)
        AddOnce(probe.suspects, *symbol);
    }
  }

  static Operand OperandOf(const Tensor* tensor) {
    if (!tensor) return {};
    Ints numbers = tensor->dims();
    numbers.push_back(tensor->num_elements());
    if (tensor->rank() != 1 || !LengthOfShapeTensor(tensor->type()))
      return {tensor->dims(), numbers};
    const Ints sizes = tensor->ToInts();
    uint64_t sum = 0;
    uint64_t product = 1;
    for (const int64_t size : sizes) {
      sum += size;
      product *= std::max<int64_t>(size, 1);
    }
    numbers.insert(numbers.end(),
                   {static_cast<int64_t>(sum), static_cast<int64_t>(product)});
    numbers.insert(numbers.end(), sizes.begin(), sizes.end());
    return {tensor->dims(), numbers};
  }

  const InputSpace& space_;
  Runner& source_;
  const Entry entry_;
  const double most_work_;
  // Inputs take time to draw even if the source then fails without any work.
  double elements_left_;
  std::set<Sizes> tried_;
  std::set<std::pair<size_t, std::string>> obstacles_;
  Probe furthest_;
};

}  // namespace

absl::StatusOr<Sizes> FitSizes(const InputSpace& space, Runner& source,
                               int64_t least, double most_work) {
  GRAPHIR_ASSIGN_OR_RETURN(
      Entry entry, FindEntry(source.module(), source.options().signature));
  return Fitter(space, source, std::move(entry), most_work).Fit(least);
}

}  // namespace graphir::check
