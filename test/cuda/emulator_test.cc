// The emulator must catch the faults that it is there to catch.

#include <string>
#include <vector>

#include "catch2/catch_test_macros.hpp"
#include "catch2/generators/catch_generators.hpp"
#include "catch2/matchers/catch_matchers_string.hpp"
#include "kernels/cuda/device.h"
// After Catch2, whose code its macros would change.
#include "kernels/cuda/rows.cuh"
#include "test/cuda/emulator/emulator.h"

namespace graphir::cuda {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr int kSize = 4096;

// Gives `work` two arrays of kSize floats, and returns what went wrong.
template <typename Work>
std::string FaultOf(Work work, emulator::Sabotage sabotage = {}) {
  emulator::Reset(sabotage);
  Device device;
  REQUIRE(device.Open().ok());
  std::vector<float> numbers(kSize);
  for (int i = 0; i < kSize; ++i) numbers[i] = i % 61 / 64.0F;
  Memory x;
  Memory y;
  REQUIRE(device.Allocate(kSize * sizeof(float), x).ok());
  REQUIRE(device.Allocate(kSize * sizeof(float), y).ok());
  REQUIRE(device.Upload(x.get(), numbers.data(), kSize * sizeof(float)).ok());
  const Status queued = work(static_cast<float*>(x.get()),
                             static_cast<float*>(y.get()), device.stream());
  const std::string fault = (queued.ok() ? device.Wait() : queued).message();
  emulator::Reset();
  return fault;
}

std::string FaultOf(void (*kernel)(float*), Grid grid) {
  return FaultOf([&](float*, float* y, Stream stream) {
    return Launch(kernel, grid, stream, y);
  });
}

// The real kernel, told that its result is 16 bytes longer than it is.
std::string FaultOfOverrun() {
  return FaultOf([](float* x, float* y, Stream stream) {
    return Unary({UnaryOp::kNeg}, DataType::kF32, kSize, x, y + 4, stream);
  });
}

TEST_CASE("the emulator catches a real kernel that lacks either barrier") {
  const auto normalize = [](float* x, float* y, Stream stream) {
    return LayerNorm({.type = DataType::kF32,
                      .rows = {2, kSize / 2},
                      .x = x,
                      .gamma = x,
                      .y = y},
                     stream);
  };
  CHECK(FaultOf(normalize).empty());
  CHECK_THAT(FaultOf(normalize, {.skipped_barrier = GENERATE(0, 1)}),
             ContainsSubstring("depends on the order of its threads"));
}

#ifdef __SANITIZE_ADDRESS__
TEST_CASE("a real kernel writes out of bounds", "[.overrun]") {
  FAIL("it went unnoticed: " + FaultOfOverrun());
}
#else
TEST_CASE("the emulator catches a real kernel's write out of bounds") {
  CHECK_THAT(FaultOfOverrun(),
             ContainsSubstring("wrote outside an allocation"));
}
#endif

TEST_CASE("the emulator catches a real kernel's read out of bounds") {
  CHECK_THAT(FaultOf([](float* x, float* y, Stream stream) {
               return Unary({UnaryOp::kNeg}, DataType::kF32, kSize, x + 4, y,
                            stream);
             }),
             ContainsSubstring("read outside the device's memory"));
}

TEST_CASE("the emulator catches misuse of warps, barriers and memory") {
  const auto half_shuffles = [](float*) {
    if (threadIdx.x < 16) __shfl_xor_sync(0xffffffff, 0, 1);
  };
  CHECK_THAT(FaultOf(+half_shuffles, {1, 32}),
             ContainsSubstring("not every thread reached the shuffle at "
                               "emulator_test.cc"));
  CHECK_THAT(FaultOf(+half_shuffles, {1, 16}),
             ContainsSubstring("a part of a warp"));
  const auto one_warp_waits = [](float*) {
    if (threadIdx.x < 32) __syncthreads();
  };
  CHECK_THAT(FaultOf(+one_warp_waits, {1, 64}),
             ContainsSubstring("not every thread reached the barrier"));
  const auto blocks_race = [](float* y) { *y = blockIdx.x; };
  CHECK_THAT(FaultOf(+blocks_race, {2, 1}), ContainsSubstring("order"));
  const auto shares = [](float*) { graphir_shared_memory[threadIdx.x] = {}; };
  CHECK(FaultOf(+shares, {1, 2, 32}).empty());
  CHECK_THAT(FaultOf(+shares, {1, 3, 32}),
             ContainsSubstring("outside its shared memory"));
  const auto misreads = [](float* y) {
    __ldg(reinterpret_cast<const uint4*>(y + 1));
  };
  CHECK_THAT(FaultOf(+misreads, {1, 1}), ContainsSubstring("misaligned"));
}

TEST_CASE("the emulator refuses a launch beyond a GPU's limits") {
  const Grid grid = GENERATE(Grid{1, 1025}, Grid{1, 32, (48 << 10) + 1});
  CHECK_THAT(FaultOf(
                 +[](float*) {}, grid),
             ContainsSubstring("invalid configuration"));
}

TEST_CASE("an error that was returned is not left for the host to find") {
  emulator::Reset();
  Device device;
  REQUIRE(device.Open().ok());
  void* data = nullptr;
  REQUIRE(cudaMalloc(&data, SIZE_MAX) == cudaErrorMemoryAllocation);
  REQUIRE(cudaGetLastError() == cudaErrorMemoryAllocation);
  Memory memory;
  CHECK_FALSE(device.Allocate(SIZE_MAX, memory).ok());
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("a misaligned workspace is refused before the launch") {
  CHECK_THAT(FaultOf([](float* x, float* y, Stream stream) {
               IvitArgs args{DataType::kF32, {1, 4}, 0.5, x, y};
               args.workspace = y + 5;
               return ILayerNormGrad(args, stream);
             }),
             ContainsSubstring("aligned to 16 bytes"));
}

TEST_CASE("kernels refuse bad arguments") {
  const auto softmax = [](DataType type, Rows rows) {
    return FaultOf([&](float* x, float* y, Stream stream) {
      return Softmax(type, rows, x, y, stream);
    });
  };
  CHECK(softmax(DataType::kF32, {0, 4}).empty());
  CHECK_THAT(softmax(DataType::kF64, {1, 4}), ContainsSubstring("float32"));
  CHECK_THAT(softmax(DataType::kF32, {-1, 4}), ContainsSubstring("found -1"));
  CHECK_THAT(softmax(DataType::kF32, {4, 0}), ContainsSubstring("at least 1"));
  CHECK_THAT(softmax(DataType::kF32, {INT64_MAX, INT64_MAX}),
             ContainsSubstring("2^52"));
  CHECK_THAT(FaultOf([](float* x, float* y, Stream stream) {
               return Binary(
                   {BinaryOp::kAdd, DataType::kF32, {2}, {3}, x, x, y}, stream);
             }),
             ContainsSubstring("do not broadcast"));
  CHECK_THAT(FaultOf([](float* x, float* y, Stream stream) {
               return ShiftMax({DataType::kF32, {1, 4}, -1, x, y}, stream);
             }),
             ContainsSubstring("scale must be positive"));
}

TEST_CASE("kernels refuse sizes that do not fit each other") {
  const auto cause = [](const Status& status) { return status.message(); };
  AttentionArgs attention{};
  attention.batch = attention.queries = attention.keys = 1;
  attention.channels = attention.value_channels = 1;
  attention.heads = 3;
  attention.kv_heads = 2;
  CHECK(AttentionWorkspaceBytes(attention) == 0);
  CHECK_THAT(cause(Attention(attention, nullptr, nullptr)),
             ContainsSubstring("heads do not divide"));
  GroupNormArgs norm{};
  norm.batch = norm.channels = norm.plane = 1;
  CHECK_THAT(cause(GroupNorm(norm, nullptr)),
             ContainsSubstring("groups do not divide"));
  RotaryArgs rotary{};
  rotary.batch = rotary.heads = rotary.length = rotary.table_rows = 1;
  rotary.channels = rotary.pairs = 2;
  CHECK_THAT(cause(Rotary(rotary, nullptr)), ContainsSubstring("more pairs"));
  CHECK_THAT(cause(Rearrange({DataType::kF32, {2, 2}, {1}, nullptr, nullptr},
                             nullptr)),
             ContainsSubstring("a stride for each axis"));
  CHECK_THAT(cause(Conv({}, nullptr, nullptr)),
             ContainsSubstring("at least 1"));
  CHECK_THAT(cause(Lstm({}, nullptr, nullptr)),
             ContainsSubstring("at least 1"));
}

TEST_CASE("attention's workspace stays within a block, however long the text") {
  AttentionArgs args{};
  args.type = GENERATE(DataType::kF32, DataType::kF16);
  args.batch = 8;
  args.heads = 32;
  args.kv_heads = 8;
  args.channels = args.value_channels = 128;
  args.queries = args.keys = GENERATE(512, 32768);
  const auto bytes = static_cast<int64_t>(AttentionWorkspaceBytes(args));
  CHECK(bytes <= args.block_bytes);
  CHECK(bytes > args.block_bytes / 2);
}

}  // namespace
}  // namespace graphir::cuda
