// Tensors that are no plain constants: sparse ones, and variables. A run is a
// model's first, so its variables are as the file has them.

#include <string>

#include "graphir/ops/circle_tensors.h"
#include "lib/eval/meter.h"
#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

void Stored(Args& args) {
  args.context().attribute("data");
  const Node& node = args.context().node();
  // This charges the run for it, before it is made.
  if (node.output(0) && node.output(0)->declared_type().is_static()) {
    Ints dims;
    for (const Dim dim : node.output(0)->declared_type().dims())
      dims.push_back(dim.size());
    RequireRoom(static_cast<double>(Product(dims)) * sizeof(int64_t));
  }
  args.Return(OrThrow(graphir::circle::StoredData(node)));
}

NamedData& Variables(const Args& args) {
  NamedData* variables = args.context().variables();
  if (!variables) Unsupported("a variable on this device");
  return *variables;
}

// A handle is the variable's key, as one string.
void Handle(Args& args) {
  const std::string container = args.String("container", "");
  args.Return(OrThrow(
      Tensor::FromStrings({}, {absl::StrCat(container.size(), ":", container,
                                            args.String("shared_name", ""))})));
}

const std::string& KeyOf(const Tensor& handle) {
  Require(handle.strings().size() == 1, "expected a resource, found ",
          handle.type());
  return handle.strings().front();
}

void Read(Args& args) {
  const auto found = Variables(args).find(KeyOf(args[0]));
  Require(found != Variables(args).end(), "its variable has no value yet");
  args.Return(found->second);
}

void CallOnce(Args& args) {
  const auto* callee = args.Find<FunctionRef>("init_subgraph");
  Require(callee, "attribute 'init_subgraph' is missing");
  if (Variables(args).try_emplace("called " + callee->op.ToString()).second)
    OrThrow(args.context().RunFunction(*callee, {}));
}

}  // namespace

void AddStorageKernels(KernelTable& table) {
  Define(table, "ASSIGN_VARIABLE",
         [](Args& args) { Variables(args)[KeyOf(args[0])] = args[1]; });
  Define(table, "CALL_ONCE", CallOnce);
  Define(table, "DENSIFY", [](Args& args) { args.Return(args[0]); });
  Define(table, "READ_VARIABLE", Read);
  Define(table, "VAR_HANDLE", Handle);
  Define(table, "stored", Stored);
}

}  // namespace graphir::cpu::circle
