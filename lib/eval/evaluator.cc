#include "graphir/eval/evaluator.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "graphir/support/status.h"
#include "lib/eval/cpu/args.h"
#include "lib/eval/entry.h"
#include "lib/eval/interpreter.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

absl::Status CheckFits(const Datum& datum, const Type& declared) {
  const bool optional = declared.kind() == Type::Kind::kOptional;
  const Type& type = optional ? declared.item() : declared;
  bool fits = optional || !declared.is_known();
  std::string found = "an empty optional";
  if (const Tensor* tensor = datum.tensor()) {
    fits = AreCompatible(tensor->type(), type);
    found = tensor->type().ToString();
  } else if (datum.sequence()) {
    fits = std::ranges::all_of(*datum.sequence(), [&](const Tensor& item) {
      return AreCompatible(Type::Sequence(item.type()), type);
    });
    found = "another sequence";
  }
  return fits ? absl::OkStatus()
              : Invalid("expected ", declared.ToString(), ", found ", found);
}

absl::StatusOr<Interpreter::Arguments> Bind(const Entry& entry,
                                            const NamedData& inputs) {
  Interpreter::Arguments arguments;
  std::vector<std::string> names = entry.inputs;
  std::ranges::sort(names);
  for (const auto& [name, datum] : inputs) {
    if (!std::ranges::binary_search(names, name))
      return UnknownName("input", name, names);
  }
  for (const Value* input : entry.graph->inputs()) {
    const std::string& key = entry.inputs[input->index()];
    std::optional<Datum>& argument = arguments.emplace_back();
    if (const auto given = inputs.find(key); given != inputs.end()) {
      GRAPHIR_RETURN_IF_ERROR(
          Within(CheckFits(given->second, input->declared_type()), "input ",
                 Quote(key)));
      argument = given->second;
    } else if (input->declared_type().kind() == Type::Kind::kOptional) {
      argument = Datum();
    } else if (!input->initializer() && !input->sparse_initializer()) {
      return Invalid("input ", Quote(key), " is missing");
    }
  }
  return arguments;
}

}  // namespace

absl::StatusOr<NamedData> EvaluateMetered(const Module& module,
                                          const NamedData& inputs,
                                          const EvalOptions& options,
                                          Meter& meter,
                                          const Adjustment& adjustment) try {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry entry,
                           FindEntry(module, options.signature));
  GRAPHIR_ASSIGN_OR_RETURN(Interpreter::Arguments arguments,
                           Bind(entry, inputs));
  GRAPHIR_ASSIGN_OR_RETURN(const Interpreter::Data results,
                           Interpreter(options, meter, adjustment)
                               .RunEntry(*entry.graph, std::move(arguments)));
  NamedData outputs;
  for (const Entry::Result& result : entry.outputs)
    outputs[result.key] = results[result.position];
  return outputs;
} catch (const cpu::Failure& failure) {  // From widening to float64.
  return failure.status;
}

absl::StatusOr<NamedData> Evaluate(const Module& module,
                                   const NamedData& inputs,
                                   const EvalOptions& options) try {
  Meter meter(module.limits(), options.use_check_limits);
  return EvaluateMetered(module, inputs, options, meter);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
