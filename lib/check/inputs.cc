#include "graphir/eval/inputs.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "graphir/support/status.h"
#include "lib/check/sizes.h"
#include "lib/check/trial.h"
#include "lib/eval/entry.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

// The sizes of one run's share of `given`, if that is for several runs.
std::optional<std::vector<int64_t>> ShareOfOneRun(const Tensor& given,
                                                  const Type& declared) {
  std::vector<int64_t> sizes = given.dims();
  if (!declared.rank() || sizes.empty() || given.bytes().empty() ||
      BitWidth(given.element_type()) < 8)
    return std::nullopt;
  if (sizes.size() == *declared.rank() + 1) {
    sizes.erase(sizes.begin());
  } else if (sizes.size() == declared.rank() &&
             declared.dims()[0].is_static()) {
    const int64_t batch = declared.dims()[0].size();
    if (batch == 0 || sizes[0] == batch || sizes[0] % batch != 0)
      return std::nullopt;
    sizes[0] = batch;
  } else {
    return std::nullopt;
  }
  const Type share =
      Type::Tensor(given.element_type(), {sizes.begin(), sizes.end()});
  return AreCompatible(share, declared) ? std::optional(sizes) : std::nullopt;
}

std::vector<NamedData> RunsOf(const NamedData& set, const Entry& entry) {
  std::vector<NamedData> runs;
  for (const Value* input : entry.graph->inputs()) {
    const auto given = set.find(entry.inputs[input->index()]);
    const Tensor* all = given == set.end() ? nullptr : given->second.tensor();
    const auto sizes =
        all ? ShareOfOneRun(*all, input->declared_type()) : std::nullopt;
    if (!sizes) continue;
    const size_t bytes = *CountBytes(all->element_type(), *sizes);
    const size_t count = all->bytes().size() / bytes;
    if (!runs.empty() && runs.size() != count) return {set};
    runs.resize(count, set);
    for (size_t run = 0; run < count; ++run) {
      runs[run][given->first] = *Tensor::FromBytes(
          all->element_type(), *sizes,
          all->buffer().Slice(all->bytes().substr(run * bytes, bytes)));
    }
  }
  if (runs.empty()) return {set};
  return runs;
}

}  // namespace

std::vector<NamedData> SplitIntoRuns(const Module& module,
                                     std::span<const NamedData> sets) {
  if (sets.empty()) return {};
  const absl::StatusOr<Entry> entry = FindEntry(module, "");
  if (!entry.ok()) return {sets.begin(), sets.end()};
  std::vector<NamedData> runs;
  for (const NamedData& set : sets)
    std::ranges::move(RunsOf(set, *entry), std::back_inserter(runs));
  return runs;
}

absl::StatusOr<std::vector<NamedData>> GenerateInputs(
    const Module& module, const InputOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(
      const check::InputSpace space,
      check::InputSpace::OfModel(module, options.signature, options.shapes));
  std::vector<NamedData> trials;
  for (int number = 0; number < options.trials; ++number) {
    // Sizes without a name may have to agree, so they all get one.
    const check::Trial trial{
        check::SmallSizes(space, 2 + number, check::Distinct::kNamed),
        {.seed = options.seed + number}};
    GRAPHIR_ASSIGN_OR_RETURN(
        NamedData inputs,
        check::MakeInputs(space, trial, module.limits(), &Limits::run_bytes));
    trials.push_back(std::move(inputs));
  }
  return trials;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
