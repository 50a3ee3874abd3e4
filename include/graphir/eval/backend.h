// What computes operators for the evaluator. A host adds its own:
//
//   auto backend = std::make_shared<KernelTable>(CpuKernels());
//   backend->Register(Op("acme", "Copy"), [](KernelContext& context) {
//     if (!context.input(0)) return absl::InvalidArgumentError("no input");
//     context.set_output(0, *context.input(0));
//     return absl::OkStatus();
//   });

#ifndef GRAPHIR_EVAL_BACKEND_H_
#define GRAPHIR_EVAL_BACKEND_H_

#include <cstddef>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/datum.h"
#include "graphir/ir/graph.h"

#pragma GCC visibility push(default)
namespace graphir {

// One node in the middle of a run. It lasts for one call of a kernel. So do
// the pointers that it gives: copy a Datum to keep it. Do not derive from it:
// it will gain methods.
//
// The run is refused if the node has an input or attribute that the kernel
// never asked for, or an output that it did not set. So nothing is silently
// ignored.
class KernelContext {
 public:
  virtual ~KernelContext() = default;

  virtual const Node& node() const = 0;
  // Null if omitted or past the end.
  virtual const Datum* input(size_t index) = 0;
  // Null if absent. A function's parameter is replaced by what the caller gave.
  virtual const Attribute* attribute(std::string_view name) = 0;
  // Ignored for an output that the node does not have.
  virtual void set_output(size_t index, Datum datum) = 0;

  // The type to give a result that the model wants in `element`: kF64 for every
  // float if the run is all in float64.
  virtual ElementType ResultType(ElementType element) const = 0;
  // Runs one of the node's regions.
  virtual absl::StatusOr<std::vector<Datum>> RunRegion(
      const Graph& region, std::vector<Datum> arguments) = 0;
  // Runs a function that one of the node's attributes refers to.
  virtual absl::StatusOr<std::vector<Datum>> RunFunction(
      FunctionRef function, std::vector<Datum> arguments) = 0;
  // What the kernels of one run keep for each other, such as a model's
  // variables. Each run starts with none. Null if the node may not have
  // effects.
  virtual NamedData* variables() { return nullptr; }
};

// It returns Unimplemented for a case that it does not cover, and must not
// trust the node or its inputs to be well-formed. It must not change the
// module, and may be called from several threads at once.
using Kernel = std::function<absl::Status(KernelContext&)>;

// It must be safe to use from several threads. Methods that are added later
// will have a default.
class Backend {
 public:
  virtual ~Backend() = default;
  // Null if it has none. The kernel lives as long as the backend.
  virtual const Kernel* Find(Op op) const = 0;
};

// A backend that is a list of kernels. Copyable. Register all before it is
// shared: that is not safe during a run.
class KernelTable final : public Backend {
 public:
  // Replaces an earlier kernel for `op`.
  void Register(Op op, Kernel kernel) {
    kernels_.insert_or_assign(op, std::move(kernel));
  }

  const Kernel* Find(Op op) const override {
    const auto it = kernels_.find(op);
    return it == kernels_.end() ? nullptr : &it->second;
  }

 private:
  std::unordered_map<Op, Kernel> kernels_;
};

// The reference kernels, which docs/evaluator.md lists. They last until the
// process ends.
//
// Below float64, Exp, Erf, Tanh and Sigmoid have a relative error of at most
// 5e-7, and the last digit may depend on the CPU. The BLAS decides how many
// threads a product takes; with OpenBLAS, set OPENBLAS_NUM_THREADS.
const KernelTable& CpuKernels();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_BACKEND_H_
