#include "lib/check/device_trials.h"

#include <utility>

#include "graphir/support/status.h"

namespace graphir::check {

absl::StatusOr<DeviceResult> RepeatOnDevice(
    const std::shared_ptr<const DeviceBackend>& device, const InputSpace* space,
    Judge& judge, const SearchResult& found) {
  DeviceResult result;
  const auto agrees = [&](const NamedData& inputs, Judgement judgement,
                          std::optional<Trial> trial) {
    result.total.Merge(judgement);
    if (!judgement.mismatch()) return true;
    result.failure = {inputs, std::move(judgement), std::move(trial),
                      /*is_on_device=*/true};
    return false;
  };
  for (const NamedData& inputs : found.ordinary) {
    GRAPHIR_ASSIGN_OR_RETURN(Judgement judgement, judge.TryOn(device, inputs));
    if (!agrees(inputs, std::move(judgement), std::nullopt)) return result;
  }
  const std::shared_ptr<const Backend> unjudged(device, &device->Unjudged());
  for (const Trial& trial : found.extremes) {
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData inputs,
                             judge.source().MakeInputs(*space, trial));
    GRAPHIR_ASSIGN_OR_RETURN(Judgement judgement,
                             judge.TryExtremeOn(unjudged, inputs));
    if (!agrees(inputs, std::move(judgement), trial)) break;
  }
  return result;
}

}  // namespace graphir::check
