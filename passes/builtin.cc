#include "graphir/passes/builtin.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/passes/approximate_ivit.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_activations.h"
#include "graphir/passes/fuse_attention.h"
#include "graphir/passes/fuse_gelu.h"
#include "graphir/passes/fuse_gemm.h"
#include "graphir/passes/fuse_gru.h"
#include "graphir/passes/fuse_lstm.h"
#include "graphir/passes/fuse_norm.h"
#include "graphir/passes/fuse_prelu.h"
#include "graphir/passes/fuse_rotary.h"
#include "graphir/passes/fuse_runtime.h"
#include "graphir/passes/fuse_silu.h"
#include "graphir/passes/legalize.h"
#include "graphir/passes/lift_convs.h"
#include "graphir/passes/quantize.h"
#include "graphir/passes/record_types.h"
#include "graphir/passes/simplify.h"
#include "graphir/passes/sink_transposes.h"
#include "graphir/passes/split_concat.h"
#include "graphir/passes/tie_weights.h"
#include "graphir/passes/to_float16.h"

namespace graphir {

namespace {

OptionInfo MaxGrowthOption() {
  return {"max-growth", SimplifyOptions().max_growth,
          "The most bytes that one fold may add to the model."};
}

PassInfo SimplifyInfo() {
  static constexpr struct {
    const char* name;
    bool SimplifyOptions::* flag;
    const char* help;
  } kSteps[] = {
      {"fold-constants", &SimplifyOptions::fold_constants,
       "Computes what depends on no input."},
      {"cse", &SimplifyOptions::cse, "Merges equal nodes and constants."},
      {"identities", &SimplifyOptions::identities,
       "Removes nodes that change nothing."},
      {"chains", &SimplifyOptions::chains,
       "Merges neighbouring operators, such as two Casts, or a Pad and a "
       "Conv."},
      {"shapes", &SimplifyOptions::shapes, "Replaces shape arithmetic."},
      {"constant-ifs", &SimplifyOptions::constant_ifs,
       "Inlines an If whose condition is known."},
      {"scales", &SimplifyOptions::scales,
       "Folds BatchNormalization, scales and shifts into the layer before."}};
  PassInfo info{.name = "simplify",
                .summary = "Takes these steps in one sweep."};
  for (const auto& step : kSteps)
    info.options.push_back({step.name, true, step.help});
  info.options.push_back(MaxGrowthOption());
  info.create = [](const PassOptions& given) {
    SimplifyOptions options{.max_growth = given.Get<int64_t>("max-growth")};
    for (const auto& step : kSteps)
      options.*step.flag = given.Get<bool>(step.name);
    return Simplify(options);
  };
  return info;
}

PassInfo ApproximateIvitInfo(const BuiltinPassOptions& host) {
  const ApproximateIvitOptions usual;
  const auto create = [host](const PassOptions& given) -> absl::StatusOr<Pass> {
    const auto& path = given.Get<std::string>("calibration");
    if (!path.empty() && !host.load_arrays) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot read ", path, ": BuiltinPasses was given no load_arrays"));
    }
    std::vector<NamedData> inputs;
    if (!path.empty()) {
      GRAPHIR_ASSIGN_OR_RETURN(inputs.emplace_back(), host.load_arrays(path));
    }
    const ApproximateIvitOptions options{
        .calibration = std::move(inputs),
        .max_error = given.Get<double>("max-error"),
        .max_relative_error = given.Get<double>("max-relative-error"),
        .input_bits = given.Get<int64_t>("input-bits"),
        .softmax_bits = given.Get<int64_t>("softmax-bits"),
        .gelu_bits = given.Get<int64_t>("gelu-bits")};
    GRAPHIR_RETURN_IF_ERROR(options.Validate());
    return ApproximateIvit(options);
  };
  return {.name = "approximate-ivit",
          .summary =
              "Changes results: turns Softmax, GELU and LayerNormalization "
              "into I-ViT's integer operators.",
          .options = {{"calibration", std::string(),
                       "An .npz file of typical inputs, in place of --inputs."},
                      {"max-error", usual.max_error,
                       "Leaves a site where an element is off by more."},
                      {"max-relative-error", usual.max_relative_error,
                       "Leaves a site whose relative L2 error is larger."},
                      {"input-bits", usual.input_bits,
                       "The bits that ShiftMax and ShiftGELU take."},
                      {"softmax-bits", usual.softmax_bits,
                       "The bits that ShiftMax gives."},
                      {"gelu-bits", usual.gelu_bits,
                       "The bits of ShiftGELU's gate."}},
          .create = create};
}

OptionInfo MaxOutputErrorOption() {
  return {"max-output-error", QuantizeOptions().max_output_error,
          "The most relative L2 error of an output, on --inputs."};
}

absl::StatusOr<QuantizeOptions::Mode> ParseMode(const std::string& name) {
  using enum QuantizeOptions::Mode;
  if (name == "dynamic") return kDynamic;
  if (name == "weights") return kWeights;
  if (name == "static") return kStatic;
  return absl::InvalidArgumentError(
      absl::StrCat("mode must be dynamic, weights or static, not ", name));
}

PassInfo QuantizeInfo() {
  const QuantizeOptions usual;
  const auto create = [](const PassOptions& given) -> absl::StatusOr<Pass> {
    QuantizeOptions options{
        .bits = given.Get<int64_t>("bits"),
        .block_size = given.Get<int64_t>("block-size"),
        .max_output_error = given.Get<double>("max-output-error")};
    GRAPHIR_ASSIGN_OR_RETURN(options.mode,
                             ParseMode(given.Get<std::string>("mode")));
    GRAPHIR_RETURN_IF_ERROR(options.Validate());
    return Quantize(options);
  };
  return {.name = "quantize",
          .summary =
              "Changes results: gives layers integer weights, and integer "
              "products.",
          .options = {{"mode", std::string("dynamic"),
                       "dynamic, weights or static."},
                      {"bits", usual.bits,
                       "Of dense layers' weights: 8, or 4 with mode=weights."},
                      {"block-size", usual.block_size,
                       "How many such weights share a scale."},
                      MaxOutputErrorOption()},
          .create = create};
}

PassInfo ToFloat16Info() {
  const auto create = [](const PassOptions& given) -> absl::StatusOr<Pass> {
    const ToFloat16Options options{given.Get<double>("max-output-error")};
    GRAPHIR_RETURN_IF_ERROR(options.Validate());
    return ToFloat16(options);
  };
  return {.name = "to-float16",
          .summary =
              "Changes results: turns float32 into float16 where that holds "
              "the numbers.",
          .options = {MaxOutputErrorOption()},
          .create = create};
}

}  // namespace

PassRegistry BuiltinPasses(const BuiltinPassOptions& options) {
  PassRegistry registry;
  const auto add = [&](PassInfo info) {
    info.replaceable = true;
    GRAPHIR_CHECK(registry.Register(std::move(info)).ok());
  };
  add({.name = "fuse-gelu",
       .summary =
           "Turns GELU's erf, tanh and sigmoid formulas into one operator.",
       .create = [](const PassOptions&) { return FuseGelu(); }});
  add({.name = "fuse-norm",
       .summary = "Turns layer, instance and RMS normalisation into operators.",
       .create = [](const PassOptions&) { return FuseNorm(); }});
  add({.name = "fuse-group-norm",
       .summary = "Turns group normalisation into one operator, from opset 23.",
       .create = [](const PassOptions&) { return FuseGroupNorm(); }});
  add({.name = "fuse-prelu",
       .summary =
           "Turns the formulas of a ReLU with a learnt slope into PRelu.",
       .create = [](const PassOptions&) { return FusePRelu(); }});
  add({.name = "fuse-gru",
       .summary = "Turns a GRU that is looped or unrolled into one operator.",
       .create = [](const PassOptions&) { return FuseGru(); }});
  add({.name = "fuse-lstm",
       .summary = "Turns an LSTM that is looped or unrolled into one operator.",
       .create = [](const PassOptions&) { return FuseLstm(); }});
  add({.name = "fuse-attention",
       .summary = "Turns scaled dot-product attention into one operator.",
       .create = [](const PassOptions&) { return FuseAttention(); }});
  add({.name = "fuse-rotary",
       .summary = "Turns a rotary position embedding into one operator.",
       .create = [](const PassOptions&) { return FuseRotary(); }});
  add({.name = "fuse-silu",
       .summary = "Turns x * Sigmoid(x) into one operator.",
       .create = [](const PassOptions&) { return FuseSilu(); }});
  add({.name = "fuse-gemm",
       .summary = "Gives each dense layer its shortest standard spelling.",
       .create = [](const PassOptions&) { return FuseGemm(); }});
  add({.name = "fuse-activations",
       .summary =
           "Lets a Circle or TFLite layer apply the activation after it.",
       .create = [](const PassOptions&) { return FuseActivations(); }});
  add({.name = "fuse-runtime",
       .summary = "Merges biases, residuals and activations into ONNX "
                  "Runtime's operators.",
       .options = {{"residual-norm", FuseRuntimeOptions().residual_norm,
                    "Merges an Add into a standard normalisation too, which is "
                    "slower on ONNX Runtime 1.32."}},
       .create = [](const PassOptions& given) {
         return FuseRuntime(
             {.residual_norm = given.Get<bool>("residual-norm")});
       }});
  add({.name = "lift-convs",
       .summary = "Writes a 1-D Conv as a 2-D one, where ONNX Runtime gains.",
       .create = [](const PassOptions&) { return LiftConvs(); }});
  add({.name = "tie-weights",
       .summary = "Stores an embedding once if a layer holds its transpose.",
       .create = [](const PassOptions&) { return TieWeights(); }});
  add({.name = "record-types",
       .summary = "Declares the inferred types of an ONNX model's values.",
       .create = [](const PassOptions&) { return RecordTypes(); }});
  add(SimplifyInfo());
  add({.name = "fold-constants",
       .summary = "Computes what depends on no input: one step of simplify.",
       .options = {MaxGrowthOption()},
       .create = [](const PassOptions& given) {
         return FoldConstants({.max_growth = given.Get<int64_t>("max-growth")});
       }});
  add({.name = "cse",
       .summary =
           "Merges equal nodes and equal constants: one step of simplify.",
       .create = [](const PassOptions&) {
         return EliminateCommonSubexpressions();
       }});
  add({.name = "split-concat",
       .summary =
           "Turns each wide Concat and Split into a tree of narrow ones.",
       .options = {{"limit", SplitConcatOptions().limit,
                    "The most inputs of a Concat, and outputs of a Split."}},
       .create = [](const PassOptions& given) -> absl::StatusOr<Pass> {
         const SplitConcatOptions options{.limit = given.Get<int64_t>("limit")};
         GRAPHIR_RETURN_IF_ERROR(options.Validate());
         return SplitConcat(options);
       }});
  add({.name = "legalize",
       .summary = "Rewrites what the target cannot run with what it can.",
       .create = [](const PassOptions&) { return Legalize(); }});
  add({.name = "partition",
       .summary = "Moves what the target can run into functions of its own.",
       .create = [](const PassOptions&) { return Partition(); }});
  add({.name = "inline-functions",
       .summary = "Replaces each call of a function by its body.",
       .create = [](const PassOptions&) { return InlineFunctions(); }});
  add({.name = "sink-transposes",
       .summary = "Moves Transposes through other operators, and cancels them.",
       .create = [](const PassOptions&) { return SinkTransposes(); }});
  add({.name = "dce",
       .summary =
           "Removes nodes, weights, outputs and functions that nothing needs.",
       .create = [](const PassOptions&) { return EliminateDeadCode(); }});
  add(QuantizeInfo());
  add(ToFloat16Info());
  add(ApproximateIvitInfo(options));
  return registry;
}

}  // namespace graphir
