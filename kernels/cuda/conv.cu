// Convolution, an image at a time. The image is unfolded into a matrix with a
// row for each channel and tap, and a column for each place of the window, and
// the filters multiply that.

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/cuda/matmul.h"
#include "kernels/cuda/workspace.h"

namespace graphir::cuda {
namespace {

// The products of the spatial axes' sizes.
struct Areas {
  int64_t image = 1;
  int64_t places = 1;
  int64_t taps = 1;
};

template <typename T>
struct UnfoldTask {
  __device__ void operator()(int64_t cell) const {
    int64_t place = cell % areas.places;
    int64_t tap = cell / areas.places;  // What is left of it is the channel.
    int64_t element = 0;
    int64_t stride = 1;
    bool is_padding = false;
#pragma unroll 1
    for (int i = kConvAxes - 1; i >= 0; --i) {
      const ConvAxis& axis = args.axes[i];
      const int64_t position = place % axis.places * axis.stride +
                               tap % axis.taps * axis.dilation -
                               axis.pad_before;
      is_padding |= position < 0 || position >= axis.image;
      if (!is_padding) element += position * stride;
      stride *= axis.image;
      place /= axis.places;
      tap /= axis.taps;
    }
    matrix[cell] =
        is_padding ? static_cast<T>(0.0F) : image[tap * stride + element];
  }

  ConvArgs args;
  Areas areas;
  const T* image;
  T* matrix;
};

template <typename T>
struct FinishTask {
  __device__ void operator()(int64_t i) const {
    const float sum =
        sums[i] + (bias ? static_cast<float>(bias[i / places]) : 0);
    y[i] = static_cast<T>(relu ? Max(sum, 0) : sum);
  }

  const float* sums;
  const T* bias;
  T* y;
  int64_t places;
  bool relu;
};

Status Measure(const ConvArgs& args, Areas& areas) {
  for (const ConvAxis& axis : args.axes) {
    GRAPHIR_CUDA_TRY(CheckSizes(
        {args.batch, args.groups, args.channels, areas.image, axis.image}, 1));
    GRAPHIR_CUDA_TRY(CheckSizes(
        {args.batch, args.groups, args.filters, areas.places, axis.places}, 1));
    GRAPHIR_CUDA_TRY(CheckSizes({args.groups, args.channels, areas.taps,
                                 axis.taps, areas.places, axis.places},
                                1));
    areas = {areas.image * axis.image, areas.places * axis.places,
             areas.taps * axis.taps};
  }
  return {};
}

// For one image.
struct ConvBuffers {
  ConvBuffers(const ConvArgs& args, const Areas& areas, Workspace& workspace)
      : num_cells(args.groups * args.channels * areas.taps * areas.places),
        num_sums(args.groups * args.filters * areas.places),
        matrix(workspace.Take<char>(num_cells * SizeOf(args.type))),
        sums(workspace.Take(num_sums)) {}

  int64_t num_cells;
  int64_t num_sums;
  void* matrix;
  float* sums;
};

}  // namespace

size_t ConvWorkspaceBytes(const ConvArgs& args) {
  Areas areas;
  if (!Measure(args, areas).ok()) return 0;
  Workspace workspace(nullptr);
  const ConvBuffers buffers(args, areas, workspace);
  return workspace.bytes();
}

Status Conv(const ConvArgs& args, Blas blas, Stream stream) {
  Areas areas;
  GRAPHIR_CUDA_TRY(Measure(args, areas));
  GRAPHIR_CUDA_TRY(CheckWorkspace(args.workspace));
  GRAPHIR_CUDA_TRY(Prepare(blas, stream));
  Workspace workspace(args.workspace);
  const ConvBuffers buffers(args, areas, workspace);
  const int64_t rows = args.channels * areas.taps;
  const MatMulArgs product{.type = args.type,
                           .result_type = DataType::kF32,
                           .batch = args.groups,
                           .m = args.filters,
                           .n = areas.places,
                           .k = rows,
                           .a = {args.w, false, args.filters * rows},
                           .b = {buffers.matrix, false, rows * areas.places},
                           .c = buffers.sums};
  return WithFloat(args.type, [&]<typename T>(T) {
    for (int64_t i = 0; i < args.batch; ++i) {
      const UnfoldTask<T> unfold{
          args, areas,
          static_cast<const T*>(args.x) +
              i * args.groups * args.channels * areas.image,
          static_cast<T*>(buffers.matrix)};
      const FinishTask<T> finish{buffers.sums, static_cast<const T*>(args.bias),
                                 static_cast<T*>(args.y) + i * buffers.num_sums,
                                 areas.places, args.relu};
      GRAPHIR_CUDA_TRY(LaunchEach(buffers.num_cells, unfold, stream));
      GRAPHIR_CUDA_TRY(MatMulInto(product, areas.places, blas));
      GRAPHIR_CUDA_TRY(LaunchEach(buffers.num_sums, finish, stream));
    }
    return Status();
  });
}

}  // namespace graphir::cuda
