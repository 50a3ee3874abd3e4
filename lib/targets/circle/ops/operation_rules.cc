// How much arithmetic the builtins do, where their traits do not tell.

#include "lib/ops/operation_rules.h"

#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

Dim OperationsOfBatchMatMul(const Node& node) {
  const bool adjoint = node.attributes().GetOr<int64_t>("adjoint_lhs", 0) != 0;
  return 2 * operations::PerResult(node) *
         operations::SizeOf(node.input(0), adjoint ? -2 : -1);
}

Dim OperationsOfPool(const Node& node) {
  const auto* height = node.attributes().Get<int64_t>("filter_height");
  const auto* width = node.attributes().Get<int64_t>("filter_width");
  return height && width ? operations::PerResult(node) * *height * *width
                         : Dim();
}

}  // namespace

void AddBuiltinOperationRules(OpTable& table) {
  table.SetOperationRule("CONV_2D FULLY_CONNECTED",
                         operations::Gathering(1, 0));
  table.SetOperationRule("CONV_3D DEPTHWISE_CONV_2D",
                         operations::Gathering(1, -1));
  table.SetOperationRule("CONV_3D_TRANSPOSE TRANSPOSE_CONV",
                         operations::Scattering(2, 1, -1));
  table.SetOperationRule("BATCH_MATMUL", OperationsOfBatchMatMul);
  table.SetOperationRule("RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN",
                         operations::Stepping({1, 2}));
  table.SetOperationRule("GRU", operations::Stepping({1, 3}));
  // Each gate has weights for the input and for the state. The last project.
  table.SetOperationRule("UNIDIRECTIONAL_SEQUENCE_LSTM",
                         operations::Stepping({1, 2, 3, 4, 5, 6, 7, 8, 16}));
  table.SetOperationRule("AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
                         OperationsOfPool);
  table.SetOperationRule(
      "ADD_N ARG_MAX ARG_MIN CUMSUM DEQUANTIZE INSTANCE_NORM L2_NORMALIZATION "
      "LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX MEAN QUANTIZE REDUCE_ALL "
      "REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RMS_NORM ROPE SOFTMAX SUM "
      "TOPK_V2",
      operations::PerOperand);
  table.SetOperationRule("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
                         operations::PerResult);
  table.SetOperationRule(
      "ASSIGN_VARIABLE BATCH_TO_SPACE_ND DENSIFY DEPTH_TO_SPACE "
      "DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP MIRROR_PAD ONE_HOT RANGE RANK "
      "READ_VARIABLE REVERSE_SEQUENCE REVERSE_V2 SCATTER_ND SPACE_TO_BATCH_ND "
      "SPACE_TO_DEPTH VAR_HANDLE ZEROS_LIKE stored",
      operations::None);
}

}  // namespace graphir::circle
