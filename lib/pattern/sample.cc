#include "lib/pattern/sample.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/ir/module.h"
#include "graphir/ops/standard.h"

namespace graphir::pattern::internal {
namespace {

using enum ElementType;

// All sizes are equal, so that any two samples broadcast and multiply.
constexpr int64_t kSize = 8;
constexpr int64_t kMostMadeUpElements = 1 << 20;

// Positive, so that it may be a divisor or a variance; integers are small
// enough to be indices.
Tensor Weights(ElementType element, const std::vector<int64_t>& dims,
               size_t salt) {
  std::mt19937_64 random(salt);
  std::vector<double> numbers(CountElements(dims).value());
  for (double& number : numbers)
    number = 1 + static_cast<double>(random() % 64) / 32;
  return Tensor::FromDoubles(element, dims, numbers);
}

// Most guards reject a constant for its type, so they are first shown one that
// need not be drawn again.
const Tensor& ProbeOf(ElementType element, const std::vector<int64_t>& dims) {
  thread_local std::map<std::pair<ElementType, size_t>, Tensor> probes;
  const std::pair key(element, dims.size());
  if (!probes.contains(key)) probes.emplace(key, Weights(element, dims, 0));
  return probes.at(key);
}

}  // namespace

Sample InElementType(const Sample& sample, ElementType element) {
  if (const Type* type = std::get_if<Type>(&sample)) {
    return type->is_tensor() && type->element_type() == kF32
               ? type->WithElementType(element)
               : *type;
  }
  const auto& data = std::get<Tensor>(sample);
  if (data.element_type() != kF32) return data;
  return Tensor::FromDoubles(element, data.dims(), data.ToDoubles());
}

Sample AsConstant(const Sample& sample, size_t salt) {
  const Type* type = std::get_if<Type>(&sample);
  if (!type || !type->is_tensor()) return sample;
  const ElementType element = type->element_type();
  std::vector<int64_t> dims;
  for (const Dim dim : type->dims())
    dims.push_back(dim.is_static() ? dim.size() : kSize);
  const absl::StatusOr<int64_t> count = CountElements(dims);
  if (!count.ok() || *count > kMostMadeUpElements ||
      !(graphir::IsFloat(element) || IsInteger(element) || element == kBool))
    return sample;
  return Weights(element, dims, salt);
}

bool Passes(const Sample& sample, std::span<const Guard* const> guards) {
  const Module probe;
  Value& value = AddSample(probe.main(), "", sample);
  Builder(probe.main()).Call(ops::kIdentity, {&value});  // For HasOneUse.
  return std::ranges::all_of(guards, [&](const Guard* guard) {
    return !guard->accepts || guard->accepts(value);
  });
}

std::optional<Sample> FindSample(std::span<const Guard* const> guards,
                                 ElementType element, size_t salt) {
  for (const ElementType each : {element, kI64, kI32, kBool, kU8, kI8}) {
    for (const size_t rank : {2, 1, 3, 4, 0, 5}) {
      const std::vector<int64_t> dims(rank, kSize);
      Sample input = Type::Tensor(each, {dims.begin(), dims.end()});
      if (Passes(input, guards)) return input;
      if (!Passes(ProbeOf(each, dims), guards)) continue;
      Sample constant = Weights(each, dims, salt);
      if (Passes(constant, guards)) return constant;
    }
  }
  return std::nullopt;
}

std::vector<OperatorSample> SamplesOf(const Expr& call) {
  const auto list = Tensor::Int64s;
  const Type matrix = Type::Tensor(kF32, {kSize, kSize});
  const std::vector<OperatorSample> usual = {
      {ops::kAbs},
      {ops::kRelu},
      {ops::kSigmoid},
      {ops::kNeg},
      {ops::kAdd, {matrix}},
      {ops::kMul, {matrix}},
      {ops::kMax, {matrix}},
      {ops::kTranspose},
      {ops::kFlatten},
      {ops::kReshape, {list({4, -1})}},
      {ops::kUnsqueeze, {list({0})}},
      {ops::kExpand, {list({2, 1, 1})}},
      {ops::kSlice, {list({1}), list({6})}},
      {ops::kGather, {list({2, 0})}},
      {ops::kSoftmax},
      {Op("ReduceSum")},
      {Op("ReduceMax")},
      {ops::kReduceMean}};
  if (!call.among) return {};
  const auto& [name, listed, traits] = *call.among;
  const bool takes_any_number =
      std::ranges::any_of(call.operands, [](const Tree& operand) {
        return operand.expr().kind == Kind::kVariadic;
      });
  std::vector<OperatorSample> samples;
  for (const Op op : listed) {
    const auto known = std::ranges::find(usual, op, &OperatorSample::op);
    samples.push_back(known == usual.end() ? OperatorSample{op} : *known);
  }
  for (const OperatorSample& sample : usual) {
    const OpInfo& info = *OpRegistry::Builtin().Find(sample.op);
    const bool belongs = (listed.empty() && traits.empty()) ||
                         std::ranges::any_of(traits, [&](Trait trait) {
                           return info.Has(trait);
                         });
    if (belongs && (takes_any_number ||
                    sample.other_operands.size() + 1 == call.operands.size()))
      samples.push_back(sample);
  }
  return samples;
}

Value& AddSample(Graph& graph, const std::string& name, const Sample& sample) {
  const Type* type = std::get_if<Type>(&sample);
  if (!type) return graph.AddConstant(std::get<Tensor>(sample), name);
  Value& input = graph.AddInput(name, *type);
  input.set_type(*type);
  return input;
}

}  // namespace graphir::pattern::internal
