// What the runtime that will run the model accepts.
//
// Passes ask for standard ONNX operators, as opset 27 defines them; later
// releases keep that meaning. A lowering writes what the runtime has for one,
// or refuses; without a lowering the node must be valid as it stands at the
// model's opset. A host starts from a built-in target and changes what differs:
//
//   Target target = OnnxTarget();
//   target.name = "acme";
//   target.domains.Set("acme", 1);
//   target.lowerings[ops::kGelu] = [](const Builder& builder, NodeSpec spec) {
//     spec.op = Op("acme", "Gelu");
//     return EmitAsIs(builder, std::move(spec));
//   };
//
// Rewrites that write such an operator are made only if they can be checked, so
// give PipelineOptions::backend a kernel for it.

#ifndef GRAPHIR_PASS_TARGET_H_
#define GRAPHIR_PASS_TARGET_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/builder.h"
#include "graphir/ir/opsets.h"

#pragma GCC visibility push(default)
namespace graphir {

class PassContext;

// Writes an operation and returns its results. An error is a refusal: the site
// stays as it was, and the message is reported as its reason. Word it to follow
// "1 GELU site", as in "needs opset 20: pass --opset 20". GRU's first result
// may be null, if the runtime gives only the last state.
//
// The builder lasts for the call. It writes into the Rewrite that asked, which
// owns the results. EmitWith makes one from a function of an Emitter.
using Lowering = std::function<absl::StatusOr<std::vector<Value*>>(
    const Builder&, NodeSpec)>;

using Lowerings = std::unordered_map<Op, Lowering>;

// Those that write an operand as an attribute, where an older opset has it so.
const Lowerings& OpsetSpellings();

// The lowering of an operation that has no other.
absl::StatusOr<std::vector<Value*>> EmitAsIs(const Builder& builder,
                                             NodeSpec spec);

// A copyable value; a pipeline keeps its own. Threads that share one call its
// functions at once.
struct Target {
  std::string name;
  // A pipeline first raises the model to at least this opset.
  int64_t opset = 0;
  // The domains that may be emitted besides the standard one, each with the
  // version to import.
  Opsets domains = {};
  Lowerings lowerings = {};
  // If set, it may refuse any new node. That node's types are known, and it is
  // valid at the model's opset. It is not yet in its graph, and is lent for the
  // call.
  std::function<absl::Status(const Node&)> accepts = {};
  // What the pass list "default" stands for.
  std::string default_passes = "none";
  // If set, it runs as a pass after all others of a pipeline that has any, and
  // rewrites what the runtime would compute wrongly.
  std::function<absl::StatusOr<bool>(PassContext&)> finish = {};
};

struct TargetOptions {
  // See Target::opset. With 0 the model keeps its own.
  int64_t opset = 0;
};

// Standard operators, and those that export defines by standard ones.
Target OnnxTarget(const TargetOptions& options = {});
// Also the `com.microsoft` operators, within what their kernels accept.
Target OnnxRuntimeTarget(const TargetOptions& options = {});
// What ONNX Runtime's WebGPU provider runs of those. Its default passes end by
// making Concat and Split at most 7 wide.
Target WebGpuTarget(const TargetOptions& options = {});
// TFLite's builtins, for a Circle or TFLite model. This and the next need the
// build option GRAPHIR_CIRCLE.
Target TfliteTarget();
// Also Circle's own, within what ONE's kernels compute rightly.
Target CircleTarget();

std::vector<Target> BuiltinTargets(const TargetOptions& options = {});
// An error suggests the nearest name.
absl::StatusOr<Target> FindBuiltinTarget(std::string_view name,
                                         const TargetOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_TARGET_H_
