#include "passes/approximate/calibration.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/eval/evaluator.h"
#include "graphir/support/status.h"

namespace graphir::approximate {
namespace {

absl::Status RunInstead(const Substitute& substitute, KernelContext& call) {
  Data operands;
  for (size_t i = 0; i < call.node().inputs().size(); ++i)
    operands.push_back(call.input(i) ? *call.input(i) : Datum());
  // The substitute answers for them; unread, they would end the run.
  for (const NamedAttribute& attribute : call.node().attributes())
    call.attribute(attribute.name);
  GRAPHIR_ASSIGN_OR_RETURN(Data results, substitute(operands));
  for (size_t i = 0; i < results.size(); ++i)
    call.set_output(i, std::move(results[i]));
  return absl::OkStatus();
}

void EvictWeights(const Node& node) {
  for (const Value* input : node.inputs()) {
    if (input && input->initializer()) input->initializer()->buffer().Evict();
  }
}

class SubstitutingBackend final : public Backend {
 public:
  SubstitutingBackend(const PassContext& context,
                      const Substitutes& substitutes)
      : usual_(context.backend() ? *context.backend() : CpuKernels()) {
    for (const Op op : context.module().operators()) {
      const Kernel* kernel = usual_.Find(op);
      if (!kernel) continue;
      own_.Register(op, [kernel, &substitutes](KernelContext& call) {
        const auto found = substitutes.find(&call.node());
        absl::Status status = found == substitutes.end()
                                  ? (*kernel)(call)
                                  : RunInstead(found->second, call);
        EvictWeights(call.node());
        return status;
      });
    }
  }

  const Kernel* Find(Op op) const override {
    const Kernel* kernel = own_.Find(op);
    return kernel ? kernel : usual_.Find(op);
  }

 private:
  const Backend& usual_;
  KernelTable own_;
};

double WorstOf(const std::vector<OutputDeviation>& outputs) {
  double worst = 0;
  for (const OutputDeviation& output : outputs)
    worst = std::max(worst, output.deviation.relative());
  return worst;
}

}  // namespace

absl::StatusOr<std::vector<NamedData>> Calibration::Run(
    std::string_view step, const Substitutes& substitutes) const {
  const auto backend =
      std::make_shared<SubstitutingBackend>(context_, substitutes);
  std::vector<NamedData> results;
  for (const NamedData& inputs : inputs_) {
    context_.ShowProgress(inputs_.size() == 1
                              ? std::string(step)
                              : absl::StrCat(step, ", run ", results.size() + 1,
                                             " of ", inputs_.size()));
    absl::StatusOr<NamedData> outputs =
        Evaluate(context_.module(), inputs, {.backend = backend});
    if (!outputs.ok()) {
      return absl::Status(
          outputs.status().code(),
          absl::StrCat("cannot run the model on the calibration inputs: ",
                       outputs.status().message()));
    }
    results.push_back(*std::move(outputs));
  }
  return results;
}

absl::Status Calibration::Observe(std::string_view step,
                                  const std::vector<Node*>& nodes,
                                  const Watcher& watch) {
  Substitutes substitutes;
  for (const Node* node : nodes) {
    substitutes[node] = [node, &watch,
                         exact = std::make_shared<NodeModel>(*node, context_)](
                            const Data& operands) -> absl::StatusOr<Data> {
      GRAPHIR_ASSIGN_OR_RETURN(Data results, exact->Run(operands));
      GRAPHIR_RETURN_IF_ERROR(watch(*node, operands, results));
      return results;
    };
  }
  GRAPHIR_ASSIGN_OR_RETURN(exact_, Run(step, substitutes));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<OutputDeviation>> Calibration::Measure(
    std::string_view step, const Substitutes& substitutes) const {
  GRAPHIR_CHECK(!exact_.empty() && exact_.size() == inputs_.size());
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<NamedData> results,
                           Run(step, substitutes));
  std::vector<OutputDeviation> outputs;
  for (const auto& [name, unused] : exact_.front()) {
    Deviation& deviation = outputs.emplace_back(name).deviation;
    for (size_t run = 0; run < exact_.size(); ++run)
      deviation.Add(exact_[run].at(name), results[run].at(name));
  }
  return outputs;
}

absl::StatusOr<double> Calibration::ErrorWith(
    std::string_view step, const Substitutes& substitutes) const {
  GRAPHIR_ASSIGN_OR_RETURN(const auto outputs, Measure(step, substitutes));
  return WorstOf(outputs);
}

absl::StatusOr<double> Calibration::ReportOutputs() const {
  GRAPHIR_ASSIGN_OR_RETURN(const auto outputs,
                           Measure("measuring the result", {}));
  for (const OutputDeviation& output : outputs) context_.NoteDeviation(output);
  return WorstOf(outputs);
}

}  // namespace graphir::approximate
