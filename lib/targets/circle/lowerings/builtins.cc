#include "lib/targets/circle/lowerings/builtins.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "graphir/support/status.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;
using Versions = std::map<ElementType, int>;
using Builtins = std::map<std::string_view, Builtin>;

// f32, i32 and i64 at version 1, unless `others` says otherwise.
Versions Numbers(Versions others = {}) {
  others.insert({{kF32, 1}, {kI32, 1}, {kI64, 1}});
  return others;
}

Builtin Mover(Versions others, size_t most_rank = SIZE_MAX,
              int high_rank_version = 1) {
  others.emplace(kU8, 1);
  return {.versions = Numbers(std::move(others)),
          .most_rank = most_rank,
          .high_rank_version = high_rank_version,
          .moves = true};
}

// The versions are those of TensorFlow's op_version.cc. Where later kernels
// take a higher rank than the first did under the same version, the lower
// holds.
Builtins MakeBuiltins() {
  const Versions no_i64 = {{kF32, 1}, {kI32, 1}};
  const std::pair<std::string_view, Builtin> rows[] = {
      {"ATAN2 AVERAGE_POOL_2D CEIL CONV_2D CONV_3D COS DEPTHWISE_CONV_2D ELU "
       "EXP FLOOR FULLY_CONNECTED GELU HARD_SWISH LEAKY_RELU "
       "LOCAL_RESPONSE_NORMALIZATION LOG LOGISTIC LOG_SOFTMAX MAX_POOL_2D RELU "
       "RELU6 RELU_N1_TO_1 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR ROUND SIN "
       "SOFTMAX SQRT TANH",
       {}},
      {"CONV_3D_TRANSPOSE TRANSPOSE_CONV", {.data_index = 2}},
      {"CUMSUM DEPTH_TO_SPACE MEAN NEG REDUCE_MAX REDUCE_MIN REDUCE_PROD "
       "REVERSE_SEQUENCE REVERSE_V2 MIRROR_PAD SPACE_TO_DEPTH SUM TOPK_V2",
       {Numbers()}},
      {"ARG_MAX ARG_MIN RANGE UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN "
       "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM",
       {no_i64}},
      {"ABS", {{{kF32, 1}, {kI32, 5}}}},
      {"SIGN", {{{kF32, 1}, {kI32, 2}}}},
      {"LOGICAL_NOT", {{{kBool, 1}}}},
      {"BATCH_MATMUL", {.most_rank = 5}},
      {"PAD PADV2", {Numbers(), 5, 4}},
      {"BROADCAST_TO", {{{kF32, 2}, {kI32, 2}, {kI64, 2}, {kBool, 2}}, 8}},
      {"GATHER_ND", {Numbers({{kBool, 5}})}},
      {"TILE", {Numbers({{kBool, 1}})}},
      {"CAST",
       {Numbers(
           {{kBool, 1}, {kU8, 1}, {kI16, 1}, {kU32, 2}, {kI8, 3}, {kU16, 4}})}},
      // Those that broadcast.
      {"ADD", {Numbers({{kI64, 4}}), 5}},
      {"SUB", {Numbers({{kI64, 4}}), 5, 3}},
      {"MUL", {Numbers({{kI64, 5}}), 5}},
      {"DIV", {no_i64, 5, 2}},
      {"MAXIMUM MINIMUM", {Numbers(), 5, 3}},
      {"POW PRELU", {.most_rank = 4}},
      {"FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL", {Numbers(), 4}},
      {"EQUAL NOT_EQUAL", {Numbers({{kBool, 1}}), 4}},
      {"LOGICAL_AND LOGICAL_OR", {{{kBool, 1}}, 4}},
      {"SELECT_V2",
       {.versions = Numbers({{kBool, 1}}), .most_rank = 4, .data_index = 1}},
      // Those that only move elements.
      {"CONCATENATION", Mover({{kBool, 1}, {kI8, 2}, {kI16, 3}, {kU32, 4}})},
      {"GATHER", Mover({{kI8, 2}, {kBool, 3}, {kI16, 4}})},
      {"EXPAND_DIMS RESHAPE SQUEEZE", Mover({{kBool, 1},
                                             {kI8, 1},
                                             {kI16, 1},
                                             {kU16, 1},
                                             {kU32, 1},
                                             {kU64, 1},
                                             {kF16, 1},
                                             {kF64, 1}})},
      {"SPLIT",
       {.versions = Numbers({{kU8, 1}, {kI8, 2}, {kI32, 3}, {kI16, 4}}),
        .data_index = 1,
        .moves = true}},
      {"SPLIT_V", Mover({{kI8, 2}, {kI16, 1}})},
      {"STRIDED_SLICE", Mover({{kI8, 2}, {kBool, 3}, {kI16, 1}}, 5, 4)},
      {"TRANSPOSE", Mover({{kI8, 2}, {kBool, 3}, {kI16, 5}}, 5, 4)},
  };
  Builtins builtins;
  for (const auto& [names, builtin] : rows) {
    for (const std::string_view name : absl::StrSplit(names, ' '))
      builtins.emplace(name, builtin);
  }
  return builtins;
}

}  // namespace

const Builtin& BuiltinNamed(std::string_view name) {
  static const absl::NoDestructor<Builtins> kBuiltins(MakeBuiltins());
  const auto found = kBuiltins->find(name);
  GRAPHIR_CHECK(found != kBuiltins->end());
  return found->second;
}

}  // namespace graphir::circle::lowering
