#include "lib/edit/size_runs.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/eval/deviation.h"
#include "graphir/support/status.h"
#include "lib/check/judge.h"
#include "lib/check/size_fitting.h"
#include "lib/support/quote.h"

namespace graphir::edit {
namespace {

// `base`, with the elements of `other` from `begin` up to `end` along `axis`.
// Both have one type, whose elements take whole bytes.
absl::StatusOr<Tensor> Spliced(const Tensor& base, const Tensor& other,
                               size_t axis, int64_t begin, int64_t end) {
  const std::span<const int64_t> dims = base.dims();
  GRAPHIR_ASSIGN_OR_RETURN(
      const int64_t step,
      CountBytes(base.element_type(), dims.subspan(axis + 1)));
  const int64_t length = (end - begin) * step;
  std::string bytes(base.bytes());
  for (int64_t at = begin * step; at < std::ssize(bytes);
       at += dims[axis] * step)
    bytes.replace(at, length, other.bytes().substr(at, length));
  return Tensor::FromBytes(base.element_type(), base.dims(),
                           Buffer(std::move(bytes)));
}

// Finds out which outputs read a part of an input, by changing that part.
struct Probe {
  check::Runner& runner;
  NamedData inputs;
  NamedData other_inputs;
  NamedData outputs;

  absl::StatusOr<std::set<std::string>> ReadersOf(const Growth& growth,
                                                  int64_t begin, int64_t end) {
    NamedData changed = inputs;
    GRAPHIR_ASSIGN_OR_RETURN(
        changed[growth.input],
        Spliced(*inputs[growth.input].tensor(),
                *other_inputs[growth.input].tensor(), growth.axis, begin, end));
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData results, runner.Run(changed));
    std::set<std::string> readers;
    for (const auto& [name, result] : results) {
      Deviation deviation;
      deviation.Add(outputs[name], result);
      if (deviation.max() > 0) readers.insert(name);
    }
    return readers;
  }

  absl::StatusOr<std::string> FindOutputThatStopsShort(const Growth& growth) {
    const auto& [name, axis, old_size] = growth;
    const Tensor* input =
        inputs.contains(name) ? inputs[name].tensor() : nullptr;
    if (!input || !input->is_numeric() ||
        BitWidth(input->element_type()) % 8 != 0)
      return "";
    GRAPHIR_ASSIGN_OR_RETURN(const auto of_new,
                             ReadersOf(growth, old_size, input->dims()[axis]));
    if (of_new.size() == outputs.size()) return "";
    // One that takes only the first token, say, has no old size in it.
    GRAPHIR_ASSIGN_OR_RETURN(const auto of_last,
                             ReadersOf(growth, old_size - 1, old_size));
    for (const std::string& output : of_last) {
      if (of_new.contains(output)) continue;
      return absl::StrCat("output ", Quote(output), " reads only the first ",
                          old_size, " entries along axis ", axis, " of input ",
                          Quote(name));
    }
    return "";
  }
};

}  // namespace

absl::StatusOr<std::string> TryToRun(check::Runner& runner,
                                     std::span<const Growth> growths) {
  GRAPHIR_ASSIGN_OR_RETURN(
      const check::InputSpace space,
      check::InputSpace::OfModel(runner.module(), runner.options().signature,
                                 {}));
  GRAPHIR_ASSIGN_OR_RETURN(
      const check::Sizes sizes,
      check::FitSizes(space, runner, 2, check::kModelFittingWork));
  if (growths.empty()) return "";
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData inputs,
                           runner.MakeInputs(space, {sizes, {.seed = 0}}));
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData others,
                           runner.MakeInputs(space, {sizes, {.seed = 1}}));
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData outputs, runner.Run(inputs));
  Probe probe{runner, inputs, others, outputs};
  for (const Growth& growth : growths) {
    // A mixture of two valid inputs need not be one, so a failure shows
    // nothing.
    std::string found = probe.FindOutputThatStopsShort(growth).value_or("");
    if (!found.empty()) return found;
  }
  return "";
}

}  // namespace graphir::edit
