// Operators that run subgraphs.

#include <utility>

#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

using Data = std::vector<Datum>;

Data InputsFrom(const Args& args, size_t first) {
  const std::vector<Tensor> tensors = args.Tensors(first);
  return {tensors.begin(), tensors.end()};
}

FunctionRef Callee(const Args& args, std::string_view name) {
  const auto* callee = args.Find<FunctionRef>(name);
  Require(callee, "attribute '", name, "' is missing");
  return *callee;
}

bool Holds(const Datum& condition) {
  const Tensor* flag = condition.tensor();
  Require(flag && flag->element_type() == ElementType::kBool,
          "its condition must be a bool");
  return IntOf(*flag) != 0;
}

void ReturnAll(const Args& args, Data results) {
  Require(results.size() == args.num_outputs(), "it has ", args.num_outputs(),
          " outputs, but its subgraph has ", results.size());
  for (size_t i = 0; i < results.size(); ++i)
    args.Return(std::move(results[i]), i);
}

void While(Args& args) {
  const FunctionRef condition = Callee(args, "cond_subgraph");
  const FunctionRef body = Callee(args, "body_subgraph");
  Data carried = InputsFrom(args, 0);
  while (true) {
    const Data verdict =
        OrThrow(args.context().RunFunction(condition, carried));
    Require(verdict.size() == 1, "its condition must have one output");
    if (!Holds(verdict.front())) break;
    carried = OrThrow(args.context().RunFunction(body, std::move(carried)));
  }
  ReturnAll(args, std::move(carried));
}

void If(Args& args) {
  const FunctionRef then_branch = Callee(args, "then_subgraph");
  const FunctionRef else_branch = Callee(args, "else_subgraph");
  ReturnAll(args, OrThrow(args.context().RunFunction(
                      Holds(args[0]) ? then_branch : else_branch,
                      InputsFrom(args, 1))));
}

// The decomposition defines it; the other options let a runtime recognise it.
void Composite(Args& args) {
  for (const char* option : {"name", "composite_attributes",
                             "composite_attributes_format", "version"})
    args.context().attribute(option);
  ReturnAll(args,
            OrThrow(args.context().RunFunction(
                Callee(args, "decomposition_subgraph"), InputsFrom(args, 0))));
}

}  // namespace

void AddControlFlowKernels(KernelTable& table) {
  Define(table, "IF", If);
  Define(table, "STABLEHLO_COMPOSITE", Composite);
  Define(table, "WHILE", While);
}

}  // namespace graphir::cpu::circle
