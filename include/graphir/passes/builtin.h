// The built-in passes by name.
//
//   Pipeline pipeline({.target = WebGpuTarget()});
//   GRAPHIR_ASSIGN_OR_RETURN(
//       std::vector<Pass> passes,
//       BuiltinPasses().Parse("default", pipeline.options().target));
//   pipeline.Add(passes);

#ifndef GRAPHIR_PASSES_BUILTIN_H_
#define GRAPHIR_PASSES_BUILTIN_H_

#include "graphir/pass/registry.h"

namespace graphir {

// A new registry, to which the caller may add its own.
PassRegistry BuiltinPasses();

}  // namespace graphir

#endif  // GRAPHIR_PASSES_BUILTIN_H_
