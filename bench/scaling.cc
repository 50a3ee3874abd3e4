// Times each stage on chains of transformer-like blocks, from 1k to 1M nodes.
// The `per_node` counter should stay flat.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ctime>
#include <map>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "benchmark/benchmark.h"
#include "graphir/ir/builder.h"
#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_gelu.h"
#include "graphir/passes/legalize.h"
#include "graphir/support/status.h"
#include "graphir/targets/target_file.h"

namespace graphir {
namespace {

constexpr int64_t kWidth = 8;
constexpr ElementType kF32 = ElementType::kF32;

// A block is a LayerNormalization, two dense layers round a GELU of five nodes,
// a residual Add and a dead node.
Module BuildChain(int64_t nodes) {
  Module module;
  module.opsets().Set("", 20);
  Graph& graph = module.main();
  const Builder b(graph);
  const auto weight = [&](std::vector<int64_t> dims) {
    const std::vector<double> ones(dims.size() == 1 ? kWidth : kWidth * kWidth,
                                   1);
    return b.Constant(Tensor::FromDoubles(kF32, std::move(dims), ones));
  };
  const auto dense = [&, matmul = Op("MatMul")](Value* input) {
    Value* product = b.Call(matmul, {input, weight({kWidth, kWidth})});
    return b.Call(ops::kAdd, {product, weight({kWidth})});
  };
  Value* half = b.Constant(Tensor::Scalar(kF32, 0.5));
  Value* one = b.Constant(Tensor::Scalar(kF32, 1));
  Value* root = b.Constant(Tensor::Scalar(kF32, std::numbers::sqrt2));

  Value* x =
      &graph.AddInput("x", Type::Tensor(kF32, {Dim::Symbol("batch"), kWidth}));
  while (std::cmp_less(module.num_nodes(), nodes)) {
    Value* h = dense(b.Call(Op("LayerNormalization"), {x, weight({kWidth})}));
    Value* erf = b.Call(ops::kErf, {b.Call(ops::kDiv, {h, root})});
    Value* gate = b.Call(ops::kMul, {half, b.Call(ops::kAdd, {erf, one})});
    Value* update = dense(b.Call(ops::kMul, {h, gate}));
    b.Call(ops::kNeg, {update});
    x = b.Call(ops::kAdd, {x, update});
  }
  graph.AddOutput(*x).set_name("y");
  return module;
}

const Buffer& ModelBytes(int64_t nodes) {
  static std::map<int64_t, Buffer> models;
  Buffer& bytes = models[nodes];
  if (bytes.size() == 0) bytes = Buffer(ExportOnnx(BuildChain(nodes)).value());
  return bytes;
}

Module Load(const benchmark::State& state) {
  return ImportOnnx(ModelBytes(state.range(0)), {.infer_types = false}).value();
}

void CountNodes(benchmark::State& state) {
  state.counters["per_node"] =
      benchmark::Counter(static_cast<double>(state.range(0)),
                         benchmark::Counter::kIsIterationInvariantRate |
                             benchmark::Counter::kInvert);
}

// With verifying the module, and destroying it.
void Import(benchmark::State& state) {
  ModelBytes(state.range(0));
  while (state.KeepRunning()) benchmark::DoNotOptimize(Load(state));
  CountNodes(state);
}

void Infer(benchmark::State& state) {
  Module module = Load(state);
  InferTypes(module);  // libonnx registers its schemas on first use.
  while (state.KeepRunning()) InferTypes(module);
  CountNodes(state);
}

// Each run needs a fresh module, so the time is the pipeline's own for the
// pass.
void RunPass(benchmark::State& state, const Pass& pass,
             const Target& target = OnnxTarget()) {
  Pipeline pipeline({.target = target, .verify_each = false});
  pipeline.Add(pass);
  while (state.KeepRunning()) {
    Module module = Load(state);
    const PassReport report = pipeline.Run(module).value().passes.back();
    GRAPHIR_CHECK(report.changed);
    state.SetIterationTime(report.seconds);
  }
  CountNodes(state);
}

void MatchAndFuse(benchmark::State& state) { RunPass(state, FuseGelu()); }
void Dce(benchmark::State& state) { RunPass(state, EliminateDeadCode()); }

Target Accelerator(std::initializer_list<const char*> operators) {
  Legality legal;
  for (const char* name : operators) legal.Allow(Op(name));
  return TargetFromTable("npu", legal).value();
}

// The LayerNormalization and the Erf of each block are decomposed.
void Legalizing(benchmark::State& state) {
  RunPass(state, Legalize(),
          Accelerator(
              {"Add", "Clip", "Div", "MatMul", "Mul", "Sqrt", "Sub", "Tanh"}));
}

// Each block has two parts.
void Partitioning(benchmark::State& state) {
  RunPass(state, Partition(), Accelerator({"Add", "Div", "MatMul", "Mul"}));
}

// The default pipeline with numeric checks and without. They take turns, and
// the counters compare the least CPU time of each.
void CheckingOverhead(benchmark::State& state) {
  const auto seconds_with = [&](Check check) {
    Pipeline pipeline({.check = check, .verify_each = false});
    pipeline.Add(
        BuiltinPasses().Parse("default", pipeline.options().target).value());
    Module module = Load(state);
    const std::clock_t start = std::clock();
    const Report report = pipeline.Run(module).value();
    const std::clock_t end = std::clock();
    int64_t passed = 0;
    for (const PassReport& pass : report.passes) passed += pass.checks.passed;
    if (check != Check::kOff) state.counters["checked"] = passed;
    return static_cast<double>(end - start) / CLOCKS_PER_SEC;
  };
  double off = HUGE_VAL;
  double on = HUGE_VAL;
  while (state.KeepRunning()) {
    off = std::min(off, seconds_with(Check::kOff));
    on = std::min(on, seconds_with(Check::kRewrites));
  }
  state.counters["off_seconds"] = off;
  state.counters["on_seconds"] = on;
  state.counters["added_percent"] = 100 * (on / off - 1);
}

void Export(benchmark::State& state) {
  const Module module = Load(state);
  while (state.KeepRunning())
    benchmark::DoNotOptimize(ExportOnnx(module).value());
  CountNodes(state);
}

#define GRAPHIR_AT_EACH_SIZE(function) \
  BENCHMARK(function)                  \
      ->RangeMultiplier(10)            \
      ->Range(1'000, 1'000'000)        \
      ->Unit(benchmark::kMillisecond)

GRAPHIR_AT_EACH_SIZE(Import);
GRAPHIR_AT_EACH_SIZE(Infer);
GRAPHIR_AT_EACH_SIZE(MatchAndFuse)->UseManualTime();
GRAPHIR_AT_EACH_SIZE(Dce)->UseManualTime()->MinTime(0.05);
GRAPHIR_AT_EACH_SIZE(Export);
BENCHMARK(Legalizing)
    ->Arg(10'000)
    ->Arg(100'000)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(Partitioning)
    ->Arg(10'000)
    ->Arg(100'000)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(CheckingOverhead)
    ->Arg(100'000)
    ->Iterations(10)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace graphir
