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

std::vector<Target> BuiltinTargets(const TargetOptions& options) {
  std::vector<Target> targets = {
      OnnxTarget(options), OnnxRuntimeTarget(options), WebGpuTarget(options)};
#if GRAPHIR_HAS_CIRCLE
  targets.insert(targets.end(), {CircleTarget(), TfliteTarget()});
#endif
  // So that an opset for a model that has none is refused, and not ignored.
  for (Target& target : targets) target.opset = options.opset;
  return targets;
}

absl::StatusOr<Target> FindBuiltinTarget(std::string_view name,
                                         const TargetOptions& options) try {
  std::vector<std::string> names;
  for (Target& target : BuiltinTargets(options)) {
    if (target.name == name) return std::move(target);
    names.push_back(target.name);
  }
  return UnknownName("target", name, names);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
