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
// give PipelineOptions::backend a kernel for it. docs/backends.md shows how to
// describe a whole backend.

#ifndef GRAPHIR_PASS_TARGET_H_
#define GRAPHIR_PASS_TARGET_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/builder.h"
#include "graphir/ir/opsets.h"
#include "graphir/pass/legality.h"

#pragma GCC visibility push(default)
namespace graphir {

class Decomposer;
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

// One way to spell a node with other operators, for the pass `legalize`.
struct Decomposition {
  // Without one, it is tried on every illegal node.
  std::optional<Op> op;
  // Gives a value for each result that is used, or none if it does not apply.
  // It may refuse. It is also called on trial, so it must change nothing else.
  std::function<std::vector<Value*>(Decomposer&)> write;
  // What the report counts it as; by default the node's operator.
  std::string name = {};
};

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
  // If set, it may refuse any new node; `limits` judges old ones too. That
  // node's types are known, and it is valid at the model's opset. It is not yet
  // in its graph, and is lent for the call.
  std::function<absl::Status(const Node&)> accepts = {};
  // What the pass list "default" stands for.
  std::string default_passes = "none";
  // If set, it runs as a pass after all others of a pipeline that has any, and
  // rewrites what the runtime would compute wrongly.
  std::function<absl::StatusOr<bool>(PassContext&)> finish = {};

  // The format that it runs: "onnx", "circle" or "tflite".
  std::string format = "onnx";
  // If not 0, ConversionFor lowers the model to at most this opset.
  int64_t max_opset = 0;
  // Passes write only legal nodes, and `legalize` rewrites the others.
  Legality legal = {};
  // If set, a node that it refuses is illegal too: for what no table can state.
  std::function<absl::Status(const Node&)> limits = {};
  // Whether something else, such as a CPU, runs what is illegal. Such nodes are
  // then no error, and a rewrite may trade some on integers for as many others.
  bool has_fallback = false;
  // Tried before the built-in ones.
  std::vector<Decomposition> decompositions = {};
};

// Asks `target.legal`, and then `target.limits`. An error is a refusal, as in
// "needs Conv for f16, which npu lacks".
absl::Status CheckLegal(const Node& node, const Target& target);

struct TargetOptions {
  // See Target::opset and Target::max_opset. With 0 the model keeps its own.
  int64_t opset = 0;
  int64_t max_opset = 0;
};

// Standard operators, and those that export defines by standard ones.
Target OnnxTarget(const TargetOptions& options = {});
// Also the `com.microsoft` operators, within what their kernels accept.
Target OnnxRuntimeTarget(const TargetOptions& options = {});
// What ONNX Runtime's WebGPU provider runs of those, with 8 storage buffers.
Target WebGpuTarget(const TargetOptions& options = {});
// TFLite's builtins, for a Circle or TFLite model. This and the next three need
// the build option GRAPHIR_CIRCLE.
Target TfliteTarget();
// Also Circle's own, within what ONE's kernels compute rightly.
Target CircleTarget();
// Only what each of those runtimes has.
Target OnertTarget();
Target OnertMicroTarget();

std::vector<Target> BuiltinTargets(const TargetOptions& options = {});
// An error suggests the nearest name.
absl::StatusOr<Target> FindBuiltinTarget(std::string_view name,
                                         const TargetOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_TARGET_H_
