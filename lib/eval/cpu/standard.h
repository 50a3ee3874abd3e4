// Runs the kernel of a standard operator on behalf of a target's own.

#ifndef GRAPHIR_LIB_EVAL_CPU_STANDARD_H_
#define GRAPHIR_LIB_EVAL_CPU_STANDARD_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "lib/eval/cpu/args.h"

#pragma GCC visibility push(default)
namespace graphir::cpu {

// Runs a standard operator. An empty Datum is an omitted input.
std::vector<Tensor> Standard(std::string_view name,
                             const std::vector<Datum>& inputs,
                             const Attributes& attributes, size_t num_outputs);
Tensor Standard(std::string_view name, const std::vector<Datum>& inputs,
                const Attributes& attributes = {});

// While it lives, Standard takes this thread's kernels from `backend`.
class StandardKernels {
 public:
  explicit StandardKernels(const Backend& backend);
  StandardKernels(const StandardKernels&) = delete;
  StandardKernels& operator=(const StandardKernels&) = delete;
  ~StandardKernels();

  static const Kernel* Find(Op op);
  bool were_used() const { return were_used_; }

 private:
  const Backend& backend_;
  StandardKernels* outer_;
  bool were_used_ = false;
};

}  // namespace graphir::cpu
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_CPU_STANDARD_H_
