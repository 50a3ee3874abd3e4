// The one place that knows all built-in formats and targets. The generic layers
// declare these functions, and so name none of them.

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/ops/ivit_ops.h"
#include "lib/support/errors.h"
#include "lib/targets/circle/circle.h"
#include "lib/targets/circle/kernels/kernels.h"
#include "lib/targets/circle/ops/ops.h"
#include "lib/targets/onnx/onnx.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir {

const OpRegistry& OpRegistry::Builtin() {
  static const absl::NoDestructor<OpRegistry> kRegistry([] {
    OpTable table = StandardOps();
    ort::AddOps(table);
    circle::AddOps(table);
    OpRegistry registry;
    for (auto& [op, info] : table) registry.Register(op, std::move(info));
    ivit::RegisterOps(registry);
    return registry;
  }());
  return *kRegistry;
}

const KernelTable& CpuKernels() {
  static const absl::NoDestructor<KernelTable> kTable([] {
    KernelTable table = cpu::AllStandardKernels();
    ort::AddKernels(table);
#if GRAPHIR_HAS_CIRCLE
    cpu::circle::AddKernels(table);
#endif
    return table;
  }());
  return *kTable;
}

const Dialect* Dialect::Of(const Module& module) {
  return circle::IsCircle(module) ? &circle::CircleDialect() : nullptr;
}

const Dialect* Dialect::Of(const Node& node) {
  const std::string& domain = node.op().domain();
  return domain == circle::kDomain || domain == circle::kCustomDomain
             ? &circle::CircleDialect()
             : nullptr;
}

const Dialect* Dialect::Of(const Value& value) {
  const auto is_circle = [](const auto& field) {
    return field.first.starts_with("circle.");
  };
  return std::ranges::any_of(value.notes().format_fields, is_circle)
             ? &circle::CircleDialect()
             : nullptr;
}

const Format& Format::Of(const Module& module) {
  return circle::IsCircle(module) ? circle::CircleFormat() : OnnxFormat();
}

namespace {

// A target is made only when it is asked for, as some must read their table.
constexpr std::pair<std::string_view, Target (*)()> kTargets[] = {
    {"onnx", [] { return OnnxTarget(); }},
    {"onnxruntime", [] { return OnnxRuntimeTarget(); }},
    {"webgpu", [] { return WebGpuTarget(); }},
#if GRAPHIR_HAS_CIRCLE
    {"circle", CircleTarget},
    {"tflite", TfliteTarget},
    {"onert", OnertTarget},
    {"onert-micro", OnertMicroTarget},
#endif
};

// Also where the format has no opset, so that one is refused, and not ignored.
Target WithOptions(Target target, const TargetOptions& options) {
  target.opset = options.opset;
  target.max_opset = options.max_opset;
  return target;
}

}  // namespace

std::vector<Target> BuiltinTargets(const TargetOptions& options) {
  std::vector<Target> targets;
  for (const auto& [name, make] : kTargets)
    targets.push_back(WithOptions(make(), options));
  return targets;
}

absl::StatusOr<Target> FindBuiltinTarget(std::string_view name,
                                         const TargetOptions& options) try {
  std::vector<std::string> names;
  for (const auto& [each, make] : kTargets) {
    if (each == name) return WithOptions(make(), options);
    names.emplace_back(each);
  }
  return UnknownName("target", name, names);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
