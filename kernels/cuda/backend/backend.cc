// Sends each node to the device if it can, and to the CPU if not.

#include "graphir/cuda/backend.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "kernels/cuda/backend/entry.h"
#include "kernels/cuda/backend/operators.h"
#include "kernels/cuda/backend/trial.h"
#include "lib/support/errors.h"
#include "lib/targets/circle/kernels/kernels.h"

namespace graphir {
namespace cuda {
namespace {

constexpr std::string_view kNoKernel = "it has no CUDA kernel";

class CudaBackend final : public DeviceBackend {
 public:
  CudaBackend(std::unique_ptr<const Device> device,
              std::shared_ptr<const Backend> fallback)
      : fallback_(std::move(fallback)),
        device_(std::move(device)),
        report_{device_->name()} {}

  const Kernel* Find(Op op) const override { return judged_.Find(op); }
  const Backend& Unjudged() const override { return unjudged_; }

  DeviceReport report() const override {
    const std::lock_guard lock(mutex_);
    return report_;
  }

 private:
  // The backend's kernels, with or without the test of each node.
  class Kernels final : public Backend {
   public:
    Kernels(const CudaBackend& owner, bool judges)
        : owner_(owner), judges_(judges) {}

    const Kernel* Find(Op op) const override {
      const Kernel* on_cpu =
          owner_.fallback_ ? owner_.fallback_->Find(op) : nullptr;
      if (!on_cpu) on_cpu = CpuKernels().Find(op);
      if (!on_cpu) return nullptr;
      const std::lock_guard lock(owner_.mutex_);
      Kernel& kernel = made_[op];
      if (!kernel) {
        kernel = [this, op, on_cpu](KernelContext& context) {
          return owner_.Run(op, *on_cpu, judges_, context);
        };
      }
      return &kernel;
    }

   private:
    const CudaBackend& owner_;
    bool judges_;
    mutable std::unordered_map<Op, Kernel> made_;
  };

  absl::Status Run(Op op, const Kernel& on_cpu, bool judges,
                   KernelContext& context) const {
    if (op.domain() == circle::kDomain) {
      // It counts as the standard operators that it is made of, if any.
      cpu::StandardKernels standard(judges ? judged_ : unjudged_);
      GRAPHIR_RETURN_IF_ERROR(on_cpu(context));
      if (!standard.were_used()) NoteFallback(op, kNoKernel);
      return absl::OkStatus();
    }
    std::string reason(kNoKernel);
    // Not the host's kernel: the device relies on what this one validates.
    const Kernel* reference = CpuKernels().Find(op);
    if (const auto found = operators_.find(op);
        reference && found != operators_.end()) {
      try {
        RunOnDevice(op, found->second, *reference, judges, context);
        return absl::OkStatus();
      } catch (const cpu::Failure& failure) {
        if (absl::IsDataLoss(failure.status) ||
            absl::IsUnavailable(failure.status))
          return failure.status;
        reason = failure.status.message();
      }
    }
    // For a malformed node this also gives the usual message.
    GRAPHIR_RETURN_IF_ERROR(on_cpu(context));
    NoteFallback(op, reason);
    return absl::OkStatus();
  }

  // The reference goes first, so that no malformed node reaches the device.
  void RunOnDevice(Op op, const Operator& on_device, const Kernel& on_cpu,
                   bool judges, KernelContext& context) const {
    const ElementType element =
        cpu::Args(context)[on_device.data_operand].element_type();
    if (DataTypeOf(element) == DataType::kF64 &&
        on_device.arithmetic == Arithmetic::kFloat32)
      cpu::Unsupported("type f64");
    Trial reference = Trial::InFloat64(context);
    if (absl::Status status = on_cpu(reference); !status.ok())
      throw cpu::Failure{std::move(status)};
    if (reference.had_empty_floats() && !on_device.takes_empty)
      cpu::Unsupported("an empty tensor");
    Trial computed = Trial::Following(reference);
    {
      const std::lock_guard lock(mutex_);
      Selection selection;
      Call::Check(device_->Select(selection));
      Call call(*device_, computed, element);
      on_device.run(call);
    }
    if (const std::string operand = computed.Overlooked(); !operand.empty())
      cpu::Unsupported(operand);
    const Difference difference =
        judges
            ? Judge(computed, reference, on_device.arithmetic, on_cpu, context)
            : Difference();
    if (!difference.mismatch.empty()) {
      throw cpu::Failure{absl::DataLossError(
          "the float64 reference and the CUDA kernel disagree: " +
          difference.mismatch)};
    }
    for (const auto& [index, output] : computed.outputs())
      context.set_output(index, output);
    const std::lock_guard lock(mutex_);
    DeviceReport::Computed& usage = report_.computed[op.ToString()];
    ++usage.runs;
    usage.worst_error = std::max(usage.worst_error, difference.worst);
  }

  void NoteFallback(Op op, std::string_view reason) const {
    const std::lock_guard lock(mutex_);
    ++report_.fallbacks[op.ToString()][std::string(reason)];
  }

  const OperatorTable operators_ = AllOperators();
  const std::shared_ptr<const Backend> fallback_;
  mutable std::mutex mutex_;  // Guards all below.
  const std::unique_ptr<const Device> device_;
  const Kernels judged_{*this, true};
  const Kernels unjudged_{*this, false};
  mutable DeviceReport report_;
};

}  // namespace

OperatorTable AllOperators() {
  OperatorTable table;
  for (const auto group :
       {AttentionOperators, ElementwiseOperators, IvitOperators,
        LayoutOperators, ProductOperators, RecurrentOperators, RowOperators})
    table.merge(group());
  return table;
}

}  // namespace cuda

absl::StatusOr<std::shared_ptr<const DeviceBackend>> OpenCudaBackend(
    const CudaOptions& options) try {
  auto device = std::make_unique<cuda::Device>();
  if (const cuda::Status status = device->Open(options.device); !status.ok())
    return absl::UnavailableError("cannot use CUDA: " + status.message());
  return std::make_shared<cuda::CudaBackend>(std::move(device),
                                             options.fallback);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir

void GraphirOpenCudaBackend(
    absl::StatusOr<std::shared_ptr<const graphir::DeviceBackend>>* backend) {
  *backend = graphir::OpenCudaBackend();
}
