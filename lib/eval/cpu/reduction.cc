// Operators that work along axes.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "lib/eval/cpu/arithmetic.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/vector_math.h"

namespace graphir::cpu {
namespace {

// Sums of float32 are kept in double.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;

// A tensor with some axes moved to the end, so that they form its rows.
class ReducedRows {
 public:
  ReducedRows(const Tensor& x, const Ints& axes)
      : dims_(x.dims()), along_(x.rank()), order_(Iota(x.rank())), moved_(x) {
    for (const int64_t axis : axes) along_[Axis(axis, x.rank())] = true;
    const auto last = std::ranges::stable_partition(
        order_, [&](int64_t axis) { return !along_[axis]; });
    moved_ = Transposed(x, order_);
    width_ = Product(moved_.dims(), x.rank() - last.size());
  }

  // One result for each row.
  template <typename T, typename Result = T>
  Tensor Reduce(bool keep_dims, ElementType element, auto reduce) const {
    Ints dims;
    for (size_t axis = 0; axis < dims_.size(); ++axis) {
      if (keep_dims || !along_[axis])
        dims.push_back(along_[axis] ? 1 : dims_[axis]);
    }
    const Input<T> in(moved_);
    const Output<Result> out(dims);
    for (int64_t i = 0; i < out.size(); ++i) {
      out[i] = static_cast<Result>(
          reduce(std::span<const T>(in.data() + i * width_, width_)));
    }
    return out.Finish(element);
  }

  // Changes each row where it lies.
  template <typename T>
  Tensor Transform(auto transform) const {
    const Input<T> in(moved_);
    const Output<T> out(moved_.dims());
    std::copy_n(in.data(), in.size(), out.data());
    for (int64_t at = 0; at < out.size(); at += width_)
      transform(std::span<T>(out.data() + at, width_));
    Ints back(order_.size());
    for (int64_t i = 0; i < std::ssize(order_); ++i) back[order_[i]] = i;
    return Transposed(out.Finish(moved_.element_type()), back);
  }

 private:
  Ints dims_;
  std::vector<bool> along_;
  Ints order_;
  Tensor moved_;
  int64_t width_;
};

template <typename T>
Wide<std::remove_const_t<T>> SumOf(std::span<T> row, auto term) {
  using Total = Wide<std::remove_const_t<T>>;
  // In any order, so that each addition need not wait for the last.
  return std::transform_reduce(row.begin(), row.end(), Total{0}, kAdd,
                               [&](Total x) -> Total { return term(x); });
}

constexpr auto kSame = [](auto x) { return x; };
constexpr auto kSquare = [](auto x) { return kMultiply(x, x); };
constexpr auto kMagnitude = []<typename T>(T x) {
  return std::less<T>()(x, 0) ? kMultiply(x, static_cast<T>(-1)) : x;
};

template <typename T>
double LogSumExp(std::span<T> row) {
  const double most =
      std::accumulate(row.begin(), row.end(), -HUGE_VAL,
                      [](double a, double b) { return kMax(a, b); });
  if (std::isinf(most)) return most;
  return most +
         std::log(SumOf(row, [most](double x) { return std::exp(x - most); }));
}

// To ONNX's inference and to ONNX Runtime, any number but 1 means no.
bool KeepsDims(Args& args) { return args.Int("keepdims", 1) == 1; }

ReducedRows RowsToReduce(Args& args) {
  Ints axes = args.List("axes", 1).value_or(Ints());
  if (!args.Flag("noop_with_empty_axes") && axes.empty())
    axes = Iota(args[0].rank());
  return {args[0], axes};
}

void AddReduction(KernelTable& table, std::string_view name, auto reduce) {
  Register(table, name, [reduce](Args& args) {
    args.Return(WithNumber(args[0], [&]<typename T>(T) {
      return RowsToReduce(args).Reduce<T>(KeepsDims(args),
                                          args[0].element_type(), reduce);
    }));
  });
}

// For results that are real numbers, even of integers.
void AddRealReduction(KernelTable& table, std::string_view name, auto reduce) {
  Register(table, name, [reduce](Args& args) {
    args.Return(RowsToReduce(args).Reduce<double>(
        KeepsDims(args), args[0].element_type(), reduce));
  });
}

// The maximum of no elements is the lowest value of the tensor's own type, and
// their minimum the highest.
void AddExtreme(KernelTable& table, std::string_view name, auto pick,
                double of_nothing) {
  Register(table, name, [=](Args& args) {
    const ElementType element = args[0].element_type();
    args.Return(WithNumber(args[0], [&]<typename T>(T) {
      const double far = element == ElementType::kBool
                             ? std::max(of_nothing, 0.0)
                             : of_nothing;
      const T start = Input<T>(Tensor::Scalar(element, far))[0];
      return RowsToReduce(args).Reduce<T>(
          KeepsDims(args), element, [&](std::span<const T> row) {
            return std::accumulate(row.begin(), row.end(), start, pick);
          });
    }));
  });
}

void AddArgExtreme(KernelTable& table, std::string_view name, auto better) {
  Register(table, name, [better](Args& args) {
    const ReducedRows rows(args[0], {args.Int("axis", 0)});
    const bool last = args.Flag("select_last_index");
    args.Return(WithNumber(args[0], [&]<typename T>(T) {
      return rows.Reduce<T, int64_t>(
          KeepsDims(args), ElementType::kI64, [&](std::span<const T> row) {
            Require(!row.empty(), "its axis is empty");
            size_t best = 0;
            for (size_t i = 1; i < row.size(); ++i) {
              if (better(row[i], row[best]) || (last && row[i] == row[best]))
                best = i;
            }
            return best;
          });
    }));
  });
}

// Before opset 13 these work on all axes from `axis` on.
void AddSoftmax(KernelTable& table, std::string_view name, auto transform) {
  Register(table, name, [transform](Args& args) {
    const Tensor& x = args[0];
    const bool flattens = args.opset() < 13;
    const size_t axis = Axis(args.Int("axis", flattens ? 1 : -1), x.rank());
    Ints axes(flattens ? x.rank() - axis : 1);
    std::iota(axes.begin(), axes.end(), axis);
    args.Return(WithFloat(x, [&]<typename T>(T) {
      return ReducedRows(x, axes).Transform<T>(transform);
    }));
  });
}

void AddCumulative(KernelTable& table, std::string_view name, auto combine,
                   int neutral) {
  Register(table, name, [=](Args& args) {
    const bool exclusive = args.Flag("exclusive");
    const bool reverse = args.Flag("reverse");
    args.Return(WithNumber(args[0], [&]<typename T>(T) {
      return ReducedRows(args[0], {IntOf(args[1])})
          .Transform<T>([&](std::span<T> row) {
            T total = neutral;
            for (size_t i = 0; i < row.size(); ++i) {
              T& x = row[reverse ? row.size() - 1 - i : i];
              const T before = std::exchange(total, combine(total, x));
              x = exclusive ? before : total;
            }
          });
    }));
  });
}

void LogCumSumExp(Args& args) {
  args.Return(WithFloat(args[0], [&]<typename T>(T) {
    return ReducedRows(args[0], {args.Int("axis", 0)})
        .Transform<T>([](std::span<T> row) {
          double total = -HUGE_VAL;
          for (T& x : row) {
            // The difference of two equal infinities would be NaN.
            const double gap = total == x ? 0 : std::abs(total - x);
            total = kMax(total, x) + std::log1p(std::exp(-gap));
            x = total;
          }
        });
  }));
}

void LpNormalization(Args& args) {
  const int64_t p = args.Int("p", 2);
  if (p != 1 && p != 2) Unsupported("p=", p);
  args.Return(WithFloat(args[0], [&]<typename T>(T) {
    return ReducedRows(args[0], {args.Int("axis", -1)})
        .Transform<T>([p](std::span<T> row) {
          const double norm =
              p == 1 ? SumOf(row, kMagnitude) : std::sqrt(SumOf(row, kSquare));
          for (T& x : row) x = norm == 0 ? 0 : x / norm;
        });
  }));
}

}  // namespace

void AddReductionKernels(KernelTable& table) {
  AddReduction(table, "ReduceSum", [](auto row) { return SumOf(row, kSame); });
  AddReduction(table, "ReduceSumSquare",
               [](auto row) { return SumOf(row, kSquare); });
  AddReduction(table, "ReduceL1",
               [](auto row) { return SumOf(row, kMagnitude); });
  AddReduction(table, "ReduceMean", []<typename T>(std::span<const T> row) {
    return kDivide(SumOf(row, kSame), static_cast<Wide<T>>(row.size()));
  });
  AddReduction(table, "ReduceProd", []<typename T>(std::span<const T> row) {
    return std::accumulate(row.begin(), row.end(), T{1}, kMultiply);
  });
  AddRealReduction(table, "ReduceL2",
                   [](auto row) { return std::sqrt(SumOf(row, kSquare)); });
  AddRealReduction(table, "ReduceLogSum",
                   [](auto row) { return std::log(SumOf(row, kSame)); });
  AddRealReduction(table, "ReduceLogSumExp",
                   [](auto row) { return LogSumExp(row); });
  AddExtreme(table, "ReduceMax", kMax, -HUGE_VAL);
  AddExtreme(table, "ReduceMin", kMin, HUGE_VAL);
  AddArgExtreme(table, "ArgMax", std::greater<>());
  AddArgExtreme(table, "ArgMin", std::less<>());
  AddCumulative(table, "CumSum", kAdd, 0);
  AddCumulative(table, "CumProd", kMultiply, 1);
  Register(table, "LogCumSumExp", LogCumSumExp);
  Register(table, "LpNormalization", LpNormalization);

  AddSoftmax(table, "Softmax", []<typename T>(std::span<T> row) {
    if constexpr (std::is_same_v<T, float>) {
      SoftmaxOfVectors(row.data(), row.size());
    } else {
      const T most = std::ranges::max(row);
      for (T& x : row) x = std::exp(x - most);
      const T sum = SumOf(row, kSame);
      for (T& x : row) x /= sum;
    }
  });
  AddSoftmax(table, "LogSoftmax", []<typename T>(std::span<T> row) {
    const T most = std::ranges::max(row);
    for (T& x : row) x -= most;
    const double log_sum = LogSumExp(row);
    for (T& x : row) x -= log_sum;
  });
  AddSoftmax(table, "Hardmax", [](auto row) {
    const auto most = std::ranges::max_element(row);
    std::ranges::fill(row, 0);
    *most = 1;
  });
}

}  // namespace graphir::cpu
