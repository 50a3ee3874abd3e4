// Times each kernel, and the same formula as separate kernels, against a copy
// from device to device that moves as many bytes as the fused kernel must.
// A time is the median of 5 rounds of 20 calls. The aim is 85% of the copy's
// bandwidth, for memory-bound kernels on large inputs.

#include <algorithm>
#include <functional>
#include <numbers>
#include <numeric>
#include <optional>
#include <string>

#include "kernels/cuda/check/harness.h"
#include "kernels/cuda/check/tables.h"

namespace graphir::cuda::check {
namespace {

using Work = std::function<void()>;

class Stopwatch {
 public:
  Stopwatch(const Device& device, bool small)
      : device_(device), rounds_(small ? 1 : 5), repeats_(small ? 1 : 20) {}

  // The median over rounds of calls that follow each other without a wait. One
  // more round comes first, to load the kernels and raise the clocks.
  double Seconds(const Work& work) const {
    Numbers times(rounds_ + 1);
    for (double& time : times) {
      const auto round = [&] {
        for (int i = 0; i < repeats_; ++i) work();
        return Status();
      };
      OrThrow(device_.Time(round, time));
    }
    std::sort(times.begin() + 1, times.end());
    return times[1 + rounds_ / 2] / repeats_;
  }

 private:
  const Device& device_;
  int rounds_;
  int repeats_;
};

// Repeats a block of random numbers, to spare the host gigabytes of them.
Memory Filled(const Device& device, DataType type, int64_t size, double low,
              double high) {
  const int64_t block = std::min<int64_t>(size, 1 << 18);
  const Tensor numbers = Tensor::Input(device, type, Random(block, low, high));
  Memory memory;
  OrThrow(device.Allocate(size * SizeOf(type), memory));
  for (int64_t at = 0; at < size; at += block) {
    OrThrow(device.Copy(static_cast<char*>(memory.get()) + at * SizeOf(type),
                        numbers.data(),
                        std::min(block, size - at) * SizeOf(type)));
  }
  OrThrow(device.Wait());  // `numbers` is about to go.
  return memory;
}

// The operators on matrices of one type and shape.
class Bench {
 public:
  Bench(const Device& device, const Stopwatch& stopwatch, DataType type,
        Rows rows)
      : device_(device),
        stopwatch_(stopwatch),
        type_(type),
        rows_(rows),
        x_(Make({rows.count, rows.width})),
        y_(Make({rows.count, rows.width})),
        a_(Make({rows.count, rows.width})),
        b_(Make({rows.count, rows.width})),
        gamma_(Make({rows.width}, 0.5)),
        beta_(Make({rows.width})),
        p_(Make({rows.count, 1})),
        q_(Make({rows.count, 1})) {}

  void MeasureGelu() const {
    const Value half = Scalar(0.5);
    const Value one = Scalar(1);
    const Value root_two = Scalar(std::numbers::sqrt2);
    const Value three = Scalar(3);
    const Value cubic = Scalar(0.044715);
    const Value rate = Scalar(0.79788456);
    const Value alpha = Scalar(1.702);
    const auto fused = [&](GeluForm form, const void* bias = nullptr) {
      return [=, this] {
        OrThrow(Gelu({type_, form, 1.702F, rows_, x_.get(), bias, y_.get()},
                     device_.stream()));
      };
    };
    // y = x · (1 + b) / 2
    const auto gate = [&](const Value& x) {
      Apply(kAdd, b_, one, a_);
      Apply(kMul, x, a_, b_);
      Apply(kMul, b_, half, y_);
    };
    const auto erf_form = [&](const Value& x) {
      Apply(kDiv, x, root_two, a_);
      Apply(UnaryOp::kErf, a_, b_);
      gate(x);
    };
    Report("Gelu, erf", 2, fused(GeluForm::kErf), [&] { erf_form(x_); });
    Report("Gelu, erf, bias", 2, fused(GeluForm::kErf, beta_.get()), [&] {
      Apply(kAdd, x_, beta_, y_);
      erf_form(y_);
    });
    Report("Gelu, tanh", 2, fused(GeluForm::kTanh), [&] {
      Apply(kPow, x_, three, b_);
      Apply(kMul, b_, cubic, a_);
      Apply(kAdd, x_, a_, b_);
      Apply(kMul, b_, rate, a_);
      Apply(UnaryOp::kTanh, a_, b_);
      gate(x_);
    });
    Report("Gelu, sigmoid", 2, fused(GeluForm::kSigmoid), [&] {
      Apply(kMul, x_, alpha, a_);
      Apply(UnaryOp::kSigmoid, a_, b_);
      Apply(kMul, x_, b_, y_);
    });
  }

  void MeasureRows() const {
    const Value epsilon = Scalar(1e-5);
    // y = x / √(mean(x²) + epsilon) · gamma
    const auto scale = [&](const Value& x, const Value& y) {
      Apply(kMul, x, x, b_);
      Apply(ReduceOp::kMean, b_, p_);
      Apply(kAdd, p_, epsilon, q_);
      Apply(UnaryOp::kSqrt, q_, p_);
      Apply(kDiv, x, p_, b_);
      Apply(kMul, b_, gamma_, y);
    };
    const Stream stream = device_.stream();
    NormArgs norm{.type = type_,
                  .rows = rows_,
                  .x = x_.get(),
                  .gamma = gamma_.get(),
                  .y = y_.get()};
    Report(
        "RmsNorm", 2, [&] { OrThrow(RmsNorm(norm, stream)); },
        [&] { scale(x_, y_); });
    norm.beta = beta_.get();
    Report(
        "LayerNorm", 2, [&] { OrThrow(LayerNorm(norm, stream)); },
        [&] {
          Apply(ReduceOp::kMean, x_, p_);
          Apply(kSub, x_, p_, a_);
          scale(a_, a_);
          Apply(kAdd, a_, beta_, y_);
        });
    const Residual residual{a_.get()};
    Report(
        "SkipLayerNorm", 3,
        [&] { OrThrow(SkipLayerNorm(norm, residual, stream)); },
        [&] {
          Apply(kAdd, x_, a_, b_);
          NormArgs of_sum = norm;
          of_sum.x = b_.get();
          OrThrow(LayerNorm(of_sum, stream));
        });
    Report(
        "Softmax", 2,
        [&] { OrThrow(Softmax(type_, rows_, x_.get(), y_.get(), stream)); },
        [&] {
          Apply(ReduceOp::kMax, x_, p_);
          Apply(kSub, x_, p_, a_);
          Apply(UnaryOp::kExp, a_, b_);
          Apply(ReduceOp::kSum, b_, p_);
          Apply(kDiv, b_, p_, y_);
        });
  }

  // A row is a channel's plane.
  void MeasureGroupNorm() const {
    const int64_t channels = std::gcd(rows_.count, 128);
    GroupNormArgs args{.type = type_,
                       .batch = rows_.count / channels,
                       .channels = channels,
                       .groups = std::gcd(channels, 32),
                       .plane = rows_.width,
                       .x = x_.get(),
                       .gamma = p_.get(),
                       .beta = q_.get(),
                       .y = y_.get()};
    Memory workspace;
    OrThrow(device_.Allocate(GroupNormWorkspaceBytes(args), workspace));
    args.workspace = workspace.get();
    Report("GroupNorm", 2, [&] { OrThrow(GroupNorm(args, device_.stream())); });
  }

  // A row is a head. All tokens have the one position.
  void MeasureRotary() const {
    const int64_t heads = std::gcd(rows_.count, 32);
    const Memory positions = Uploaded(Dims(rows_.count / heads, 0));
    RotaryArgs args{.type = type_,
                    .batch = 1,
                    .heads = heads,
                    .length = rows_.count / heads,
                    .channels = rows_.width,
                    .pairs = rows_.width / 2,
                    .table_rows = 1,
                    .x = x_.get(),
                    .cos = gamma_.get(),
                    .sin = beta_.get(),
                    .positions = static_cast<const int64_t*>(positions.get()),
                    .y = y_.get()};
    const auto rotate = [&] { OrThrow(Rotary(args, device_.stream())); };
    Report("Rotary", 2, rotate);
    args.interleaved = true;
    Report("Rotary, pairs", 2, rotate);
  }

  void MeasureLayouts() const {
    const int64_t count = rows_.count;
    const int64_t width = rows_.width;
    const auto rearrange = [&](const char* name, const Dims& dims,
                               const Dims& strides) {
      Report(name, 2, [&] {
        OrThrow(Rearrange({type_, dims, strides, x_.get(), y_.get()},
                          device_.stream()));
      });
    };
    rearrange("Transpose, rows", {2, count / 2, width}, {width, 2 * width, 1});
    rearrange("Transpose, all", {width, count}, {1, width});
    Dims reversed(count);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Memory indices = Uploaded(reversed);
    Report("Gather", 2, [&] {
      OrThrow(Gather({type_, 1, rows_, count, x_.get(),
                      static_cast<const int64_t*>(indices.get()), y_.get()},
                     device_.stream()));
    });
    // Any bytes serve as flags.
    Report("Where", 3, [&] {
      OrThrow(Where({type_,
                     {width},
                     x_.dims,
                     a_.dims,
                     static_cast<const uint8_t*>(beta_.get()),
                     x_.get(),
                     a_.get(),
                     y_.get()},
                    device_.stream()));
    });
  }

  void MeasureParts() const {
    const int64_t left = rows_.width / 2;
    const std::vector<ConcatPart> parts = {{x_.get(), left},
                                           {a_.get(), rows_.width - left}};
    Report("Concat", 2, [&] {
      OrThrow(Concat(type_, rows_.count, parts, y_.get(), device_.stream()));
    });
    Report("Add", 3, [&] { Apply(kAdd, x_, a_, y_); });
    Report("Tanh", 2, [&] { Apply(UnaryOp::kTanh, x_, y_); });
    Report("HardSwish", 2, [&] { Apply(UnaryOp::kHardSwish, x_, y_); });
    Report("Cast", 2, [&] {
      OrThrow(Cast(type_, type_, rows_.size(), x_.get(), y_.get(),
                   device_.stream()));
    });
    Report("ReduceSum", 1, [&] { Apply(ReduceOp::kSum, x_, p_); });
  }

  void MeasureIvit() const {
    const Value dgamma = Make({rows_.width});
    const Value dbeta = Make({rows_.width});
    Memory workspace;
    OrThrow(device_.Allocate(ILayerNormGradWorkspaceBytes(rows_), workspace));
    const IvitArgs args{.type = type_,
                        .rows = rows_,
                        .scale = 0.03,
                        .x = x_.get(),
                        .result = y_.get(),
                        .gamma = gamma_.get(),
                        .beta = beta_.get(),
                        .dy = a_.get(),
                        .dgamma = dgamma.get(),
                        .dbeta = dbeta.get(),
                        .workspace = workspace.get()};
    const auto report = [&](const char* name, int matrices, auto kernel) {
      Report(name, matrices, [&] { OrThrow(kernel(args, device_.stream())); });
    };
    report("ShiftMax", 2, ShiftMax);
    report("ShiftGelu", 2, ShiftGelu);
    report("ILayerNorm", 2, ILayerNorm);
    report("ShiftMaxGrad", 3, ShiftMaxGrad);
    report("ShiftGeluGrad", 3, ShiftGeluGrad);
    report("ILayerNormGrad", 3, ILayerNormGrad);
  }

  // The rows are those of the state. A GRU waits on launches and not on memory,
  // so it gets a time and no share.
  void MeasureGru(int64_t steps) const {
    const auto [batch, hidden] = rows_;
    const Value x = Make({steps, batch, hidden});
    const Value y = Make({steps, batch, hidden});
    const Value weights = Make({3 * hidden, hidden}, -0.05, 0.05);
    const Value bias = Make({6 * hidden});
    const Value update = Make({batch, hidden});
    const Value reset = Make({batch, hidden});
    const Value recalled = Make({batch, hidden});
    RecurrentArgs args{.type = type_,
                       .steps = steps,
                       .batch = batch,
                       .features = hidden,
                       .hidden = hidden,
                       .x = x.get(),
                       .w = weights.get(),
                       .r = weights.get(),
                       .bias = bias.get(),
                       .y = y.get(),
                       .last = y_.get(),
                       .linear_before_reset = true};
    Memory workspace;
    OrThrow(device_.Allocate(GruWorkspaceBytes(args), workspace));
    args.workspace = workspace.get();
    // out = in · wᵀ + bias, through b.
    const auto dense = [&](const Value& in, const Value& out) {
      OrThrow(MatMul({.type = type_,
                      .result_type = type_,
                      .m = batch,
                      .n = hidden,
                      .k = hidden,
                      .a = {in.get()},
                      .b = {weights.get(), true},
                      .c = b_.get()},
                     device_.blas(), device_.stream()));
      Apply(kAdd, b_, beta_, out);
    };
    const auto step = [&] {
      for (const Value* gate : {&update, &reset}) {
        dense(x_, a_);
        dense(y_, *gate);
        Apply(kAdd, a_, *gate, b_);
        Apply(UnaryOp::kSigmoid, b_, *gate);
      }
      dense(y_, a_);
      Apply(kMul, a_, reset, recalled);
      dense(x_, a_);
      Apply(kAdd, a_, recalled, b_);
      Apply(UnaryOp::kTanh, b_, a_);
      Apply(kSub, y_, a_, b_);
      Apply(kMul, b_, update, reset);
      Apply(kAdd, a_, reset, y_);
    };
    Report(
        "Gru, " + std::to_string(steps) + " steps", 0,
        [&] { OrThrow(Gru(args, device_.blas(), device_.stream())); },
        [&] {
          for (int64_t i = 0; i < steps; ++i) step();
        });
  }

 private:
  using enum BinaryOp;

  struct Value {
    void* get() const { return memory.get(); }

    std::vector<int64_t> dims;
    int64_t size;
    Memory memory;
  };

  Value Make(const std::vector<int64_t>& dims, double low = -3,
             double high = 3) const {
    int64_t size = 1;
    for (const int64_t dim : dims) size *= dim;
    return {dims, size, Filled(device_, type_, size, low, high)};
  }
  Value Scalar(double number) const { return Make({}, number, number); }
  Memory Uploaded(const Dims& integers) const {
    const size_t bytes = integers.size() * sizeof(int64_t);
    Memory memory;
    OrThrow(device_.Allocate(bytes, memory));
    OrThrow(device_.Upload(memory.get(), integers.data(), bytes));
    return memory;
  }

  void Apply(UnaryOp op, const Value& x, const Value& y) const {
    OrThrow(Unary({op}, type_, x.size, x.get(), y.get(), device_.stream()));
  }
  void Apply(ReduceOp op, const Value& x, const Value& y) const {
    OrThrow(Reduce(op, type_, rows_, x.get(), y.get(), device_.stream()));
  }
  void Apply(BinaryOp op, const Value& a, const Value& b,
             const Value& y) const {
    OrThrow(Binary({op, type_, a.dims, b.dims, a.get(), b.get(), y.get()},
                   device_.stream()));
  }

  // `fused` reads and writes so many matrices in all.
  void Report(const std::string& name, int matrices, const Work& fused,
              const Work& unfused = {}) const {
    const int64_t bytes = matrices * rows_.size() * SizeOf(type_);
    PrintBandwidthRow(
        {.kernel = name,
         .type = type_,
         .rows = rows_,
         .bytes = bytes,
         .copy_seconds = SecondsToMove(bytes),
         .seconds = stopwatch_.Seconds(fused),
         .unfused_seconds = unfused ? std::optional(stopwatch_.Seconds(unfused))
                                    : std::nullopt});
  }

  // A copy reads half of the bytes, and writes the other half.
  double SecondsToMove(int64_t bytes) const {
    const Memory from = Filled(device_, DataType::kF16, bytes / 4, -3, 3);
    Memory to;
    OrThrow(device_.Allocate(bytes / 2, to));
    return stopwatch_.Seconds(
        [&] { OrThrow(device_.Copy(to.get(), from.get(), bytes / 4 * 2)); });
  }

  const Device& device_;
  const Stopwatch& stopwatch_;
  DataType type_;
  Rows rows_;
  Value x_;
  Value y_;
  Value a_;  // These two hold intermediate matrices.
  Value b_;
  Value gamma_;
  Value beta_;
  Value p_;  // These two hold a number for each row.
  Value q_;
};

}  // namespace

void MeasureBandwidth(const Device& device, bool small) {
  PrintBandwidthHeader(device.name());
  const Stopwatch stopwatch(device, small);
  // The first fits in the L2 cache. The others are far larger; one is ragged.
  const std::vector<Rows> shapes =
      small ? std::vector<Rows>{{2, 16}}
            : std::vector<Rows>{
                  {4096, 512}, {131072, 1024}, {16384, 8192}, {655360, 197}};
  for (const Rows rows : shapes) {
    for (const DataType type : kFloats) {
      const Bench bench(device, stopwatch, type, rows);
      bench.MeasureGelu();
      bench.MeasureRows();
      bench.MeasureGroupNorm();
      bench.MeasureRotary();
      bench.MeasureLayouts();
      bench.MeasureParts();
      if (type == DataType::kF32) bench.MeasureIvit();
    }
  }
  for (const DataType type : kFloats) {
    Bench(device, stopwatch, type, small ? Rows{2, 8} : Rows{64, 512})
        .MeasureGru(small ? 2 : 64);
  }
}

}  // namespace graphir::cuda::check
