// I-ViT's operators and their gradients. lib/ivit/arithmetic.h has all the
// arithmetic; here are the passes over a row. nvcc builds this file with
// --fmad=false, so that each product is rounded as it is on the CPU.

#include <math.h>

#include <string>

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/rows.cuh"
#include "lib/ivit/validation.h"

namespace graphir::cuda {
namespace {

// The arithmetic is long, so a pass reads the row again from the cache rather
// than have its code unrolled over registers.
template <typename T>
using CachedRow = Row<T, Slot<T>, 0>;

template <typename A, typename B>
struct Pair {
  __device__ Pair operator+(Pair other) const {
    return {first + other.first, second + other.second};
  }

  A first;
  B second;
};
using Counts = Pair<int64_t, int64_t>;
using Totals = Pair<int64_t, double>;
using Reals = Pair<double, double>;

template <typename T>
struct Tensors {
  explicit Tensors(const IvitArgs& args)
      : x(static_cast<const T*>(args.x)),
        gamma(static_cast<const T*>(args.gamma)),
        beta(static_cast<const T*>(args.beta)),
        dy(static_cast<const T*>(args.dy)),
        result(static_cast<T*>(args.result)) {}

  const T* x;
  const T* gamma;
  const T* beta;
  const T* dy;
  T* result;
};

// A row that holds a NaN is computed like any other, and then spoilt.
__device__ __forceinline__ double Spoilt(bool has_nan, double value) {
  return has_nan ? NAN : value;
}

// A row's largest integer, and the first column that has it.
struct Peak {
  int64_t max;
  int64_t column;
  bool has_nan;
};

template <typename Op, typename T>
__device__ __forceinline__ Peak PeakOf(const Op& op, const CachedRow<T>& row) {
  // One number orders elements by their integer, and then by their column.
  constexpr int64_t kColumns = ivit::kMaxWidth;
  constexpr int64_t kNan = ivit::kMaxShiftInput + 1;
  const int64_t key = row.Reduce(
      -kNan * kColumns, [](int64_t a, int64_t b) { return a > b ? a : b; },
      [&](T x, int64_t column) {
        return (isnan(x) ? kNan : op.Integer(x)) * kColumns +
               (kColumns - 1 - column);
      });
  const int64_t max = ivit::FloorDivide(key, kColumns);
  return {max, kColumns - 1 - (key - max * kColumns), max == kNan};
}

template <typename T>
struct ShiftMaxBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const Peak peak = PeakOf(op, row);
    const auto e = [&](T x) { return op.exp(op.Integer(x) - peak.max); };
    const int64_t factor = ivit::Reciprocal(row.template Sum<int64_t>(e));
    row.Write(io.result, [&](T x) {
      return Spoilt(peak.has_nan, op.Output(e(x), factor));
    });
  }

  ivit::ShiftMax op;
  Tensors<T> io;
};

template <typename T>
struct ShiftMaxGradBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const T* dys = team.RowOf(io.dy);
    const Peak peak = PeakOf(op, row);
    const Totals sums = row.template Sum<Totals>(
        [&](T x, T dy) {
          const int64_t e = op.exp(op.Integer(x) - peak.max);
          return Totals{e, dy * static_cast<double>(e)};
        },
        dys);
    const int64_t factor = ivit::Reciprocal(sums.first);
    const double through_sum = ivit::ReciprocalSlope(sums.first) * sums.second;
    const auto own = [&](T x, T dy) {
      const int64_t d = op.Integer(x) - peak.max;
      return op.Backward(d, op.exp(d), dy, factor, through_sum);
    };
    const double total = row.template Sum<double>(own, dys);
    row.Write(
        io.result,
        [&](T x, T dy, int64_t column) {
          return Spoilt(peak.has_nan,
                        own(x, dy) - (column == peak.column ? total : 0));
        },
        dys);
  }

  ivit::ShiftMax op;
  Tensors<T> io;
};

template <typename T>
struct SoftmaxGradBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const T* dys = team.RowOf(io.dy);
    const double most = row.Reduce(
        -HUGE_VAL, [](double a, double b) { return fmax(a, b); },
        [](double x) { return x; });
    const Reals sums = row.template Sum<Reals>(
        [&](double x, double dy) {
          const double e = exp(x - most);
          return Reals{e, dy * e};
        },
        dys);
    const double mean_dy = sums.second / sums.first;
    row.Write(
        io.result,
        [&](double x, double dy) {
          return exp(x - most) / sums.first * (dy - mean_dy);
        },
        dys);
  }

  Tensors<T> io;
};

template <typename T>
struct ShiftGeluBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const Peak peak = PeakOf(op, row);
    const int64_t z = op.exp(-peak.max);
    row.Write(io.result, [&](T x) {
      return Spoilt(peak.has_nan, op.Output(op.Integer(x), peak.max, z));
    });
  }

  ivit::ShiftGelu op;
  Tensors<T> io;
};

template <typename T>
struct ShiftGeluGradBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const T* dys = team.RowOf(io.dy);
    const Peak peak = PeakOf(op, row);
    const int64_t z = op.exp(-peak.max);
    const auto parts = [&](T x, T dy) {
      return op.Backward(op.Integer(x), peak.max, z, dy);
    };
    const double to_max = row.template Sum<double>(
        [&](T x, T dy) { return parts(x, dy).to_max; }, dys);
    row.Write(
        io.result,
        [&](T x, T dy, int64_t column) {
          return Spoilt(peak.has_nan,
                        parts(x, dy).dx + (column == peak.column ? to_max : 0));
        },
        dys);
  }

  ivit::ShiftGelu op;
  Tensors<T> io;
};

template <typename T>
struct GeluGradMap {
  using Operands = Array<Pack, 2>;

  bool IsAligned() const { return AreAligned(io.x, io.dy); }

  __device__ Operands Fetch(int64_t, auto slot) const {
    return {{slot.Load(io.x), slot.Load(io.dy)}};
  }

  __device__ __forceinline__ Pack Compute(const Operands& operands) const {
    return Lanewise<T>([](T x, T dy) { return dy * ivit::GeluSlope(x); },
                       Widen<T>(operands[0]), Widen<T>(operands[1]));
  }

  Tensors<T> io;
};

// What ILayerNorm makes of a row. The gradient keeps it to sum over columns.
struct IntegerMoments {
  int64_t mean;
  int64_t factor;
  int64_t nans;
};

// It leaves the factor out.
template <typename T>
__device__ __forceinline__ IntegerMoments MeanOf(const ivit::ILayerNorm& op,
                                                 const CachedRow<T>& row) {
  const Counts sums = row.template Sum<Counts>(
      [&](T x) { return Counts{op.Integer(x), isnan(x) ? 1 : 0}; });
  return {op.Mean(sums.first), 0, sums.second};
}

template <typename T>
__device__ __forceinline__ double StepsOf(const ivit::ILayerNorm& op,
                                          IntegerMoments moments, T x,
                                          double bias) {
  return Spoilt(moments.nans > 0,
                ivit::ILayerNorm::Steps(op.Integer(x) - moments.mean,
                                        moments.factor, bias));
}

template <typename T>
struct ILayerNormBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    IntegerMoments moments = MeanOf(op, row);
    const int64_t squares = row.template Sum<int64_t>([&](T x) {
      const int64_t c = op.Integer(x) - moments.mean;
      return c * c;
    });
    moments.factor = ivit::Reciprocal(ivit::ILayerNorm::Root(squares));
    row.Write(
        io.result,
        [&](T x, T gamma, T beta) {
          return StepsOf(op, moments, x, op.Bias(gamma, beta)) *
                 op.OutScale(gamma);
        },
        io.gamma, io.beta);
  }

  ivit::ILayerNorm op;
  Tensors<T> io;
};

// Each of the two gradients of a norm is a Body, which gives dx, and has a
// Column, which gives an element's terms of dgamma and dbeta.
template <typename T>
struct ILayerNormGradBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const T* dys = team.RowOf(io.dy);
    IntegerMoments moments = MeanOf(op, row);
    const auto centered = [&](T x) { return op.Integer(x) - moments.mean; };
    const Totals sums = row.template Sum<Totals>(
        [&](T x, T dy, T gamma) {
          const int64_t c = centered(x);
          return Totals{c * c,
                        dy * op.OutScale(gamma) * static_cast<double>(c)};
        },
        dys, io.gamma);
    moments.factor = ivit::Reciprocal(ivit::ILayerNorm::Root(sums.first));
    const double through_squares =
        ivit::ILayerNorm::FactorSlope(sums.first) * sums.second;
    const auto own = [&](T x, T dy, T gamma) {
      return op.Backward(centered(x), dy * op.OutScale(gamma), moments.factor,
                         through_squares);
    };
    const double mean =
        row.template Sum<double>(own, dys, io.gamma) / team.width;
    row.Write(
        io.result,
        [&](T x, T dy, T gamma) {
          return Spoilt(moments.nans > 0, own(x, dy, gamma) - mean);
        },
        dys, io.gamma);
    if (team.leads()) kept[team.row] = moments;
  }

  __device__ __forceinline__ auto Column(int64_t column) const {
    const double bias = op.Bias(io.gamma[column], io.beta[column]);
    return [this, bias](int64_t row, T x, T dy) {
      return Reals{dy * StepsOf(op, kept[row], x, bias) * op.step, 0};
    };
  }

  ivit::ILayerNorm op;
  Tensors<T> io;
  IntegerMoments* kept;
};

struct RealMoments {
  __device__ double Centered(double x) const { return x - origin - mean; }
  __device__ double Normal(double x) const { return Centered(x) * factor; }

  double origin;  // Measured from an element, a constant row is exactly zero.
  double mean;
  double factor;
};

template <typename T>
struct LayerNormGradBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const CachedRow<T> row(team, io.x);
    const T* dys = team.RowOf(io.dy);
    RealMoments moments{*team.RowOf(io.x), 0, 0};
    moments.mean = row.template Sum<double>([&](T x) {
      return x - moments.origin;
    }) / team.width;
    const double squares = row.template Sum<double>(
        [&](T x) { return moments.Centered(x) * moments.Centered(x); });
    moments.factor = squares == 0 ? 0 : sqrt(team.width / squares);
    const Reals sums = row.template Sum<Reals>(
        [&](double x, double dy, double gamma) {
          return Reals{dy * gamma, dy * gamma * moments.Normal(x)};
        },
        dys, io.gamma);
    row.Write(
        io.result,
        [&](double x, double dy, double gamma) {
          const double shared = sums.first + moments.Normal(x) * sums.second;
          return moments.factor * (dy * gamma - shared / team.width);
        },
        dys, io.gamma);
    if (team.leads()) kept[team.row] = moments;
  }

  __device__ __forceinline__ auto Column(int64_t) const {
    return [this](int64_t row, T x, T dy) {
      return Reals{dy * kept[row].Normal(x), dy};
    };
  }

  Tensors<T> io;
  RealMoments* kept;
};

// Columns are summed over slices of the rows and then over the slices, which,
// unlike atomic additions, gives the same result every time.
int64_t SlicesOf(Rows rows) {
  constexpr int64_t kLeastRows = 16;
  constexpr int64_t kMostSlices = 256;
  const int64_t slices = DivideUp(rows.count, kLeastRows);
  return slices < kMostSlices ? slices : kMostSlices;
}

template <typename Body>
struct SliceTask {
  __device__ void operator()(int64_t index) const {
    const int64_t column = index % rows.width;
    const auto terms = body.Column(column);
    Reals total{};
#pragma unroll 1
    for (int64_t row = index / rows.width; row < rows.count; row += slices) {
      const int64_t at = row * rows.width + column;
      total = total + terms(row, body.io.x[at], body.io.dy[at]);
    }
    sums[index] = total;
  }

  Body body;
  Rows rows;
  int64_t slices;
  Reals* sums;  // [slices, width]
};

template <typename T>
struct ColumnTask {
  __device__ void operator()(int64_t column) const {
    Reals total{};
    for (int64_t slice = 0; slice < sums_shape.count; ++slice)
      total = total + sums[slice * sums_shape.width + column];
    dgamma[column] = total.first;
    dbeta[column] = total.second;
  }

  const Reals* sums;
  Rows sums_shape;
  T* dgamma;
  T* dbeta;
};

// The workspace is each row's moments, and then the sums of the slices.
static_assert(sizeof(IntegerMoments) == sizeof(RealMoments));

template <typename T, typename Body>
Status NormGradient(const Body& body, const IvitArgs& args, Stream stream) {
  const Rows shape{SlicesOf(args.rows), args.rows.width};
  auto* sums = reinterpret_cast<Reals*>(body.kept + args.rows.count);
  GRAPHIR_CUDA_TRY(ForEachRow(body, args.rows, body.io.x, stream));
  GRAPHIR_CUDA_TRY(
      LaunchEach(shape.size(),
                 SliceTask<Body>{body, args.rows, shape.count, sums}, stream));
  return LaunchEach(shape.width,
                    ColumnTask<T>{sums, shape, static_cast<T*>(args.dgamma),
                                  static_cast<T*>(args.dbeta)},
                    stream);
}

// Calls `visit` with the tensors, unless `fault` gives a cause to refuse them.
template <typename Visit>
Status WithTensors(const IvitArgs& args, const std::string& fault,
                   Visit visit) {
  if (!fault.empty()) return Status(fault);
  GRAPHIR_CUDA_TRY(CheckSizes({args.rows.count, args.rows.width}));
  if (args.type == DataType::kF32) return visit(Tensors<float>(args));
  if (args.type == DataType::kF64) return visit(Tensors<double>(args));
  return Status("expected float32 or float64");
}

std::string ShiftFault(const IvitArgs& args) {
  return ivit::ShiftFault(args.rows.width, args.scale, args.bits);
}

std::string NormFault(const IvitArgs& args) {
  const std::string fault = ivit::WidthFault(args.rows.width);
  return fault.empty() ? ivit::ScaleFault(args.scale) : fault;
}

template <template <typename> typename Body, typename Op>
Status Shift(const IvitArgs& args, Stream stream) {
  return WithTensors(args, ShiftFault(args), [&]<typename T>(Tensors<T> io) {
    return ForEachRow(Body<T>{Op(args.scale, args.bits), io}, args.rows, io.x,
                      stream);
  });
}

bool IsExact(const IvitArgs& args) {
  return args.gradient == ivit::Gradient::kExact;
}

}  // namespace

Status ShiftMax(const IvitArgs& args, Stream stream) {
  return Shift<ShiftMaxBody, ivit::ShiftMax>(args, stream);
}

Status ShiftGelu(const IvitArgs& args, Stream stream) {
  return Shift<ShiftGeluBody, ivit::ShiftGelu>(args, stream);
}

Status ILayerNorm(const IvitArgs& args, Stream stream) {
  return WithTensors(args, NormFault(args), [&]<typename T>(Tensors<T> io) {
    const ivit::ILayerNorm op(args.scale, args.rows.width);
    return ForEachRow(ILayerNormBody<T>{op, io}, args.rows, io.x, stream);
  });
}

Status ShiftMaxGrad(const IvitArgs& args, Stream stream) {
  if (!IsExact(args))
    return Shift<ShiftMaxGradBody, ivit::ShiftMax>(args, stream);
  return WithTensors(args, ShiftFault(args), [&]<typename T>(Tensors<T> io) {
    return ForEachRow(SoftmaxGradBody<T>{io}, args.rows, io.x, stream);
  });
}

Status ShiftGeluGrad(const IvitArgs& args, Stream stream) {
  if (!IsExact(args))
    return Shift<ShiftGeluGradBody, ivit::ShiftGelu>(args, stream);
  return WithTensors(args, ShiftFault(args), [&]<typename T>(Tensors<T> io) {
    const int64_t size = args.rows.size();
    return Map(GeluGradMap<T>{io}, {1, size}, io.result, size, stream);
  });
}

size_t ILayerNormGradWorkspaceBytes(Rows rows) {
  if (!CheckSizes({rows.count, rows.width}).ok()) return 0;
  return rows.count * sizeof(RealMoments) +
         SlicesOf(rows) * rows.width * sizeof(Reals);
}

Status ILayerNormGrad(const IvitArgs& args, Stream stream) {
  if (!args.workspace && args.rows.count > 0)
    return Status("ILayerNormGrad needs a workspace");
  return WithTensors(args, NormFault(args), [&]<typename T>(Tensors<T> io) {
    if (IsExact(args)) {
      auto* kept = static_cast<RealMoments*>(args.workspace);
      return NormGradient<T>(LayerNormGradBody<T>{io, kept}, args, stream);
    }
    const ivit::ILayerNorm op(args.scale, args.rows.width);
    auto* kept = static_cast<IntegerMoments*>(args.workspace);
    return NormGradient<T>(ILayerNormGradBody<T>{op, io, kept}, args, stream);
  });
}

}  // namespace graphir::cuda
