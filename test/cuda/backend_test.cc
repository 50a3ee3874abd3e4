// The backend over the emulated kernels. It holds each node to graphir's CPU
// kernels by itself, so a run that ends well has been checked.

#include "graphir/cuda/backend.h"

#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "catch2/catch_test_macros.hpp"
#include "catch2/generators/catch_generators.hpp"
#include "catch2/matchers/catch_matchers_string.hpp"
#include "graphir/eval/compare.h"
#include "graphir/eval/evaluator.h"
#include "graphir/eval/inputs.h"
#include "graphir/pass/pipeline.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"
#include "kernels/cuda/backend/trial.h"
#include "lib/eval/cpu/standard.h"
// After the others, whose code its macros would change.
#include "test/cuda/emulator/emulator.h"

namespace graphir {
namespace {

using Catch::Matchers::ContainsSubstring;

template <typename T>
T OrFail(absl::StatusOr<T> result) {
  REQUIRE(result.status().ToString() == "OK");
  return *std::move(result);
}

// "T[" in the text stands for `type`.
Module ModelOf(std::string_view inputs, std::string_view body,
               std::string_view type = "f32", int opset = 24) {
  return OrFail(ParseText(absl::StrReplaceAll(
      absl::StrCat("opset ", opset, " graph g(", inputs, ") {", body, "}"),
      {{"T[", absl::StrCat(type, "[")}})));
}

absl::StatusOr<DeviceReport> RunOnDevice(const Module& module) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto device, OpenCudaBackend());
  const NamedData inputs = OrFail(GenerateInputs(module)).front();
  GRAPHIR_ASSIGN_OR_RETURN(const NamedData outputs,
                           Evaluate(module, inputs, {.backend = device}));
  for (const auto& [name, expected] : OrFail(Evaluate(module, inputs)))
    CHECK(outputs.at(name).tensor()->type() == expected.tensor()->type());
  return device->report();
}

void CheckAllOnDevice(const Module& module) {
  const DeviceReport report = OrFail(RunOnDevice(module));
  CHECK_THAT(report.ToText(), ContainsSubstring("nothing fell back"));
  size_t runs = 0;
  for (const auto& [op, usage] : report.computed) runs += usage.runs;
  CHECK(runs == module.num_nodes());
}

constexpr std::string_view kGruInputs =
    "%x: T[3, 3, 4], %w: T[1, 15, 4], %r: T[1, 15, 5], %ws: T[2, 15, 4], "
    "%rs: T[2, 15, 5], %b: T[2, 30], %h: T[3, 2, 5]";

TEST_CASE("each operator runs on the device, in each type") {
  const char* type = GENERATE("f32", "f16", "bf16");
  const auto [inputs,
              body] = GENERATE(table<std::string_view, std::string_view>({
      {"%x: T[3, 11]", R"(
           %a = Abs(%x) %b = Sqrt(%a) %c = Log(%b) %d = Neg(%c) %e = Erf(%d)
           %f = Exp(%e) %g = Reciprocal(%f) %h = Tanh(%g) %i = Sigmoid(%x)
           %j = Relu(%x) %k = Cast(%x) {to = 10} %l = Cast(%k) {to = 1}
           return %l)"},
      {"%x: T[2, 1, 9], %y: T[4, 1], %z: T[]", R"(
           %a = Add(%x, %y) %b = Sub(%z, %a) %c = Mul(%b, %x) %d = Div(%c, %y)
           %e = Max(%d, %z) %f = Min(%z, %z) %g = Pow(%x, i64[] {3})
           %h = Pow(%x, %y) return %e, %f, %g)"},
      {"%x: T[2, 3, 10], %b: T[10], %z: T[]", R"(
           %a = Gelu(%x) %c = Gelu(%z) {approximate = "tanh"} %d = Swish(%x)
           %e = com.microsoft.Gelu(%x) %f = com.microsoft.BiasGelu(%x, %b)
           %g = com.microsoft.FastGelu(%x) %h = com.microsoft.FastGelu(%x, %b)
           %i = com.microsoft.QuickGelu(%x) return %c, %h)"},
      {"%x: T[2, 3, 10], %g: T[10], %b: T[1, 3, 1]", R"(
           %y, %m, %d = LayerNormalization(%x, %g, %b) {axis = 1, epsilon = 0.1}
           %z = LayerNormalization(%x, %g) %r = RMSNormalization(%x, %g)
           %s = Softmax(%x) %t = Softmax(%x) {axis = 0}
           return %y, %m, %d, %r, %t)"},
      {"%x: T[2, 3, 10], %y: T[2, 1, 10]", R"(
           %a = ReduceSum(%x, i64[2] {0, -1}) {keepdims = 0} %b = ReduceMax(%x)
           %c = ReduceMean(%x, i64[1] {1})
           %d = ReduceSum(%x) {noop_with_empty_axes = 1}
           %e = Concat(%x, %y, %x) {axis = -2} return %a, %b, %c, %d, %e)"},
      {"%a: T[2, 1, 3, 4], %b: T[5, 4, 2], %m: T[4, 2], %v: T[4], %c: T[2]",
       R"(
           %p = MatMul(%a, %b) %q = MatMul(%a, %m) %r = MatMul(%v, %b)
           %s = MatMul(%a, %v) %t = MatMul(%v, %v)
           %u = Gemm(%m, %m, %c) {transA = 1, alpha = 0.5, beta = -2.0}
           %w = Gemm(%m, %m) {transB = 1} return %p, %q, %r, %s, %t, %u, %w)"},
      {kGruInputs, R"(
           %a, %c = GRU(%x, %w, %r) {direction = "reverse", clip = 2.0}
           _, %d = GRU(%x, %w, %r) {linear_before_reset = 1, hidden_size = 5}
           %e, %f = GRU(%x, %ws, %rs, %b, i32[3] {2, 0, 3}, %h) {layout = 1,
             direction = "bidirectional",
             activations = ["Sigmoid", "Tanh", "Sigmoid", "Tanh"]}
           return %a, %c, %d, %e, %f)"},
      {"%x: T[3, 2, 4], %w: T[1, 12, 4], %r: T[1, 12, 3], %ws: T[2, 12, 4], "
       "%rs: T[2, 12, 3], %b: T[2, 24], %h: T[3, 2, 3], %c: T[3, 2, 3], %p: "
       "T[2, 9]",
       R"(
           %a = LSTM(%x, %w, %r) {input_forget = 1, clip = 2.0}
           %d, %e, %f = LSTM(%x, %ws, %rs, %b, i32[3] {2, 0, 1}, %h, %c, %p) {
             layout = 1, direction = "bidirectional", activations = ["Sigmoid",
             "Tanh", "Tanh", "Sigmoid", "Tanh", "Tanh"]}
           return %a, %d, %e, %f)"},
      {"%x: T[3, 11], %s: T[3, 1], %low: T[]", R"(
           %a = Clip(%x, %low) %b = Clip(%x, T[] {1.0}, T[] {-1.0})
           %c = HardSigmoid(%x) {alpha = 0.3} %d = HardSwish(%x)
           %e = LeakyRelu(%x) %f = PRelu(%x, %s) return %a, %b, %c, %d, %e, %f)"},
      {"%x: T[2, 3, 8], %y: T[3, 1], %c: bool[2, 1, 8], %none: T[2, 0, 8]", R"(
           %a = Transpose(%x) %b = Transpose(%x) {perm = [1, 0, 2]}
           %d = Slice(%x, i64[2] {-2, 1}, i64[2] {-9, 3}, i64[2] {2, 1},
                      i64[2] {-3, 1})
           %e, _, %f = Split(%x) {axis = -1, num_outputs = 3}
           %g = Expand(%y, i64[3] {2, 1, 8}) %h = Tile(%x, i64[3] {2, 1, 3})
           %i = Gather(%x, i32[2, 1] {-1, 1}) {axis = 1}
           %j = Where(%c, %x, %y) %k = Concat(%none, %x) {axis = 1}
           return %a, %b, %d, %e, %f, %g, %h, %i, %j, %k)"},
      {"%x: T[2, 4, 6], %s: T[4, 6], %g: T[6], %b: T[6], %c: T[4], %d: T[4]",
       R"(
           %e, _, _, %f = com.microsoft.SkipLayerNormalization(%x, %s, %g, %b, %g)
           %h = com.microsoft.SkipSimplifiedLayerNormalization(%x, %x, %g, %b)
           %i = InstanceNormalization(%x, %c, %d) {epsilon = 0.1}
           %j = GroupNormalization(%x, %c, %d) {num_groups = 2, stash_type = 11}
           return %e, %f, %h, %i, %j)"},
      {"%x: T[2, 4, 5, 3], %w: T[6, 2, 2, 2], %b: T[6], %m: T[2, 4, 5, 2]", R"(
           %a = Conv(%x, %w) {group = 2, strides = [2, 1], auto_pad = "SAME_LOWER"}
           %c = com.microsoft.FusedConv(%x, %w, %b) {activation = "Relu",
             group = 2, dilations = [2, 1], pads = [1, 0, 0, 2],
             kernel_shape = [2, 2]}
           %d = com.microsoft.FusedMatMul(%x, %m) {transA = 1, alpha = 0.5}
           %e = com.microsoft.FusedMatMul(%x, %x) {transB = 1, transBatchA = 1,
             transBatchB = 1}
           return %a, %c, %d, %e)"},
      {"%x: T[2, 3, 16], %y: T[2, 2, 3, 8], %c: T[5, 4], %s: T[5, 4], "
       "%t: T[2, 3, 2]",
       R"(
           %a = RotaryEmbedding(%x, %c, %s, i64[1, 3] {4, 0, 2}) {num_heads = 2}
           %b = RotaryEmbedding(%y, %t, %t) {interleaved = 1,
             rotary_embedding_dim = 4}
           %d = com.microsoft.RotaryEmbedding(%x, i64[1] {2}, %c, %s)
           %e = com.microsoft.RotaryEmbedding(%y, i64[2, 3] {0, 1, 2, 4, 4, 3},
             %c, %s) {interleaved = 1, scale = 1.0}
           return %a, %b, %d, %e)"},
      {"%q: T[2, 3, 16], %k: T[2, 3, 8], %v: T[2, 3, 6], %pk: T[2, 2, 2, 4], "
       "%pv: T[2, 2, 2, 3], %m: T[3, 5], %seen: bool[2, 1, 1, 2], "
       "%h: T[2, 2, 3, 4], %none: T[2, 2, 0, 4]",
       R"(
           %a, %b, %c = Attention(%q, %k, %v, %m, %pk, %pv) {q_num_heads = 4,
             kv_num_heads = 2, is_causal = 1}
           %d = Attention(%h, %h, %h, %seen) {scale = 0.3, softcap = 2.0}
           %e = Attention(%h, %h, %h, _, _, _, i64[2] {3, 1}) {is_causal = 1}
           %f, %g, %i = Attention(%h, %h, %h, _, %none, %none)
           return %a, %b, %c, %d, %e, %f, %g, %i)"},
      {"%q: T[2, 3, 8], %k: T[2, 3, 8], %v: T[2, 3, 8], %bias: T[24], "
       "%m: T[1, 2, 3, 5], %p: T[2, 2, 2, 4]",
       R"(
           %a, %b, %c = com.microsoft.MultiHeadAttention(%q, %k, %v, %bias,
             i32[2] {5, 2}, %m, %p, %p) {num_heads = 2, unidirectional = 1}
           %d = com.microsoft.MultiHeadAttention(%q, %p, %p, _,
             i32[2, 2] {1, 0, 0, 1}) {num_heads = 2, scale = 0.3,
             mask_filter_value = -1.0}
           return %a, %b, %c, %d)"},
  }));
  CAPTURE(type, body);
  CheckAllOnDevice(ModelOf(inputs, body, type));
}

TEST_CASE("I-ViT's operators and those of old opsets run on the device") {
  const std::string body = absl::StrReplaceAll(
      R"(%s = const T[] {0.04}
         %a, %as = graphir.ShiftMax(%x, %s) {bits = 16}
         %c, %cs = graphir.ShiftGELU(%x, %s)
         %d, %ds = graphir.ILayerNorm(%x, %s, %g, %b)
         %e = graphir.ShiftMaxGrad(%dy, %x, %s) {gradient = "$"}
         %f = graphir.ShiftGELUGrad(%dy, %x, %s) {gradient = "$", bits = 12}
         %h, %i, %j = graphir.ILayerNormGrad(%dy, %x, %s, %g, %b) {gradient = "$"}
         return %a, %as, %cs, %ds, %e, %f, %h, %i, %j)",
      {{"$", GENERATE("straight-through", "exact")}});
  CheckAllOnDevice(
      ModelOf("%x: T[2, 9, 7], %dy: T[2, 9, 7], %g: T[7], %b: T[7]", body,
              GENERATE("f32", "f64")));
  CheckAllOnDevice(ModelOf("%x: T[2, 3, 4]", R"(
      %y = Softmax(%x) %z = Clip(%x) {max = 0.5}
      %s = Slice(%x) {starts = [1], ends = [3], axes = [2]}
      return %y, %z, %s)",
                           "f32", 9));
  CheckAllOnDevice(
      ModelOf("%x: T[2, 6, 4], %g: T[2], %b: T[2]",
              "%y = GroupNormalization(%x, %g, %b) {num_groups = 2} return %y",
              "f32", 18));
}

TEST_CASE("what the device cannot compute falls back, with the reason") {
  const auto [inputs, node, reason] =
      GENERATE(table<std::string_view, std::string_view, std::string>({
          {"%x: f32[3]", "Sin(%x)", "it has no CUDA kernel"},
          {"%x: i64[3]", "Add(%x, %x)", "type i64"},
          {"%x: f64[3]", "Gelu(%x)", "type f64"},
          {"%x: f32[0, 3]", "Softmax(%x)", "an empty tensor"},
          {"%x: f32[1, 1, 0, 2]", "Attention(%x, %x, %x)", "an empty tensor"},
          {"%x: f32[1, 2, 2]",
           R"(com.microsoft.MultiHeadAttention(%x, %x, %x, _,
             i32[1, 2] {0, 1}) {num_heads = 1, unidirectional = 1})",
           "only padding"},
          {"%x: f32[3]", "Cast(%x) {to = 7}", "a cast to i64"},
          {"%x: f32[3]", "Max(%x, %x, %x)", "other than two inputs"},
          {"%x: f16[3]", "Pow(%x, f32[] {0.1})", "a mix of types"},
          {"%x: f32[2, 3]", "LayerNormalization(%x, %x)", "for each row"},
          {"%x: f32[2, 2]", "Gemm(%x, %x) {alpha = 0.0}", "an alpha of 0"},
          {kGruInputs, R"(GRU(%x, %w, %r) {activations = ["Relu", "Tanh"]})",
           "an activation other"},
          {kGruInputs, "GRU(%x, %w, %r) {activation_alpha = [1.0]}",
           "attribute 'activation_alpha'"},
      }));
  CAPTURE(node);
  const DeviceReport report = OrFail(
      RunOnDevice(ModelOf(inputs, absl::StrCat("%y = ", node, " return %y"))));
  CHECK(report.computed.empty());
  CHECK_THAT(report.ToText(), ContainsSubstring(reason));
}

TEST_CASE("attention whose scores are an output falls back") {
  const DeviceReport report = OrFail(RunOnDevice(
      ModelOf("%x: f32[1, 1, 3, 2]",
              "%y, %k, %v, %scores = Attention(%x, %x, %x) return %scores")));
  CHECK(report.computed.empty());
  CHECK_THAT(report.ToText(), ContainsSubstring("the scores as an output"));
}

TEST_CASE("a malformed node is refused as it is on the CPU") {
  const Module module = ModelOf(
      "%x: f32[2, 3], %h: f16[3], %v: f32[2]",
      absl::StrCat("%y = ",
                   GENERATE("Add(%x, %v)", "Add(%x, %h)", "MatMul(%x, %x)",
                            "Softmax(%x) {axis = 2}", "Gelu(%x, %v)", "Gelu()",
                            "Relu(%x) {alpha = 1.0}", "Relu(%x, %x)",
                            "com.microsoft.BiasGelu(%x, %v)",
                            "graphir.ShiftMax(%x, f32[] {0.0})"),
                   " return %y"));
  const absl::Status expected =
      Evaluate(module, OrFail(GenerateInputs(module)).front()).status();
  REQUIRE_FALSE(expected.ok());
  CHECK(RunOnDevice(module).status() == expected);
}

TEST_CASE("a failure of any call to CUDA ends the run, and frees the memory") {
  const Module module = ModelOf(
      kGruInputs, "%y = GRU(%x, %w, %r) %z = Attention(%y, %y, %y) return %z");
  emulator::Reset();
  OrFail(RunOnDevice(module));
  // The last is the destructor's, which has nobody to tell.
  const int calls = emulator::NumCalls() - 1;
  REQUIRE(calls > 50);
  for (int call = 0; call < calls; ++call) {
    emulator::Reset({.failed_call = call});
    CHECK(absl::IsUnavailable(RunOnDevice(module).status()));
    CHECK(emulator::NumAllocations() == 0);
  }
  emulator::Reset();
}

TEST_CASE("a failure of the device ends a pipeline") {
  const auto device = OrFail(OpenCudaBackend());
  const pattern::Pattern x = pattern::Input("x");
  const Pass pass =
      ApplyRules({Rule("abs")
                      .Match(pattern::Call(Op("Abs"), {x}))
                      .Replace(pattern::Call(
                          Op("Max"), {x, pattern::Call(Op("Neg"), {x})}))});
  Module module = ModelOf("%x: T[8]", "%y = Abs(%x) return %y");
  const PipelineOptions options{.device = device};
  emulator::Reset({.failed_call = 1});
  const absl::Status status = Pipeline(options).Add(pass).Run(module).status();
  emulator::Reset();
  CHECK(absl::IsUnavailable(status));
  CHECK_THAT(std::string(status.message()), ContainsSubstring("cudaMalloc"));
  CHECK(module.num_nodes() == 1);
}

TEST_CASE("a host's kernels run beside the device's") {
  const auto host = std::make_shared<KernelTable>();
  host->Register(Op("acme", "Negate"), *CpuKernels().Find(Op("Neg")));
  const auto device = OrFail(OpenCudaBackend({.fallback = host}));
  const Module module = ModelOf("", R"(
      %a = Floor(f32[1] {-2.5}) %b = Abs(%a) %y = acme.Negate(%b) return %y)");
  const NamedData outputs = OrFail(Evaluate(module, {}, {.backend = device}));
  CHECK(outputs.at("y").tensor()->DoubleAt(0) == -3);
  CHECK(device->report().computed.size() == 1);
  CHECK(device->report().fallbacks.size() == 2);
}

TEST_CASE("the backend uses the device it is given, and restores the host's") {
  const auto current = [] {
    int ordinal = -1;
    REQUIRE(cudaGetDevice(&ordinal) == cudaSuccess);
    return ordinal;
  };
  auto device = OrFail(OpenCudaBackend({.device = 1}));
  CHECK(current() == 0);
  const Module module = ModelOf("", "%y = Abs(f32[1] {-2.0}) return %y");
  OrFail(Evaluate(module, {}, {.backend = device}));
  CHECK(device->report().computed.size() == 1);
  CHECK(current() == 0);
  device.reset();
  CHECK(current() == 0);
  CHECK_THAT(OpenCudaBackend({.device = 2}).status().ToString(),
             ContainsSubstring("there is no device 2"));
}

TEST_CASE("a kernel that disagrees with the reference ends the run") {
  // The squares overflow float32.
  const absl::Status status =
      RunOnDevice(ModelOf("%x: f32[4]",
                          "%big = Mul(%x, 1e30) %y = RMSNormalization(%big, "
                          "%x) return %y"))
          .status();
  CHECK(absl::IsDataLoss(status));
  CHECK_THAT(std::string(status.message()),
             ContainsSubstring("RMSNormalization") &&
                 ContainsSubstring("disagree: element"));
}

TEST_CASE("a node's tolerance follows its type") {
  const auto [type, error, agrees] = GENERATE(table<const char*, double, bool>({
      {"f32", 1e-6, true},
      {"f32", 1e-4, false},
      {"f16", 3e-4, true},
      {"f16", 3e-3, false},
      {"bf16", 3e-3, true},
      {"bf16", 3e-2, false},
  }));
  CAPTURE(type, error);
  const Kernel& negate = *CpuKernels().Find(Op("Neg"));
  const auto judging = std::make_shared<KernelTable>();
  Difference difference;
  judging->Register(Op("Neg"), [&, factor = 1 + error](KernelContext& context) {
    cuda::Trial reference = cuda::Trial::InFloat64(context);
    GRAPHIR_RETURN_IF_ERROR(negate(reference));
    const Tensor& x = *context.input(0)->tensor();
    std::vector<double> off(x.num_elements());
    for (size_t i = 0; i < off.size(); ++i) off[i] = -x.DoubleAt(i) * factor;
    cuda::Trial computed = cuda::Trial::Following(reference);
    computed.set_output(0,
                        Tensor::FromDoubles(x.element_type(), x.dims(), off));
    difference = cuda::Judge(computed, reference, cuda::Arithmetic::kFloat32,
                             negate, context);
    return negate(context);
  });
  const Module module = ModelOf("%x: T[64]", "%y = Neg(%x) return %y", type);
  OrFail(Evaluate(module, OrFail(GenerateInputs(module)).front(),
                  {.backend = judging}));
  CHECK(difference.mismatch.empty() == agrees);
}

TEST_CASE("a masked element does not excuse the others") {
  const double error = GENERATE(0.0, 0.5);
  const Kernel& add = *CpuKernels().Find(Op("Add"));
  const auto judging = std::make_shared<KernelTable>();
  Difference difference;
  judging->Register(Op("Add"), [&](KernelContext& context) {
    cuda::Trial reference = cuda::Trial::InFloat64(context);
    GRAPHIR_RETURN_IF_ERROR(add(reference));
    const std::vector<double> sums = {1 + error, 2, 3, -1e9};
    cuda::Trial computed = cuda::Trial::Following(reference);
    computed.set_output(0, Tensor::FromDoubles(ElementType::kF32, {4}, sums));
    difference = cuda::Judge(computed, reference, cuda::Arithmetic::kFloat32,
                             add, context);
    return add(context);
  });
  const Module module = ModelOf("", R"(
      %y = Add(f32[4] {1.0, 2.0, 3.0, 4.0}, f32[4] {0.0, 0.0, 0.0, -1e9})
      return %y)");
  OrFail(Evaluate(module, {}, {.backend = judging}));
  CHECK(difference.mismatch.empty() == (error == 0));
}

TEST_CASE("a sum whose terms cancel is not taken for a wrong one") {
  CheckAllOnDevice(ModelOf("%x: f32[3, 999]", R"(
      %m = ReduceMean(%x, i64[1] {1}) %c = Sub(%x, %m)
      %y = ReduceSum(%c, i64[1] {1}) return %y)"));
}

TEST_CASE("a gate that is nearly open keeps the digits of the rest") {
  CheckAllOnDevice(ModelOf("", R"(
      %x = const f32[1, 1, 1] {9.0}
      %y = GRU(%x, f32[1, 3, 1] {1.0, 1.0, 1.0}, f32[1, 3, 1] {0.0, 0.0, 0.0})
      return %y)"));
}

TEST_CASE("a loss of precision shows on the device") {
  const auto [type, offset, passes] = GENERATE(table<const char*, double, bool>(
      {{"f16", 1, true}, {"f16", 2048, false}, {"f32", 65536, false}}));
  CAPTURE(type, offset);
  const auto device = OrFail(OpenCudaBackend());
  const auto original = [of = type] {
    return ModelOf("%x: T[n, 8]", "%y = Abs(%x) return %y", of);
  };
  const pattern::Pattern x = pattern::Input("x");
  const pattern::Pattern negated = pattern::Call(Op("Neg"), {x});
  const Pass pass = ApplyRules(
      {Rule("planted")
           .Match(pattern::Call(Op("Abs"), {x}))
           .Replace(pattern::Call(Op("Max"), {x + offset - offset, negated}))});
  const auto run = [&](Module& module, const PipelineOptions& options) {
    return OrFail(Pipeline(options).Add(pass).Run(module)).passes[0].checks;
  };

  Module checked = original();
  const CheckCounts checks = run(checked, {.device = device});
  CHECK((passes ? checks.passed : checks.failed) == 1);
  CHECK((checked.num_nodes() > 1) == passes);

  Module rewritten = original();
  run(rewritten, {.check = Check::kOff});
  const Comparison comparison =
      OrFail(Compare(original(), rewritten, OrFail(GenerateInputs(rewritten)),
                     {.device = device}));
  CHECK(comparison.equal() == passes);
  CHECK((comparison.outputs[0].worst_device_error < 1e-3) == passes);
}

// Right in exact arithmetic, and for inputs of the usual size.
Pass ScaleBeforeNorm(double factor) {
  const pattern::Pattern x = pattern::Input("x");
  const pattern::Pattern gamma = pattern::Input("gamma");
  const auto norm = [&](const pattern::Pattern& of) {
    return pattern::Call(Op("RMSNormalization"), {of, gamma})
        .With("epsilon", 0.0);
  };
  return ApplyRules({Rule("planted")
                         .Match(norm(x))
                         .Where("an input",
                                [](const MatchResult& match) {
                                  return !match.value("x")->producer();
                                })
                         .Replace(norm(x * factor))});
}

Module NormOf(std::string_view type) {
  return ModelOf("%x: T[n, 8], %g: T[8]",
                 "%y = RMSNormalization(%x, %g) {epsilon = 0.0} return %y",
                 type);
}

// The planted rewrite passes on the CPU. Returns whether it does on `device`.
bool PassesOn(const std::shared_ptr<const DeviceBackend>& device,
              std::string_view type, double factor) {
  const auto rewritten = [&](const PipelineOptions& options) {
    Module module = NormOf(type);
    const Report report =
        OrFail(Pipeline(options).Add(ScaleBeforeNorm(factor)).Run(module));
    CHECK(report.passes[0].checks.unchecked.empty());
    return module;
  };
  const Module unseen = rewritten({});
  REQUIRE(unseen.num_nodes() > 1);
  const bool passes = rewritten({.device = device}).num_nodes() > 1;

  // So it goes for whole models, and ordinary inputs show nothing.
  const CompareOptions options{.device = device};
  CHECK(OrFail(Compare(NormOf(type), unseen, OrFail(GenerateInputs(unseen)),
                       options))
            .equal());
  const Comparison comparison =
      OrFail(Compare(NormOf(type), unseen, {}, options));
  CHECK(comparison.equal() == passes);
  CHECK(comparison.failing_inputs.has_value() == !passes);
  CHECK(comparison.counterexample.starts_with("on the device") == !passes);
  return passes;
}

// The CPU's norm squares in float64, and the GPU's in float32.
TEST_CASE("an overflow that only the device shows stops a rewrite") {
  const char* type = GENERATE("f32", "bf16");
  CAPTURE(type);
  const auto device = OrFail(OpenCudaBackend());
  CHECK(PassesOn(device, type, 4));
  CHECK_FALSE(PassesOn(device, type, 0x1p50));
}

// Its Abs is the root of a square, which is rounded to the node's type.
class SquaringDevice final : public DeviceBackend {
 public:
  SquaringDevice() {
    cpu::Register(own_, "Abs", [](cpu::Args& args) {
      args.Return(
          cpu::Standard("Sqrt", {cpu::Standard("Mul", {args[0], args[0]})}));
    });
  }

  const Kernel* Find(Op op) const override {
    return own_.Find(op) ? own_.Find(op) : CpuKernels().Find(op);
  }
  DeviceReport report() const override { return {}; }

 private:
  KernelTable own_;
};

TEST_CASE("a float16 overflow within a device's kernel stops a rewrite") {
  const pattern::Pattern x = pattern::Input("x");
  const Pass pass = ApplyRules(
      {Rule("abs")
           .Match(pattern::Call(Op("Max"), {x, pattern::Call(Op("Neg"), {x})}))
           .Replace(pattern::Call(Op("Abs"), {x}))});
  const auto checks = [&](const char* type, const PipelineOptions& options) {
    Module module =
        ModelOf("%x: T[8]", "%n = Neg(%x) %y = Max(%x, %n) return %y", type);
    return OrFail(Pipeline(options).Add(pass).Run(module)).passes[0].checks;
  };
  const PipelineOptions squaring{.device = std::make_shared<SquaringDevice>()};
  CHECK(checks("f16", {}).passed == 1);
  CHECK(checks("f16", squaring).failed == 1);
  CHECK(checks("f32", squaring).passed == 1);
}

}  // namespace
}  // namespace graphir
