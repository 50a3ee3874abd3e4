// The CUDA kernels, as the host calls them.
//
//   GRAPHIR_CUDA_TRY(Gelu({.type = DataType::kF16, .rows = {4096, 512},
//                          .x = x, .y = y}, stream));
//
// Each call checks its arguments, queues work on the caller's stream, and
// returns without waiting or allocating. Pointers are to device memory and need
// only the alignment of one element. Tensors are dense and row-major, and an
// output overlaps nothing. Types are float32, float16 and bfloat16, computed in
// float32 and rounded once, unless a declaration says otherwise.
//
// Expect them to be slower on data that is not aligned to 16 bytes; on a few
// very long rows, as one block of threads takes each row; for 16-bit norms from
// a width of 8192; for a Transpose of the last axis and for interleaved rotary
// pairs, which read single elements; for group norms, which read their input in
// two kernels; and for I-ViT's, which are bound by a float64 division for each
// element.

#ifndef GRAPHIR_KERNELS_CUDA_KERNELS_H_
#define GRAPHIR_KERNELS_CUDA_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "kernels/cuda/status.h"
#include "lib/ivit/arithmetic.h"

struct CUstream_st;
struct cublasContext;

namespace graphir::cuda {

// cudaStream_t and cublasHandle_t, without their headers.
using Stream = CUstream_st*;
using Blas = cublasContext*;

enum class DataType : uint8_t { kF32, kF16, kBF16, kF64 };

constexpr int64_t SizeOf(DataType type) {
  return type == DataType::kF64 ? 8 : type == DataType::kF32 ? 4 : 2;
}

// A tensor seen as a matrix.
struct Rows {
  int64_t size() const { return count * width; }

  int64_t count = 0;
  int64_t width = 0;
};

using Dims = std::vector<int64_t>;

inline constexpr size_t kMaxRank = 8;

// Elementwise operators.

enum class UnaryOp : uint8_t {
  kAbs,
  kClip,  // Between alpha and beta. Where they cross, beta wins.
  kErf,
  kExp,
  kHardSigmoid,  // alpha · x + beta, between 0 and 1.
  kHardSwish,
  kLeakyRelu,  // Its slope is alpha.
  kLog,
  kNeg,
  kReciprocal,
  kRelu,
  kSigmoid,
  kSqrt,
  kTanh,
};

struct UnaryFunction {
  UnaryOp op;
  float alpha = 0;
  float beta = 0;
};
Status Unary(UnaryFunction function, DataType type, int64_t size, const void* x,
             void* y, Stream stream);

Status Cast(DataType from, DataType to, int64_t size, const void* x, void* y,
            Stream stream);

// In kMax and kMin a NaN wins.
enum class BinaryOp : uint8_t {
  kAdd,
  kDiv,
  kMax,
  kMin,
  kMul,
  kPow,
  kPRelu,
  kSub
};

// The operands broadcast as in NumPy.
struct BinaryArgs {
  BinaryOp op;
  DataType type;
  Dims a_dims;
  Dims b_dims;
  const void* a;
  const void* b;
  void* y;
};
Status Binary(const BinaryArgs& args, Stream stream);

enum class GeluForm : uint8_t { kErf, kTanh, kSigmoid };

// y = gelu(x + bias)
struct GeluArgs {
  DataType type;
  GeluForm form = GeluForm::kErf;
  float alpha = 1.702F;  // The sigmoid form is x · sigmoid(alpha · x).
  Rows rows;
  const void* x;
  const void* bias = nullptr;  // [width]
  void* y;
};
Status Gelu(const GeluArgs& args, Stream stream);

// Turns pairs of each head's channels by the angles of its token's position.
// A pair is two neighbours, or else channels i and i + `pairs`. The channels
// from 2 · `pairs` on are copied. All sizes are positive.
struct RotaryArgs {
  DataType type;
  bool interleaved = false;
  // Whether x is [batch, heads, length, channels], and not [batch, length,
  // heads, channels].
  bool by_head = true;
  int64_t batch;
  int64_t heads;
  int64_t length;
  int64_t channels;
  int64_t pairs;
  int64_t table_rows;
  const void* x;
  const void* cos;           // [table_rows, pairs]
  const void* sin;           // [table_rows, pairs]
  const int64_t* positions;  // [batch, length]; cut to the tables' rows.
  void* y;
};
Status Rotary(const RotaryArgs& args, Stream stream);

// Operators along each row. A row is not empty.

// y = (x - mean) / √(variance + epsilon) · gamma + beta
struct NormArgs {
  DataType type;
  Rows rows;
  float epsilon = 1e-5F;
  const void* x;
  const void* gamma;           // [width]
  const void* beta = nullptr;  // [width]
  void* y;
  float* means = nullptr;               // [count]
  float* inverse_deviations = nullptr;  // [count]
};
Status LayerNorm(const NormArgs& args, Stream stream);
// The same with the mean taken to be 0.
Status RmsNorm(const NormArgs& args, Stream stream);

// The norm of x + skip + bias, where the sum is not rounded.
struct Residual {
  const void* skip;            // Like x.
  const void* bias = nullptr;  // [width]
  void* sum = nullptr;         // Like y.
};
Status SkipLayerNorm(const NormArgs& args, const Residual& residual,
                     Stream stream);
Status SkipRmsNorm(const NormArgs& args, const Residual& residual,
                   Stream stream);

// Normalises each group of channels, and then scales and shifts each channel.
// With a group for each channel it is InstanceNorm. All sizes are positive.
struct GroupNormArgs {
  DataType type;
  int64_t batch;
  int64_t channels;
  int64_t groups;
  int64_t plane;
  float epsilon = 1e-5F;
  const void* x;      // [batch, channels, plane]
  const void* gamma;  // [channels]
  const void* beta;   // [channels]
  void* y;
  void* workspace = nullptr;  // Aligned to 16 bytes.
};
size_t GroupNormWorkspaceBytes(const GroupNormArgs& args);
Status GroupNorm(const GroupNormArgs& args, Stream stream);

Status Softmax(DataType type, Rows rows, const void* x, void* y, Stream stream);

enum class ReduceOp : uint8_t { kMax, kMean, kSum };

// y is [count]. In kMax a NaN wins.
Status Reduce(ReduceOp op, DataType type, Rows rows, const void* x, void* y,
              Stream stream);

// Operators that copy elements, in any of the four types.

// Joins matrices of `count` rows side by side.
struct ConcatPart {
  const void* data;
  int64_t width;
};
Status Concat(DataType type, int64_t count,
              const std::vector<ConcatPart>& parts, void* y, Stream stream);

// y has the shape `dims`, and takes element `index · strides` of x. A stride
// may be 0 or negative, so this transposes, slices and repeats.
struct RearrangeArgs {
  DataType type;
  Dims dims;
  Dims strides;
  const void* x;
  void* y;
};
Status Rearrange(const RearrangeArgs& args, Stream stream);

// Takes rows of each of a batch of tables. A negative index counts from the
// end, and one that is out of range takes the nearest row.
struct GatherArgs {
  DataType type;
  int64_t batch;
  Rows table;
  int64_t count;
  const void* x;           // [batch, table.count, table.width]
  const int64_t* indices;  // [count]
  void* y;                 // [batch, count, table.width]
};
Status Gather(const GatherArgs& args, Stream stream);

// y = condition ? a : b. The operands broadcast as in NumPy.
struct WhereArgs {
  DataType type;
  Dims condition_dims;
  Dims a_dims;
  Dims b_dims;
  const uint8_t* condition;
  const void* a;
  const void* b;
  void* y;
};
Status Where(const WhereArgs& args, Stream stream);

// Products. They set the stream, math mode and pointer mode of `blas`.

struct Matrices {
  const void* data;
  bool transposed = false;
  // From one matrix of a batch to the next, in elements. With 0, all share one.
  int64_t stride = 0;
};

// c = alpha · a · b + beta · c, for each matrix of a batch. Once transposed, a
// is [m, k] and b is [k, n], with k positive. c is not read if beta is 0.
struct MatMulArgs {
  DataType type;
  DataType result_type;  // `type` or float32.
  int64_t batch = 1;
  int64_t m;
  int64_t n;
  int64_t k;
  float alpha = 1;
  float beta = 0;
  Matrices a;
  Matrices b;
  void* c;
};
Status MatMul(const MatMulArgs& args, Blas blas, Stream stream);

// One spatial axis of a convolution. The default is one that it lacks.
struct ConvAxis {
  int64_t image = 1;
  int64_t places = 1;  // Of the result.
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
};

inline constexpr int kConvAxes = 3;

// ONNX's Conv, and optionally a Relu. All sizes are positive.
struct ConvArgs {
  DataType type;
  bool relu = false;
  int64_t batch;
  int64_t groups = 1;
  int64_t channels;  // Of each group.
  int64_t filters;   // Of each group.
  ConvAxis axes[kConvAxes] = {};
  const void* x;               // [batch, groups · channels, image...]
  const void* w;               // [groups · filters, channels, taps...]
  const void* bias = nullptr;  // [groups · filters]
  void* y;                     // [batch, groups · filters, places...]
  void* workspace = nullptr;   // Aligned to 16 bytes.
};
size_t ConvWorkspaceBytes(const ConvArgs& args);
Status Conv(const ConvArgs& args, Blas blas, Stream stream);

// Something for each score, or null. A stride of 0 repeats it along that axis.
template <typename T>
struct PerScore {
  const T* data = nullptr;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t query_stride = 0;
  int64_t key_stride = 0;
};

// What is added to attention's scores. To hide a key is to add minus infinity.
struct AttentionMask {
  PerScore<float> bias = {};
  // Where it is 0, `if_unseen` is added.
  PerScore<uint8_t> seen = {};
  float if_unseen = -std::numeric_limits<float>::infinity();
  // The keys from here on are hidden, and `bias` and `seen` need not have them.
  int64_t keys = std::numeric_limits<int64_t>::max();
  // [batch]: the keys from there on are hidden too.
  const int64_t* lengths = nullptr;
  // Hides the keys after each query's own. The first query's is number `past`,
  // or with `lengths`, the last query's is the last key that those leave.
  bool causal = false;
  int64_t past = 0;
  // The weight of each key where all are hidden: 0 or NaN.
  float if_all_hidden = 0;
};

// y = softmax(scale · q · kᵀ + mask) · v. Neighbouring heads share keys and
// values if those have fewer. All sizes are positive.
struct AttentionArgs {
  DataType type;
  int64_t batch;
  int64_t heads;
  int64_t kv_heads;
  int64_t queries;
  int64_t keys;
  int64_t channels;
  int64_t value_channels;
  float scale;
  // Unless it is 0, a score s becomes softcap · tanh(s / softcap).
  float softcap = 0;
  AttentionMask mask = {};
  const void* q;  // [batch, heads, queries, channels]
  const void* k;  // [batch, kv_heads, keys, channels]
  const void* v;  // [batch, kv_heads, keys, value_channels]
  void* y;        // [batch, heads, queries, value_channels]
  // Queries go in blocks that need no more workspace than this, unless a single
  // one does: it takes its scores, and its head's values as float32.
  int64_t block_bytes = int64_t{64} << 20;
  void* workspace = nullptr;  // Aligned to 16 bytes.
};
size_t AttentionWorkspaceBytes(const AttentionArgs& args);
Status Attention(const AttentionArgs& args, Blas blas, Stream stream);

enum class Direction : uint8_t { kForward, kReverse, kBoth };

// ONNX's GRU and LSTM with their default activations and layout. D is the
// number of directions, and G that of the gates: update, reset and candidate,
// or input, output, forget and candidate. The state stays in float32 from step
// to step. All sizes are positive.
struct RecurrentArgs {
  int64_t directions() const { return direction == Direction::kBoth ? 2 : 1; }

  DataType type;
  Direction direction = Direction::kForward;
  float clip = std::numeric_limits<float>::infinity();
  int64_t steps;
  int64_t batch;
  int64_t features;
  int64_t hidden;
  const void* x;                     // [steps, batch, features]
  const void* w;                     // [D, G · hidden, features]
  const void* r;                     // [D, G · hidden, hidden]
  const void* bias = nullptr;        // [D, 2 · G · hidden]
  const int32_t* lengths = nullptr;  // [batch]; cut to 0 to `steps`.
  const void* initial = nullptr;     // [D, batch, hidden]
  void* y;                           // [steps, D, batch, hidden]
  void* last;                        // [D, batch, hidden]
  void* workspace = nullptr;         // Aligned to 16 bytes.

  // For the GRU.
  bool linear_before_reset = false;

  // For the LSTM.
  bool input_forget = false;
  const void* peepholes = nullptr;       // [D, 3 · hidden]
  const void* initial_memory = nullptr;  // [D, batch, hidden]
  void* last_memory = nullptr;           // [D, batch, hidden]; required.
};
size_t GruWorkspaceBytes(const RecurrentArgs& args);
Status Gru(const RecurrentArgs& args, Blas blas, Stream stream);
size_t LstmWorkspaceBytes(const RecurrentArgs& args);
Status Lstm(const RecurrentArgs& args, Blas blas, Stream stream);

// I-ViT's operators, in float32 and float64. The forward ones give the very
// bits that lib/ivit/reference.h does. The gradients add in another order.

// The forward operators write `result` = y, and the gradients `result` = dx.
struct IvitArgs {
  DataType type;
  Rows rows;
  double scale;
  const void* x;
  void* result;

  // For ShiftMax, ShiftGELU and their gradients.
  int bits = ivit::kDefaultBits;

  // For ILayerNorm and its gradient; both [width]. They are on the device, so
  // it is for the caller to hold them to ivit::NormFault.
  const void* gamma = nullptr;
  const void* beta = nullptr;

  // For the gradients.
  ivit::Gradient gradient = ivit::Gradient::kStraightThrough;
  const void* dy = nullptr;

  // For ILayerNormGrad.
  void* dgamma = nullptr;
  void* dbeta = nullptr;
  void* workspace = nullptr;  // Aligned to 16 bytes.
};
Status ShiftMax(const IvitArgs& args, Stream stream);
Status ShiftGelu(const IvitArgs& args, Stream stream);
Status ILayerNorm(const IvitArgs& args, Stream stream);
Status ShiftMaxGrad(const IvitArgs& args, Stream stream);
Status ShiftGeluGrad(const IvitArgs& args, Stream stream);
size_t ILayerNormGradWorkspaceBytes(Rows rows);
Status ILayerNormGrad(const IvitArgs& args, Stream stream);

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_KERNELS_H_
