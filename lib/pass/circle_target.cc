// The targets for Circle and TFLite.

#include <algorithm>
#include <string_view>

#include "graphir/ops/circle.h"
#include "graphir/pass/target.h"
#include "lib/pass/circle/avoid_faults.h"
#include "lib/pass/circle/lowerings.h"
#include "lib/pass/gru_lowering.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

// Those that circle.fbs marks so. Export would refuse them too, but only after
// the rewrite.
constexpr std::string_view kCircleOnly[] = {
    "ATTENTION",     "BCQ_FULLY_CONNECTED",
    "BCQ_GATHER",    "GRU",
    "INSTANCE_NORM", "RMS_NORM",
    "ROPE",          "RUN_MODEL"};

absl::Status CircleAccepts(const Node& node) {
  if (!circle::IsCircle(node.graph().module()))
    return Invalid("is not in a Circle or TFLite model");
  if (node.op().domain() == circle::kDomain) return absl::OkStatus();
  return Invalid("needs ", node.op().ToString(), ", which Circle lacks");
}

absl::Status TfliteAccepts(const Node& node) {
  if (node.op().domain() == circle::kDomain &&
      std::ranges::count(kCircleOnly, node.op().name()) > 0) {
    return Invalid("needs ", node.op().name(), ", which only Circle has");
  }
  return CircleAccepts(node);
}

}  // namespace

Target TfliteTarget() {
  Target target{.name = "tflite",
                .lowerings = circle::Lowerings(),
                .accepts = TfliteAccepts,
                .default_passes = "repeat(fuse-gelu,cse,dce)"};
  target.domains.Set(circle::kDomain, 1);
  return target;
}

Target CircleTarget() {
  Target target = TfliteTarget();
  target.name = "circle";
  target.lowerings[Op("GRU")] = LowerGruForCircle;
  target.accepts = CircleAccepts;
  target.finish = circle::AvoidFaultsOfOne;
  target.default_passes = "repeat(fuse-gelu,fuse-gru,cse,dce)";
  return target;
}

}  // namespace graphir
