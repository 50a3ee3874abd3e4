// I-ViT's operators, over the loops in lib/ivit.

#include "graphir/ops/ivit.h"

#include <string>
#include <type_traits>
#include <vector>

#include "lib/eval/cpu/array.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/ivit/reference.h"
#include "lib/ivit/validation.h"
#include "lib/ops/ivit_ops.h"

namespace graphir::cpu {
namespace {

using ivit::ILayerNorm;
using ivit::Rows;
using ivit::ShiftGelu;
using ivit::ShiftMax;

void RequireNoFault(const std::string& fault) { Require(fault.empty(), fault); }

// The inputs of a forward operator, which follow dy in a backward one.
struct IvitOperands {
  IvitOperands(const Args& args, size_t first) {
    std::vector<Type> types;
    for (const Tensor& input : args.Tensors()) types.push_back(input.type());
    ThrowIfError(ivit::CheckInputTypes(args.context().node().op(), types));
    const int64_t width = args[first].dims().back();
    rows = {width == 0 ? 0 : args[first].num_elements() / width, width};
    scale = NumberOf(args[first + 1]);
  }

  template <typename Shift>
  Shift ToShift(const Args& args) const {
    const int64_t bits = args.Int("bits", ivit::kDefaultBits);
    RequireNoFault(ivit::ShiftFault(rows.width, scale, bits));
    return {scale, static_cast<int>(bits)};
  }

  template <typename T>
  ILayerNorm ToNorm(const Input<T>& gamma, const Input<T>& beta) const {
    RequireNoFault(
        ivit::NormFault(rows.width, scale, gamma.data(), beta.data()));
    return {scale, rows.width};
  }

  Rows rows;
  double scale;
};

bool WantsExactGradient(const Args& args) {
  const auto* name = args.Find<std::string>("gradient");
  if (name) RequireNoFault(ivit::GradientFault(*name));
  return name && *name == ivit::kExactName;
}

template <typename Shift>
void ShiftForward(Args& args) {
  const IvitOperands operands(args, 0);
  const auto op = operands.ToShift<Shift>(args);
  WithFloat(args[0], [&]<typename T>(T) {
    const Output<T> y(args[0].dims());
    const Output<T> out_scale({1});
    ivit::Forward(op, operands.rows, Input<T>(args[0]).data(), y.data());
    out_scale[0] = op.out_scale;
    args.Return(y.Finish());
    args.Return(out_scale.Finish(), 1);
  });
}

template <typename Shift>
void ShiftBackward(Args& args) {
  const IvitOperands operands(args, 1);
  const auto op = operands.ToShift<Shift>(args);
  const bool exact = WantsExactGradient(args);
  WithFloat(args[1], [&]<typename T>(T) {
    const Input<T> dy(args[0]);
    const Input<T> x(args[1]);
    const Output<T> dx(args[1].dims());
    if (!exact) {
      ivit::Backward(op, operands.rows, dy.data(), x.data(), dx.data());
    } else if (std::is_same_v<Shift, ShiftMax>) {
      ivit::SoftmaxBackward(operands.rows, dy.data(), x.data(), dx.data());
    } else {
      ivit::GeluBackward(operands.rows, dy.data(), x.data(), dx.data());
    }
    args.Return(dx.Finish());
  });
}

void NormForward(Args& args) {
  const IvitOperands operands(args, 0);
  WithFloat(args[0], [&]<typename T>(T) {
    const Input<T> gamma(args[2]);
    const Input<T> beta(args[3]);
    const ILayerNorm op = operands.ToNorm(gamma, beta);
    const Output<T> y(args[0].dims());
    const Output<T> out_scale(args[2].dims());
    ivit::Forward(op, operands.rows, Input<T>(args[0]).data(), gamma.data(),
                  beta.data(), y.data());
    for (int64_t i = 0; i < op.width; ++i) out_scale[i] = op.OutScale(gamma[i]);
    args.Return(y.Finish());
    args.Return(out_scale.Finish(), 1);
  });
}

void NormBackward(Args& args) {
  const IvitOperands operands(args, 1);
  const bool exact = WantsExactGradient(args);
  WithFloat(args[1], [&]<typename T>(T) {
    const Input<T> dy(args[0]);
    const Input<T> x(args[1]);
    const Input<T> gamma(args[3]);
    const Input<T> beta(args[4]);
    const ILayerNorm op = operands.ToNorm(gamma, beta);
    const Output<T> dx(args[1].dims());
    const Output<T> dgamma(args[3].dims());
    const Output<T> dbeta(args[3].dims());
    if (exact) {
      ivit::LayerNormBackward(operands.rows, dy.data(), x.data(), gamma.data(),
                              dx.data(), dgamma.data(), dbeta.data());
    } else {
      ivit::Backward(op, operands.rows, dy.data(), x.data(), gamma.data(),
                     beta.data(), dx.data(), dgamma.data(), dbeta.data());
    }
    args.Return(dx.Finish());
    args.Return(dgamma.Finish(), 1);
    args.Return(dbeta.Finish(), 2);
  });
}

}  // namespace

void AddIvitKernels(KernelTable& table) {
  Register(table, ops::kShiftMax.ToString(), ShiftForward<ShiftMax>);
  Register(table, ops::kShiftGelu.ToString(), ShiftForward<ShiftGelu>);
  Register(table, ops::kILayerNorm.ToString(), NormForward);
  Register(table, ops::kShiftMaxGrad.ToString(), ShiftBackward<ShiftMax>);
  Register(table, ops::kShiftGeluGrad.ToString(), ShiftBackward<ShiftGelu>);
  Register(table, ops::kILayerNormGrad.ToString(), NormBackward);
}

}  // namespace graphir::cpu
