#include "lib/eval/cpu/standard.h"

#include <tuple>
#include <utility>

#include "graphir/ir/module.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"

namespace graphir::cpu {
namespace {

constexpr int64_t kOpset = 21;

// Kernels ask their node only for its opset and its numbers of operands.
const Node& StandIn(Op op, size_t num_inputs, size_t num_outputs) {
  thread_local Module module;
  thread_local HashMap<std::tuple<Op, size_t, size_t>, const Node*> nodes;
  const Node*& node = nodes[{op, num_inputs, num_outputs}];
  if (!node) {
    module.opsets().Set("", kOpset);
    node = &module.main().AddNode(
        {op, std::vector<Value*>(num_inputs), {}, num_outputs});
  }
  return *node;
}

class Adapter final : public KernelContext {
 public:
  Adapter(Op op, const std::vector<Datum>& inputs, const Attributes& attributes,
          size_t num_outputs)
      : node_(StandIn(op, inputs.size(), num_outputs)),
        inputs_(inputs),
        attributes_(attributes),
        outputs_(num_outputs) {}

  const Node& node() const override { return node_; }
  const Datum* input(size_t index) override {
    return index < inputs_.size() && !inputs_[index].is_none() ? &inputs_[index]
                                                               : nullptr;
  }
  const Attribute* attribute(std::string_view name) override {
    return attributes_.Find(name);
  }
  void set_output(size_t index, Datum datum) override {
    if (index < outputs_.size()) outputs_[index] = std::move(datum);
  }
  // The operands have been widened already.
  ElementType ResultType(ElementType element) const override { return element; }
  absl::StatusOr<std::vector<Datum>> RunRegion(const Graph&,
                                               std::vector<Datum>) override {
    return absl::InternalError("it has no regions");
  }
  absl::StatusOr<std::vector<Datum>> RunFunction(FunctionRef,
                                                 std::vector<Datum>) override {
    return absl::InternalError("it refers to no function");
  }

  const std::vector<Datum>& outputs() const { return outputs_; }

 private:
  const Node& node_;
  const std::vector<Datum>& inputs_;
  const Attributes& attributes_;
  std::vector<Datum> outputs_;
};

thread_local StandardKernels* innermost = nullptr;

}  // namespace

StandardKernels::StandardKernels(const Backend& backend)
    : backend_(backend), outer_(std::exchange(innermost, this)) {}

StandardKernels::~StandardKernels() { innermost = outer_; }

const Kernel* StandardKernels::Find(Op op) {
  if (!innermost) return CpuKernels().Find(op);
  innermost->were_used_ = true;
  return innermost->backend_.Find(op);
}

std::vector<Tensor> Standard(std::string_view name,
                             const std::vector<Datum>& inputs,
                             const Attributes& attributes, size_t num_outputs) {
  const Op op(name);
  const Kernel* kernel = StandardKernels::Find(op);
  GRAPHIR_CHECK(kernel);
  Adapter adapter(op, inputs, attributes, num_outputs);
  ThrowIfError((*kernel)(adapter));
  std::vector<Tensor> results;
  for (const Datum& output : adapter.outputs()) {
    GRAPHIR_CHECK(output.tensor());
    results.push_back(*output.tensor());
  }
  return results;
}

Tensor Standard(std::string_view name, const std::vector<Datum>& inputs,
                const Attributes& attributes) {
  return Standard(name, inputs, attributes, 1).front();
}

}  // namespace graphir::cpu
