// The targets for Circle and TFLite.

#include "graphir/pass/target.h"

#include <algorithm>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "lib/support/errors.h"
#include "lib/targets/circle/circle.h"
#include "lib/targets/circle/lowerings/writer.h"
#include "lib/targets/circle/one/one.h"

namespace graphir {
namespace {

// The builtins that circle.fbs has and TFLite lacks. Export would refuse them
// too, but only after the rewrite.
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

Target TargetOfFormat(const std::string& format) {
  Target target{.name = format,
                .lowerings = circle::lowering::BuiltinLowerings(),
                .format = format,
                .decompositions = circle::BuiltinDecompositions()};
  target.domains.Set(circle::kDomain, 1);
  return target;
}

}  // namespace

// The standard node is built first, for its types and to be read by the views.
Lowering circle::lowering::LoweringBy(Translation translate) {
  return EmitWith(
      [translate = std::move(translate)](Emitter& emit, NodeSpec spec) {
        RequireWellFormed(spec.num_outputs > 0);
        Node& standard = emit.builder().Create(std::move(spec));
        const absl::Cleanup erase = [&] { standard.Erase(); };
        InferTypes(standard);
        Writer writer(emit.builder(), standard);
        Values results = translate(writer);
        writer.RequireAllRead();
        return results;
      });
}

const Lowerings& circle::lowering::BuiltinLowerings() {
  static const absl::NoDestructor kLowerings([] {
    Lowerings lowerings;
    for (const auto rows :
         {ConvolutionRows, IndexingRows, MatrixRows, MovementRows, PoolingRows,
          ReductionRows, ResizeRows, ElementwiseRows}) {
      // The first row for an operator stands.
      for (Row& row : rows())
        lowerings.emplace(Op(row.standard),
                          LoweringBy(std::move(row.translate)));
    }
    return lowerings;
  }());
  return *kLowerings;
}

// A fold may add as many bytes as its operator took in the file. Activations go
// last, as the other passes read fewer operators that have one.
std::string circle::DefaultPasses(std::string_view fusions) {
  return absl::StrCat(
      "repeat(repeat(fuse-gelu", fusions,
      ",sink-transposes,simplify{max-growth=128},dce),fuse-activations)");
}

Target TfliteTarget() {
  using circle::lowering::LoweringBy;
  Target target = TargetOfFormat("tflite");
  target.lowerings[ops::kConv] =
      LoweringBy(circle::lowering::LowerConvWithGroups);
  target.lowerings[ops::kLstm] = LoweringBy(circle::lowering::LowerLstm);
  target.accepts = TfliteAccepts;
  target.default_passes = circle::DefaultPasses(",fuse-prelu");
  return target;
}

Target CircleTarget() {
  Target target = TargetOfFormat("circle");
  target.lowerings[ops::kGru] =
      circle::lowering::LoweringBy(circle::lowering::LowerGru);
  target.accepts = CircleAccepts;
  target.finish = circle::FinishForEither;
  target.default_passes = circle::DefaultPasses(",fuse-gru");
  return target;
}

}  // namespace graphir
