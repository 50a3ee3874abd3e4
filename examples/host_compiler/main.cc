// A compiler with an IR of its own hands graphir a graph, and reads the result
// back. It needs no file format.

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/fuse_gelu.h"
#include "graphir/passes/simplify.h"

namespace {

using namespace graphir;  // NOLINT(google-build-using-namespace)

struct Instruction {
  std::string result;
  std::string operation;
  std::vector<std::string> operands;
};

Module Import(const std::map<std::string, double>& numbers,
              const std::vector<Instruction>& program) {
  Module module;
  module.opsets().Set("", 20);
  Graph& graph = module.main();
  const Builder builder(graph);
  std::map<std::string, Value*> values;
  values["x"] = &graph.AddInput(
      "x", Type::Tensor(ElementType::kF32, {Dim::Symbol("n"), 8}));
  for (const auto& [name, number] : numbers)
    values[name] = builder.Constant(Tensor::Scalar(ElementType::kF32, number));
  for (const auto& [result, operation, operands] : program) {
    std::vector<Value*> inputs;
    for (const std::string& operand : operands)
      inputs.push_back(values.at(operand));
    values[result] = builder.Call(Op(operation), inputs);
    values[result]->set_name(result);
  }
  graph.AddOutput(*values.at(program.back().result));
  return module;
}

std::vector<Instruction> Export(const Module& module) {
  std::vector<Instruction> program;
  for (const Node& node : module.main().nodes()) {
    program.push_back({node.output(0)->name(), node.op().name(), {}});
    for (const Value* input : node.inputs())
      program.back().operands.push_back(input->name());
  }
  return program;
}

}  // namespace

int main() {
  Module module = Import({{"root", 1.41421356}, {"one", 1}, {"half", 0.5}},
                         {{"same", "Mul", {"x", "one"}},
                          {"scaled", "Div", {"same", "root"}},
                          {"erf", "Erf", {"scaled"}},
                          {"gate", "Add", {"erf", "one"}},
                          {"share", "Mul", {"half", "gate"}},
                          {"y", "Mul", {"share", "x"}}});
  const auto report = Pipeline().Add(Simplify()).Add(FuseGelu()).Run(module);
  if (!report.ok()) {
    std::cerr << report.status().message() << "\n";
    return 1;
  }
  for (const auto& [result, operation, operands] : Export(module)) {
    std::cout << result << " = " << operation;
    for (const std::string& operand : operands) std::cout << " " << operand;
    std::cout << "\n";
  }
}
