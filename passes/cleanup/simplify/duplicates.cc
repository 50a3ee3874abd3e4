#include "passes/cleanup/simplify/duplicates.h"

#include <algorithm>
#include <bit>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/hash/hash.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/quantization.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"

namespace graphir::simplify {
namespace {

// Constants this small count as equal by their data, so that new ones need not
// wait for MergeConstants.
const Tensor* SmallData(const Value* value) {
  constexpr size_t kMostBytes = 64;
  if (!value || value->kind() != Value::Kind::kConstant) return nullptr;
  const Tensor* data = value->initializer();
  return data && data->bytes().size() <= kMostBytes && data->is_numeric() &&
                 !value->is_pinned() && IsPlain(*value)
             ? data
             : nullptr;
}

size_t HashOf(const Attribute& attribute) {
  constexpr size_t kSampleBytes = 256;
  return std::visit(
      []<typename T>(const T& value) -> size_t {
        if constexpr (std::is_same_v<T, Tensor>) {
          return absl::HashOf(value.dims(), value.element_type(),
                              value.bytes().substr(0, kSampleBytes));
        } else if constexpr (std::is_same_v<T, ParameterRef>) {
          return absl::HashOf(value.name);
        } else if constexpr (std::is_same_v<T, int64_t> ||
                             std::is_same_v<T, float> ||
                             std::is_same_v<T, std::string> ||
                             std::is_same_v<T, std::vector<int64_t>> ||
                             std::is_same_v<T, std::vector<float>>) {
          return absl::HashOf(value);
        } else {
          return 0;
        }
      },
      attribute.variant());
}

size_t HashOf(const Node& node) {
  size_t hash = std::hash<Op>()(node.op());
  for (const Value* input : node.inputs()) {
    const Tensor* data = SmallData(input);
    hash = data ? absl::HashOf(hash, data->bytes(), data->rank(),
                               data->element_type())
                : absl::HashOf(hash, input);
  }
  for (const Value* output : node.outputs()) {
    hash = absl::HashOf(
        hash, output ? static_cast<int>(output->type().element_type()) : -1);
  }
  // A sum, as their order does not matter.
  for (const NamedAttribute& attribute : node.attributes())
    hash += absl::HashOf(attribute.name, HashOf(attribute.value));
  return hash;
}

// Compares bits, as -0 is not 0.
bool AreDuplicates(const Attribute& a, const Attribute* b) {
  const auto bits = [](float number) {
    return std::bit_cast<uint32_t>(number);
  };
  if (!b || a.kind() != b->kind()) return false;
  if (const auto* number = a.get_if<float>())
    return bits(*number) == bits(*b->get_if<float>());
  if (const auto* numbers = a.get_if<std::vector<float>>())
    return std::ranges::equal(*numbers, *b->get_if<std::vector<float>>(), {},
                              bits, bits);
  return a == *b;
}

bool AreSameOperand(const Value* a, const Value* b) {
  return a == b ||
         (SmallData(a) && SmallData(b) && *SmallData(a) == *SmallData(b));
}

// In Circle, a result's type and encoding are part of what is computed.
bool AreSameResult(const Value* a, const Value* b) {
  if (!a || !b) return a == b;
  return !a->is_pinned() && !b->is_pinned() &&
         AreCompatible(a->type(), b->type()) &&
         a->notes().format_fields == b->notes().format_fields;
}

bool AreDuplicates(const Node& a, const Node& b) {
  return a.op() == b.op() &&
         std::ranges::equal(a.inputs(), b.inputs(), AreSameOperand) &&
         std::ranges::equal(a.outputs(), b.outputs(), AreSameResult) &&
         a.attributes().size() == b.attributes().size() &&
         std::ranges::all_of(a.attributes(), [&](const NamedAttribute& each) {
           return AreDuplicates(each.value, b.attributes().Find(each.name));
         });
}

}  // namespace

bool Duplicates::MergeNode(Node& node) {
  uint32_t& id = nodes_.try_emplace(HashOf(node), node.id()).first->second;
  if (id == node.id()) return false;
  const Node* earlier = context_.module().FindNode(id);
  if (!earlier || !AreDuplicates(*earlier, node)) {
    id = node.id();
    return false;
  }
  if (context_.effects().EffectOf(node) != Effect::kNone ||
      node.op() == circle::kStored)
    return false;
  // A quantiser repeats Q/DQ pairs on purpose: each kernel takes in its own.
  if (IsInQdqGroup(node) || IsInQdqGroup(*earlier)) return false;
  // Each of a graph's outputs needs a node of its own in the file.
  for (const Value* output : node.outputs()) {
    if (output && IsReturned(*output) &&
        MayBeReturned(*earlier->output(output->index())))
      return false;
  }
  if (!context_.MayRewrite("cse")) return false;
  context_.NoteRewrite("cse", node);
  Substitute(node, earlier->outputs(), context_);
  return true;
}

Pass::Result Duplicates::ReuseShape(Node& node) {
  Value* shape = node.output(0);
  const std::vector<Dim>* elements = shape->elements();
  if (!elements || node.outputs().size() != 1 ||
      !std::ranges::all_of(*elements, &Dim::is_known))
    return false;
  const size_t hash = absl::HashOf(*elements, shape->type().element_type(),
                                   shape->type().rank());
  uint32_t& id = shapes_.try_emplace(hash, node.id()).first->second;
  const Node* earlier = context_.module().FindNode(id);
  Value* same = earlier && earlier != &node ? earlier->output(0) : nullptr;
  if (!same || same->type() != shape->type() || !same->elements() ||
      *same->elements() != *elements) {
    id = node.id();
    return false;
  }
  if (IsReturned(*shape) && MayBeReturned(*same)) return false;
  // A Shape of an input is the shortest form, and InputSizes would restore it.
  if (IsShapeOfInput(node) && !IsShapeOfInput(*earlier)) {
    id = node.id();
    return false;
  }
  return Rewrite(context_, node, "shape.reuse").ReplaceSite(same);
}

}  // namespace graphir::simplify
