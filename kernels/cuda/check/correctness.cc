// Holds each kernel to the CPU reference, in each type, on shapes and addresses
// that take each of its paths.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <span>
#include <stdexcept>

#include "kernels/cuda/check/harness.h"
#include "kernels/cuda/check/reference.h"
#include "lib/ivit/reference.h"

namespace graphir::cuda::check {
namespace {

// One combination of type, shape and alignment.
struct Case {
  // Inputs and outputs are off by different amounts, if they are off at all.
  Tensor Input(const Numbers& numbers) const {
    return Tensor::Input(device, type, numbers, offset);
  }
  Tensor Output(int64_t size) const {
    return Tensor::Output(device, type, size, 3 * offset);
  }
  Stream stream() const { return device.stream(); }

  const Device& device;
  DataType type;
  Rows rows;
  int offset;
};

// A matrix whose last row, if it has several, is hard: it has a NaN. The row
// before that is constant, and the one before that lies far from zero.
Numbers HardRows(Rows rows) {
  Numbers x = Random(rows.size());
  if (rows.count < 4) return x;
  const auto row = [&](int64_t from_end) {
    return std::span(x).subspan((rows.count - from_end) * rows.width,
                                rows.width);
  };
  row(1)[rows.width / 2] = NAN;
  std::ranges::fill(row(2), 0.7);
  for (double& number : row(3)) number += 100;
  return x;
}

Numbers WithSpecials(Numbers x) {
  const Numbers specials = {0, NAN, INFINITY, -INFINITY, 1e-6, 60000, -100};
  if (x.size() > specials.size()) std::ranges::copy(specials, x.begin());
  return x;
}

void CheckUnary(const Case& c) {
  const Tensor x = c.Input(WithSpecials(Random(c.rows.size())));
  for (int i = 0; i <= static_cast<int>(UnaryOp::kTanh); ++i) {
    const auto op = static_cast<UnaryOp>(i);
    const Tensor y = c.Output(c.rows.size());
    OrThrow(Unary(op, c.type, c.rows.size(), x.data(), y.data(), c.stream()));
    Numbers expected = x.numbers();
    for (double& number : expected) number = reference::Unary(op, number);
    y.ExpectNear(expected, 1e-30);
  }
}

void CheckCast(const Case& c) {
  const Tensor x = c.Input(WithSpecials(Random(c.rows.size())));
  for (const DataType to : kFloats) {
    const Tensor y = Tensor::Output(c.device, to, c.rows.size(), c.offset);
    OrThrow(Cast(c.type, to, c.rows.size(), x.data(), y.data(), c.stream()));
    y.ExpectEqual(x.numbers());
  }
}

void CheckBinary(const Case& c) {
  using Dims = std::vector<int64_t>;
  const auto [count, width] = c.rows;
  const std::pair<Dims, Dims> shapes[] = {
      {{count, width}, {count, width}},    {{count, width}, {1, width}},
      {{count, 1}, {count, width}},        {{count, width}, {1, 1}},
      {{2, 1, 2, width}, {1, 3, 2, 1}},    {{1, 1}, {count, width}},
      {{1, 2, 1, width}, {2, 2, 1, width}}};
  const auto size_of = [](const Dims& dims) {
    return std::accumulate(dims.begin(), dims.end(), int64_t{1},
                           std::multiplies<>());
  };
  // The pairing of operators with shapes turns from case to case.
  static int turn = 0;
  ++turn;
  for (int i = 0; i <= static_cast<int>(BinaryOp::kSub); ++i) {
    const auto& [a_dims, b_dims] = shapes[(i + turn) % std::size(shapes)];
    const Tensor a = c.Input(WithSpecials(Random(size_of(a_dims))));
    Numbers exponents = Random(size_of(b_dims));
    for (size_t j = 0; j < exponents.size(); j += 2) exponents[j] = 2 + j % 3;
    const Tensor b = c.Input(exponents);
    BinaryArgs args{static_cast<BinaryOp>(i),
                    c.type,
                    a_dims,
                    b_dims,
                    a.data(),
                    b.data(),
                    nullptr};
    const Numbers expected = reference::Binary(args, a.numbers(), b.numbers());
    const Tensor y = c.Output(std::ssize(expected));
    args.y = y.data();
    OrThrow(Binary(args, c.stream()));
    y.ExpectNear(expected, 1e-30);
  }
}

// With no absolute allowance to speak of, the tail must be right as well.
void CheckGelu(const Case& c) {
  const Tensor x = c.Input(WithSpecials(Random(c.rows.size(), -4.5, 4.5)));
  const Tensor bias = c.Input(Random(c.rows.width, -0.5, 0.5));
  for (const auto form :
       {GeluForm::kErf, GeluForm::kTanh, GeluForm::kSigmoid}) {
    for (const bool biased : {false, true}) {
      const Tensor y = c.Output(c.rows.size());
      const GeluArgs args{c.type,  form,     biased ? 1.702F : 1,
                          c.rows,  x.data(), biased ? bias.data() : nullptr,
                          y.data()};
      OrThrow(Gelu(args, c.stream()));
      Numbers expected = x.numbers();
      for (int64_t i = 0; i < c.rows.size(); ++i) {
        if (biased) expected[i] += bias.numbers()[i % c.rows.width];
        expected[i] = reference::Gelu(form, args.alpha, expected[i]);
      }
      y.ExpectNear(expected, 1e-30);
    }
  }
}

void CheckNorm(const Case& c, bool centers) {
  const bool biased = (c.offset == 0) == centers;
  const Tensor x = c.Input(HardRows(c.rows));
  const Tensor gamma = c.Input(Random(c.rows.width));
  const Tensor beta = c.Input(Random(biased ? c.rows.width : 0));
  const Tensor y = c.Output(c.rows.size());
  const Tensor means = Tensor::Output(c.device, DataType::kF32, c.rows.count);
  const Tensor factors = Tensor::Output(c.device, DataType::kF32, c.rows.count);
  const NormArgs args{
      .type = c.type,
      .rows = c.rows,
      .epsilon = 1e-3F,
      .x = x.data(),
      .gamma = gamma.data(),
      .beta = biased ? beta.data() : nullptr,
      .y = y.data(),
      .means = static_cast<float*>(means.data()),
      .inverse_deviations = static_cast<float*>(factors.data())};
  OrThrow(centers ? LayerNorm(args, c.stream()) : RmsNorm(args, c.stream()));
  const reference::Normalized expected = reference::Normalize(
      centers, args.epsilon, x.numbers(), gamma.numbers(), beta.numbers());
  y.ExpectNear(expected.y);
  means.ExpectNear(expected.means);
  factors.ExpectNear(expected.inverse_deviations, 0);
}

void CheckSoftmax(const Case& c) {
  Numbers logits = HardRows(c.rows);
  logits.front() = -INFINITY;  // A masked position.
  const Tensor x = c.Input(logits);
  const Tensor y = c.Output(c.rows.size());
  OrThrow(Softmax(c.type, c.rows, x.data(), y.data(), c.stream()));
  y.ExpectNear(reference::Softmax(c.rows, x.numbers()), 0);
}

void CheckReduce(const Case& c) {
  const Tensor x = c.Input(HardRows(c.rows));
  for (const auto op : {ReduceOp::kMax, ReduceOp::kMean, ReduceOp::kSum}) {
    const Tensor y = c.Output(c.rows.count);
    OrThrow(Reduce(op, c.type, c.rows, x.data(), y.data(), c.stream()));
    y.ExpectNear(reference::Reduce(op, c.rows, x.numbers()),
                 op == ReduceOp::kSum ? std::sqrt(c.rows.width) : 1);
  }
}

void CheckConcat(const Case& c) {
  const int64_t widths[] = {c.rows.width, 0, 8, c.rows.width};
  std::vector<Tensor> tensors;
  std::vector<ConcatPart> parts;
  for (const int64_t width : widths) {
    tensors.push_back(c.Input(WithSpecials(Random(c.rows.count * width))));
    parts.push_back({tensors.back().data(), width});
  }
  Numbers expected;
  for (int64_t row = 0; row < c.rows.count; ++row) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto begin = tensors[i].numbers().begin() + row * widths[i];
      expected.insert(expected.end(), begin, begin + widths[i]);
    }
  }
  const Tensor y = c.Output(std::ssize(expected));
  OrThrow(Concat(c.type, c.rows.count, parts, y.data(), c.stream()));
  y.ExpectEqual(expected);
}

// The rows are those of a.
void CheckMatMul(const Case& c) {
  constexpr int64_t kBatch = 2;
  const auto [m, k] = c.rows;
  const int64_t n = m + 8;
  const Tensor a = c.Input(Random(kBatch * m * k, -1, 1));
  const Tensor b = c.Input(Random(kBatch * k * n, -1, 1));
  for (int variant = 0; variant < 4; ++variant) {
    const bool adds = variant == 1;
    const DataType result = variant == 2 ? DataType::kF32 : c.type;
    const Tensor y =
        adds ? c.Input(Random(kBatch * m * n))
             : Tensor::Output(c.device, result, kBatch * m * n, c.offset);
    const MatMulArgs args{
        .type = c.type,
        .result_type = result,
        .batch = kBatch,
        .m = m,
        .n = n,
        .k = k,
        .alpha = adds ? 0.5F : 1,
        .beta = adds ? -2.0F : 0,
        .a = {a.data(), variant / 2 == 1, m * k},
        .b = {b.data(), variant % 2 == 1, variant == 3 ? 0 : k * n},
        .c = y.data()};
    OrThrow(MatMul(args, c.device.blas(), c.stream()));
    // Tensor cores truncate as they add, so their errors do not cancel.
    y.ExpectNear(reference::MatMul(args, a.numbers(), b.numbers(), y.numbers()),
                 std::sqrt(k) + k / 16.0);
  }
}

// The rows are those of the state. Unless `full`, it has no optional input.
void CheckGruWith(const Case& c, Direction direction, bool linear, bool full) {
  constexpr int64_t kSteps = 4;
  constexpr int64_t kFeatures = 5;
  const auto [batch, hidden] = c.rows;
  const int64_t units = (direction == Direction::kBoth ? 2 : 1) * hidden;
  const double gain = 1 / std::sqrt(hidden);
  const Tensor x = c.Input(Random(kSteps * batch * kFeatures, -1, 1));
  const Tensor w = c.Input(Random(3 * units * kFeatures, -1, 1));
  const Tensor r = c.Input(Random(3 * units * hidden, -gain, gain));
  const Tensor bias = c.Input(Random(full ? 6 * units : 0, -1, 1));
  const Tensor initial = c.Input(Random(full ? batch * units : 0, -1, 1));
  const Tensor y = c.Output(kSteps * batch * units);
  const Tensor last = c.Output(batch * units);
  std::vector<int32_t> lengths(full ? batch : 0);
  for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = (3 + i) % 5;
  Memory on_device;
  OrThrow(c.device.Allocate(4 * lengths.size(), on_device));
  OrThrow(c.device.Upload(on_device.get(), lengths.data(), 4 * lengths.size()));
  GruArgs args{.type = c.type,
               .direction = direction,
               .linear_before_reset = linear,
               .clip = full ? 1.5F : INFINITY,
               .steps = kSteps,
               .batch = batch,
               .features = kFeatures,
               .hidden = hidden,
               .x = x.data(),
               .w = w.data(),
               .r = r.data(),
               .bias = full ? bias.data() : nullptr,
               .lengths = static_cast<const int32_t*>(on_device.get()),
               .initial = full ? initial.data() : nullptr,
               .y = y.data(),
               .last = last.data()};
  Memory workspace;
  OrThrow(c.device.Allocate(GruWorkspaceBytes(args), workspace));
  args.workspace = workspace.get();
  OrThrow(Gru(args, c.device.blas(), c.stream()));
  reference::GruTensors expected{x.numbers(), w.numbers(),
                                 r.numbers(), bias.numbers(),
                                 lengths,     initial.numbers()};
  reference::Gru(args, expected);
  y.ExpectNear(expected.y);
  last.ExpectNear(expected.state);
}

void CheckGru(const Case& c) {
  for (const Direction direction :
       {Direction::kForward, Direction::kReverse, Direction::kBoth}) {
    for (const bool linear : {false, true})
      CheckGruWith(c, direction, linear, c.offset == 0);
  }
}

// Runs one I-ViT operator, and both of its gradients.
struct IvitCase {
  using Kernel = Status (*)(const IvitArgs&, Stream);

  explicit IvitCase(const Case& c)
      : c(c),
        rows{c.rows.count, c.rows.width},
        x(c.Input(HardRows(c.rows))),
        dy(c.Input(Random(c.rows.size()))),
        args{.type = c.type,
             .rows = c.rows,
             .scale = c.offset == 0 ? 0.0731 : 0.0625,
             .x = x.data(),
             .result = nullptr,
             .bits = c.offset == 0 ? 16 : 8,
             .dy = dy.data()},
        expected(c.rows.size()) {}

  Tensor Run(Kernel kernel, ivit::Gradient gradient = {}) {
    Tensor result = c.Output(c.rows.size());
    args.result = result.data();
    args.gradient = gradient;
    OrThrow(kernel(args, c.stream()));
    return result;
  }

  const Case& c;
  ivit::Rows rows;
  Tensor x;
  Tensor dy;
  IvitArgs args;
  Numbers expected;
};

template <typename Op>
void CheckShift(const Case& c, IvitCase::Kernel forward,
                IvitCase::Kernel backward,
                void (*exact)(ivit::Rows, const double*, const double*,
                              double*)) {
  IvitCase run(c);
  const Op op(run.args.scale, run.args.bits);
  const double* x = run.x.numbers().data();
  const double* dy = run.dy.numbers().data();
  ivit::Forward(op, run.rows, x, run.expected.data());
  run.Run(forward).ExpectEqual(run.expected);
  ivit::Backward(op, run.rows, dy, x, run.expected.data());
  run.Run(backward).ExpectClose(run.expected);
  exact(run.rows, dy, x, run.expected.data());
  run.Run(backward, ivit::Gradient::kExact).ExpectClose(run.expected);
}

void CheckILayerNorm(const Case& c) {
  IvitCase run(c);
  // One NaN spoils all of dgamma, so only half of the cases keep theirs.
  if (c.offset == 0) {
    Numbers numbers = run.x.numbers();
    std::ranges::replace_if(numbers, [](double v) { return std::isnan(v); }, 1);
    run.x = c.Input(numbers);
    run.args.x = run.x.data();
  }
  const Tensor gammas = c.Input(Random(c.rows.width, -2, -0.1));
  const Tensor betas = c.Input(Random(c.rows.width));
  Memory workspace;
  OrThrow(c.device.Allocate(ILayerNormGradWorkspaceBytes(c.rows), workspace));
  run.args.gamma = gammas.data();
  run.args.beta = betas.data();
  run.args.workspace = workspace.get();
  const ivit::ILayerNorm op(run.args.scale, c.rows.width);
  const double* x = run.x.numbers().data();
  const double* dy = run.dy.numbers().data();
  const double* gamma = gammas.numbers().data();
  const double* beta = betas.numbers().data();
  ivit::Forward(op, run.rows, x, gamma, beta, run.expected.data());
  run.Run(ILayerNorm).ExpectEqual(run.expected);

  Numbers for_gamma(c.rows.width);
  Numbers for_beta(c.rows.width);
  const auto check = [&](ivit::Gradient gradient) {
    const Tensor dgamma = c.Output(c.rows.width);
    const Tensor dbeta = c.Output(c.rows.width);
    run.args.dgamma = dgamma.data();
    run.args.dbeta = dbeta.data();
    run.Run(ILayerNormGrad, gradient).ExpectClose(run.expected);
    dgamma.ExpectClose(for_gamma);
    dbeta.ExpectClose(for_beta);
  };
  ivit::Backward(op, run.rows, dy, x, gamma, beta, run.expected.data(),
                 for_gamma.data(), for_beta.data());
  check(ivit::Gradient::kStraightThrough);
  ivit::LayerNormBackward(run.rows, dy, x, gamma, run.expected.data(),
                          for_gamma.data(), for_beta.data());
  check(ivit::Gradient::kExact);
}

// Ends a case that the device has too little memory for.
struct Skipped : std::exception {};

Memory AllocateOrSkip(const Device& device, size_t bytes) {
  Memory memory;
  const Status status = device.Allocate(bytes, memory);
  if (status.message().ends_with("out of memory")) throw Skipped();
  OrThrow(status);
  return memory;
}

// Only the last row is written and checked. On a GPU it lies past element 2^31.
void CheckFarEnd(const Case& c) {
  const int64_t bytes = c.rows.size() * SizeOf(c.type);
  const int64_t row_bytes = c.rows.width * SizeOf(c.type);
  const Memory x = AllocateOrSkip(c.device, bytes + SizeOf(c.type));
  const Memory y = AllocateOrSkip(c.device, bytes);
  char* input = static_cast<char*>(x.get()) + c.offset * SizeOf(c.type);
  const Tensor row = c.Input(Random(c.rows.width));
  OrThrow(c.device.Copy(input + bytes - row_bytes, row.data(), row_bytes));
  const auto last_row = [&] {
    Tensor result = c.Output(c.rows.width);
    OrThrow(c.device.Copy(result.data(),
                          static_cast<char*>(y.get()) + bytes - row_bytes,
                          row_bytes));
    return result;
  };
  OrThrow(Softmax(c.type, c.rows, input, y.get(), c.stream()));
  last_row().ExpectNear(reference::Softmax({1, c.rows.width}, row.numbers()));
  OrThrow(Cast(c.type, c.type, c.rows.size(), input, y.get(), c.stream()));
  last_row().ExpectEqual(row.numbers());
  OrThrow(
      Unary(UnaryOp::kNeg, c.type, c.rows.size(), input, y.get(), c.stream()));
  Numbers negated = row.numbers();
  for (double& number : negated) number = -number;
  last_row().ExpectEqual(negated);
}

struct Suite {
  const char* name;
  std::function<void(const Case&)> check;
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
  if (!small) {
    for (std::vector<Rows>* shapes : {&flat, &rows, &integer_rows})
      shapes->insert(shapes->end(), {{4096, 512}, {1001, 197}, {7, 50257}});
    products.insert(products.end(), {{120, 1024}, {8, 8192}});
    states.insert(states.end(), {{32, 128}, {5, 301}});
  }
  std::vector<Rows> longer = flat;
  longer.push_back({25, 520});  // More blocks than the emulator's grid has.
  return {{"Gelu", CheckGelu, longer},
          {"LayerNorm", [](const Case& c) { CheckNorm(c, true); }, rows},
          {"RmsNorm", [](const Case& c) { CheckNorm(c, false); }, rows},
          {"Softmax", CheckSoftmax, rows},
          {"Gru", CheckGru, states},
          {"Concat", CheckConcat, flat, {kF32, kF16, kBF16, kF64}},
          {"ShiftMax, Grad",
           [](const Case& c) {
             CheckShift<ivit::ShiftMax>(c, ShiftMax, ShiftMaxGrad,
                                        ivit::SoftmaxBackward);
           },
           integer_rows,
           {kF32, kF64}},
          {"ShiftGelu, Grad",
           [](const Case& c) {
             CheckShift<ivit::ShiftGelu>(c, ShiftGelu, ShiftGeluGrad,
                                         ivit::GeluBackward);
           },
           integer_rows,
           {kF32, kF64}},
          {"ILayerNorm, Grad", CheckILayerNorm, integer_rows, {kF32, kF64}},
          {"Unary", CheckUnary, flat},
          {"Binary", CheckBinary, flat},
          {"Cast", CheckCast, longer},
          {"Reduce", CheckReduce, rows},
          {"MatMul", CheckMatMul, products},
          {"Long tensors",
           CheckFarEnd,
           {{small ? 5 : (int64_t{1} << 21) + 1, 1024}},
           {kF16}}};
}

// Returns how many of its cases failed.
int Run(const Device& device, const Suite& suite) {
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
          std::printf("FAILED %s, %s, %sx%s, %s: %s\n", suite.name,
                      NameOf(type), std::to_string(rows.count).c_str(),
                      std::to_string(rows.width).c_str(),
                      offset == 0 ? "aligned" : "unaligned", error.what());
        }
      }
    }
  }
  std::printf("%-18s %3d of %3d cases agree", suite.name,
              cases - failures - skipped, cases);
  if (skipped > 0) std::printf("; %d skipped for lack of memory", skipped);
  std::printf("\n");
  std::fflush(stdout);
  return failures;
}

}  // namespace

bool CheckKernels(const Device& device, bool small) {
  int failures = 0;
  for (const Suite& suite : Suites(small)) failures += Run(device, suite);
  return failures == 0;
}

}  // namespace graphir::cuda::check
