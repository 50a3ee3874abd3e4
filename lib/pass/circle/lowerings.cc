#include "lib/pass/circle/lowerings.h"

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "lib/pass/circle/writer.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

absl::Status Malformed(Op op) {
  return Invalid("cannot be written: its ", op.name(), " is malformed");
}

Emitted Translate(const lowering::Translation& translate,
                  lowering::Writer writer) {
  try {
    lowering::Values results = translate(writer);
    writer.RefuseUnreadAttributes();
    return results;
  } catch (const lowering::Refused& refused) {
    return Invalid(refused.reason);
  } catch (const std::out_of_range&) {
    return Malformed(writer.node().op());  // It lacks an axis or an entry.
  }
}

// The standard node is built first, for its types and to be read by the views.
Lowering Through(lowering::Translation translate) {
  return [translate = std::move(translate)](const Builder& builder,
                                            NodeSpec spec) -> Emitted {
    if (spec.num_outputs == 0) return Malformed(spec.op);
    Node& standard = builder.Create(std::move(spec));
    InferTypes(standard);
    Emitted results = Translate(translate, {builder, standard});
    standard.Erase();
    return results;
  };
}

std::unordered_map<Op, Lowering> MakeLowerings() {
  std::unordered_map<Op, Lowering> lowerings;
  for (const auto rows :
       {lowering::ConvolutionRows, lowering::ElementwiseRows,
        lowering::IndexingRows, lowering::MatrixRows, lowering::MovementRows,
        lowering::PoolingRows, lowering::ReductionRows, lowering::ResizeRows}) {
    for (lowering::Row& row : rows())
      lowerings.emplace(Op(row.standard), Through(std::move(row.translate)));
  }
  return lowerings;
}

}  // namespace

const std::unordered_map<Op, Lowering>& Lowerings() {
  static const absl::NoDestructor kLowerings(MakeLowerings());
  return *kLowerings;
}

Emitted Lower(const Builder& builder, NodeSpec spec) {
  const Lowering& lowering = Lowerings().at(spec.op);
  return lowering(builder, std::move(spec));
}

Emitted Emit(const Builder& builder, NodeSpec spec,
             const std::vector<Type>& results, int version) {
  spec.num_outputs = results.size();
  Node& node = builder.Create(std::move(spec));
  if (version != 1)
    node.set_notes(
        {.format_fields = {{std::string(kVersionKey), absl::StrCat(version)}}});
  for (Value* output : node.outputs())
    output->set_declared_type(results[output->index()]);
  InferTypes(node);
  return std::vector<Value*>(node.outputs().begin(), node.outputs().end());
}

}  // namespace graphir::circle
