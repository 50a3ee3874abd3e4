// Holds each kernel to the CPU reference, in each type, on shapes and addresses
// that take each of its paths.

#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/cuda/check/checks.h"
#include "kernels/cuda/check/tables.h"

namespace graphir::cuda::check {
namespace {

struct Suite {
  const char* name;
  void (*check)(const Case&);
  std::vector<Rows> shapes;
  std::vector<DataType> types = {std::begin(kFloats), std::end(kFloats)};
};

std::vector<Suite> Suites(bool small) {
  using enum DataType;
  std::vector<Rows> flat = {{1, 1}, {3, 5}, {4, 64}, {5, 197}};
  // A team of one lane, of some lanes, of a warp, of several warps; and rows
  // that overflow the registers. Each is there ragged and in whole packs.
  std::vector<Rows> rows = {{5, 1},    {70, 7},    {67, 64},
                            {5, 197},  {5, 768},   {4, 1283},
                            {4, 1280}, {1, 16501}, {1, 16512}};
  std::vector<Rows> integer_rows = {{5, 1}, {70, 7}, {5, 197}, {4, 768}};
  std::vector<Rows> products = {{1, 1}, {3, 37}, {8, 64}};
  std::vector<Rows> states = {{1, 1}, {4, 13}, {2, 16}};
  // These share the row kernel, whose paths the shapes above have all taken.
  std::vector<Rows> fewer_rows = {{5, 1}, {9, 7}, {5, 64}, {4, 1283}};
  std::vector<Rows> planes = {{1, 1}, {3, 37}, {2, 400}};
  std::vector<Rows> scores = {{1, 1}, {3, 7}, {2, 37}};
  std::vector<Rows> tokens = {{1, 1}, {3, 5}, {4, 16}};
  std::vector<Rows> images = {{1, 1}, {4, 5}};
  if (!small) {
    fewer_rows.insert(fewer_rows.end(), {{4096, 512}, {7, 50257}});
    planes.insert(planes.end(), {{32, 4096}, {5, 50257}});
    scores.insert(scores.end(), {{128, 512}, {197, 197}, {1, 20001}});
    tokens.insert(tokens.end(), {{1024, 64}, {197, 33}});
    images.push_back({56, 57});
    for (std::vector<Rows>* shapes : {&flat, &rows, &integer_rows})
      shapes->insert(shapes->end(), {{4096, 512}, {1001, 197}, {7, 50257}});
    products.insert(products.end(), {{120, 1024}, {8, 8192}});
    states.insert(states.end(), {{32, 128}, {5, 301}});
  }
  std::vector<Rows> longer = flat;
  longer.push_back({25, 520});  // More blocks than the emulator's grid has.
  const std::vector<DataType> all_types = {kF32, kF16, kBF16, kF64};
  return {{"Gelu", CheckGelu, longer},
          {"LayerNorm", CheckLayerNorm, rows},
          {"RmsNorm", CheckRmsNorm, rows},
          {"Skip norms", CheckSkipNorms, fewer_rows},
          {"GroupNorm", CheckGroupNorm, planes},
          {"Softmax", CheckSoftmax, rows},
          {"Attention", CheckAttention, scores},
          {"Rotary", CheckRotary, tokens},
          {"Lstm", CheckLstm, states},
          {"Gru", CheckGru, states},
          {"Concat", CheckConcat, flat, all_types},
          {"Rearrange", CheckRearrange, flat, all_types},
          {"Gather", CheckGather, flat, all_types},
          {"Where", CheckWhere, flat, all_types},
          {"ShiftMax, Grad", CheckShiftMax, integer_rows, {kF32, kF64}},
          {"ShiftGelu, Grad", CheckShiftGelu, integer_rows, {kF32, kF64}},
          {"ILayerNorm, Grad", CheckILayerNorm, integer_rows, {kF32, kF64}},
          {"Unary", CheckUnary, flat},
          {"Binary", CheckBinary, flat},
          {"Cast", CheckCast, longer},
          {"Reduce", CheckReduce, rows},
          {"MatMul", CheckMatMul, products},
          {"Conv", CheckConv, images},
          {"Long tensors",
           CheckFarEnd,
           {{small ? 5 : (int64_t{1} << 21) + 1, 1024}},
           {kF16}}};
}

// Returns how many of its cases failed.
int RunSuite(const Device& device, const Suite& suite) {
  int cases = 0;
  int failures = 0;
  int skipped = 0;
  for (const DataType type : suite.types) {
    for (const Rows rows : suite.shapes) {
      for (const int offset : {0, 1}) {
        ++cases;
        try {
          suite.check({device, type, rows, offset});
        } catch (const Skipped&) {
          ++skipped;
        } catch (const std::runtime_error& error) {
          ++failures;
          std::fprintf(stderr, "FAILED %s, %s, %sx%s, %s: %s\n", suite.name,
                       NameOf(type), std::to_string(rows.count).c_str(),
                       std::to_string(rows.width).c_str(),
                       offset == 0 ? "aligned" : "unaligned", error.what());
        }
      }
    }
  }
  PrintTestRow(suite.name, cases, failures, skipped);
  return failures;
}

}  // namespace

bool CheckKernels(const Device& device, bool small) {
  PrintTestHeader(device.name());
  int failures = 0;
  for (const Suite& suite : Suites(small)) failures += RunSuite(device, suite);
  return failures == 0;
}

}  // namespace graphir::cuda::check
