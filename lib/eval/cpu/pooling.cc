// Pooling. The elements under each place of the window are listed once, and
// then reduced in every plane, which is one channel of one image.

#include <algorithm>
#include <cmath>
#include <utility>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/window.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// What the window covers at one place.
struct Patch {
  Ints offsets;            // Within a plane, in row-major order.
  double padded_size = 1;  // Counts padding, but not what overhangs it.
};

Patch PatchAt(const Window& window, const Ints& place) {
  Patch patch{.offsets = {0}};
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t start = axis.Position(place[i], 0);
    const Steps inside =
        StepsWithin(start, axis.dilation, axis.taps, axis.image);
    for (const int64_t outer : std::exchange(patch.offsets, {})) {
      for (int64_t k = 0; k < inside.count; ++k)
        patch.offsets.push_back(outer * axis.image +
                                axis.Position(place[i], inside.first + k));
    }
    patch.padded_size *=
        StepsWithin(start + axis.pad_before, axis.dilation, axis.taps,
                    axis.pad_before + axis.image + axis.pad_after)
            .count;
  }
  return patch;
}

class Pooling {
 public:
  static Pooling Local(const Args& args) {
    return {args[0],
            SlidingWindow(args, args[0], args.Get<Ints>("kernel_shape"),
                          args.Flag("ceil_mode"))};
  }
  static Pooling Global(const Args& args) {
    Window window;
    for (const int64_t size : SpatialDims(args[0]))
      window.push_back({.image = size, .taps = size});
    return {args[0], std::move(window)};
  }

  const Window& window() const { return window_; }
  Ints ResultDims() const {
    return DimsOf(window_, &WindowAxis::places, {x_.dims()[0], x_.dims()[1]});
  }

  // Visits each element of the result, with where its plane starts in the
  // input.
  void ForEachPatch(
      absl::FunctionRef<void(int64_t index, int64_t plane, const Patch&)> visit)
      const {
    const Ints dims = ResultDims();
    if (Product(dims) == 0) return;
    if (x_.num_elements() == 0) Unsupported("pooling an empty image");
    const int64_t planes = Product(dims, 0, 2);
    const int64_t places = Product(dims, 2);
    const int64_t area = Product(x_.dims(), 2);
    double reads = Product(dims);
    for (const WindowAxis& axis : window_)
      reads *= std::min(axis.taps, axis.image);
    Spend(reads);
    int64_t first = 0;
    ForEachIndex(DimsOf(window_, &WindowAxis::places), [&](const Ints& place) {
      const Patch patch = PatchAt(window_, place);
      if (patch.offsets.empty())
        Unsupported("a window that covers only padding");
      for (int64_t i = 0; i < planes; ++i)
        visit(first + i * places, i * area, patch);
      ++first;
    });
  }

 private:
  Pooling(Tensor x, Window window)
      : x_(std::move(x)), window_(std::move(window)) {}

  Tensor x_;
  Window window_;
};

// Each result is `finish(sum, patch)` of the sum of `term(element)`.
template <typename Term, typename Finish>
void SumPool(Args& args, const Pooling& pooling, Term term, Finish finish) {
  WithFloat(args[0], [&]<typename T>(T) {
    const Input<T> x(args[0]);
    const Output<T> y(pooling.ResultDims());
    pooling.ForEachPatch([&](int64_t index, int64_t plane, const Patch& patch) {
      double sum = 0;
      for (const int64_t offset : patch.offsets) sum += term(x[plane + offset]);
      y[index] = finish(sum, patch);
    });
    args.Return(y.Finish(args[0].element_type()));
  });
}

void AveragePool(Args& args, const Pooling& pooling) {
  const bool count_padding = args.Flag("count_include_pad");
  for (const WindowAxis& axis : pooling.window()) {
    // ONNX's conformance cases count the overhang here; ONNX Runtime does not.
    if (count_padding && axis.dilation > 1 && axis.overhangs())
      Unsupported("count_include_pad with dilations and ceil_mode");
  }
  SumPool(
      args, pooling, [](double x) { return x; },
      [&](double sum, const Patch& patch) {
        return sum / (count_padding ? patch.padded_size : patch.offsets.size());
      });
}

void LpPool(Args& args, const Pooling& pooling) {
  const double p = args.Int("p", 2);
  Require(p > 0, "p must be positive, but is ", p);
  SumPool(
      args, pooling, [&](double x) { return std::pow(std::abs(x), p); },
      [&](double sum, const Patch&) { return std::pow(sum, 1 / p); });
}

int64_t ToColumnMajor(int64_t offset, const Ints& dims) {
  int64_t result = 0;
  for (size_t i = dims.size(); i-- > 0; offset /= dims[i])
    result = result * dims[i] + offset % dims[i];
  return result;
}

void MaxPool(Args& args, const Pooling& pooling) {
  const bool column_major = args.Flag("storage_order");
  const bool wants_indices = args.Wants(1);
  const Ints image = SpatialDims(args[0]);
  WithNumber(args[0], [&]<typename T>(T) {
    const Input<T> x(args[0]);
    const Output<T> y(pooling.ResultDims());
    const Output<int64_t> indices(wants_indices ? pooling.ResultDims()
                                                : Ints{0});
    pooling.ForEachPatch([&](int64_t index, int64_t plane, const Patch& patch) {
      int64_t best = patch.offsets.front();
      for (const int64_t offset : patch.offsets) {
        const T value = x[plane + offset];
        if (value > x[plane + best] || std::isnan(value)) best = offset;
      }
      y[index] = x[plane + best];
      if (wants_indices)
        indices[index] =
            plane + (column_major ? ToColumnMajor(best, image) : best);
    });
    args.Return(y.Finish(args[0].element_type()));
    if (wants_indices) args.Return(indices.Finish(), 1);
  });
}

// The indices count through the whole result, as MaxPool's do through its
// input.
void MaxUnpool(Args& args) {
  const Tensor& x = args[0];
  const Window window =
      TransposedWindow(args, x, args.Get<Ints>("kernel_shape"));
  const Ints dims = args.Optional(2) ? IntsOf(args[2])
                                     : DimsOf(window, &WindowAxis::image,
                                              {x.dims()[0], x.dims()[1]});
  Require(dims.size() == x.rank(), "its output_shape does not fit ", x.type());
  Require(args[1].dims() == x.dims(), "indices of ", args[1].type(),
          " do not fit ", x.type());
  const Ints indices = IntsOf(args[1]);
  WithFloat(x, [&]<typename T>(T) {
    const Input<T> values(x);
    const Output<T> y(dims);
    std::fill_n(y.data(), y.size(), 0);
    for (int64_t i = 0; i < values.size(); ++i) {
      Require(indices[i] >= 0 && indices[i] < y.size(), "index ", indices[i],
              " is out of range for size ", y.size());
      y[indices[i]] = values[i];
    }
    args.Return(y.Finish(x.element_type()));
  });
}

void RegisterLocalAndGlobal(KernelTable& table, std::string_view name,
                            void (*pool)(Args&, const Pooling&)) {
  Register(table, name,
           [pool](Args& args) { pool(args, Pooling::Local(args)); });
  Register(table, absl::StrCat("Global", name),
           [pool](Args& args) { pool(args, Pooling::Global(args)); });
}

}  // namespace

void AddPoolingKernels(KernelTable& table) {
  RegisterLocalAndGlobal(table, "AveragePool", AveragePool);
  RegisterLocalAndGlobal(table, "LpPool", LpPool);
  RegisterLocalAndGlobal(table, "MaxPool", MaxPool);
  Register(table, "MaxUnpool", MaxUnpool);
}

}  // namespace graphir::cpu
