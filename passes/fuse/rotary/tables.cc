#include "passes/fuse/rotary/tables.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "passes/common/values.h"

namespace graphir::rotary {
namespace {

// The claims about a node's inputs that prove a claim about its output. An
// empty list means that it holds by construction, and nullopt that there is no
// proof.
using Premises = std::optional<std::vector<Repetition>>;

constexpr int kMostNodesInProof = 64;
constexpr size_t kWidestInProof = 1024;

bool IsWellFormed(const Repetition& claim) {
  if (claim.axis >= DimsOf(claim.value).size() || claim.distance <= 0)
    return false;
  const int64_t size = DimsOf(claim.value)[claim.axis].size();
  return size > 0 && size % 2 == 0 && size / 2 % claim.distance == 0;
}

Premises Same(const Repetition& claim, Value* input, size_t axis) {
  return {{{input, axis, claim.distance}}};
}

Premises OfBroadcast(const Repetition& claim, std::span<Value* const> inputs) {
  const size_t from_end = DimsOf(claim.value).size() - claim.axis;
  std::vector<Repetition> premises;
  for (Value* input : inputs) {
    if (!input) continue;
    if (!input->type().rank()) return std::nullopt;
    if (DimsOf(input).size() < from_end) continue;
    const size_t axis = DimsOf(input).size() - from_end;
    if (DimsOf(input)[axis] != 1)
      premises.push_back({input, axis, claim.distance});
  }
  return premises;
}

// A reshape keeps the distance between equal entries, counted in elements.
Premises OfReshape(const Repetition& claim, Value* input) {
  Dim apart = claim.distance;
  for (const Dim dim : DimsOf(claim.value).subspan(claim.axis + 1))
    apart = apart * dim;
  Dim inner = 1;
  for (size_t axis = DimsOf(input).size(); axis-- > 0;) {
    const Repetition premise{input, axis, FloorDiv(apart, inner).size()};
    if (IsWellFormed(premise) && inner * premise.distance == apart)
      return {{premise}};
    inner = inner * DimsOf(input)[axis];
  }
  return std::nullopt;
}

// Whether repeating `part` along the claim's axis satisfies the claim, whatever
// `part` holds.
bool RepeatsInStep(const Repetition& claim, const Value* part) {
  if (DimsOf(part).size() != DimsOf(claim.value).size()) return false;
  const int64_t period = DimsOf(part)[claim.axis].size();
  return period > 0 && claim.distance % period == 0;
}

Premises OfConcat(const Repetition& claim, const ConcatView& concat) {
  std::vector<Repetition> premises;
  Value* first = concat.inputs.front();
  if (NormalizeAxis(concat.axis, claim.value->type()) == claim.axis &&
      std::ranges::count(concat.inputs, first) == std::ssize(concat.inputs) &&
      RepeatsInStep(claim, first))
    return premises;
  for (Value* part : concat.inputs)
    premises.push_back({part, claim.axis, claim.distance});
  return premises;
}

Premises OfGather(const Repetition& claim, const Node& node) {
  Value* data = node.input(0);
  Value* indices = node.input(1);
  const auto given = node.attributes().GetOr<int64_t>("axis", 0);
  const auto axis = given ? NormalizeAxis(*given, data->type()) : std::nullopt;
  if (!axis || !indices || !indices->type().rank()) return std::nullopt;
  const size_t rank = DimsOf(indices).size();
  if (claim.axis < *axis) return Same(claim, data, claim.axis);
  if (claim.axis < *axis + rank)
    return Same(claim, indices, claim.axis - *axis);
  return Same(claim, data, claim.axis + 1 - rank);
}

Premises OfSlice(const Repetition& claim, const SliceView& slice) {
  for (const SliceView::Range& range : slice.ranges) {
    if (range.axis == claim.axis &&
        (range.step != 1 || !range.start.has_size() ||
         range.start.size() % (2 * claim.distance) != 0))
      return std::nullopt;
  }
  return Same(claim, slice.input, claim.axis);
}

// Angles are an outer product of positions and frequencies.
Premises OfMatMul(const Repetition& claim, const Node& node) {
  const size_t from_end = DimsOf(claim.value).size() - claim.axis;
  if (!node.input(1) || DimsOf(node.input(0)).size() < 2 ||
      DimsOf(node.input(1)).size() < 2 || from_end > 2)
    return std::nullopt;
  Value* factor = node.input(from_end == 1 ? 1 : 0);
  return Same(claim, factor, DimsOf(factor).size() - from_end);
}

Premises PremisesOf(const Repetition& claim) {
  const Node* node = claim.value->producer();
  if (!node || !node->op().domain().empty() || !node->input(0) ||
      node->inputs().size() + node->outputs().size() > kWidestInProof)
    return std::nullopt;
  Value* input = node->input(0);
  if (IsElementwise(*node)) return OfBroadcast(claim, node->inputs());
  if (Applies(*node, ops::kExpand)) return OfBroadcast(claim, {&input, 1});
  if (IsReshape(*node)) return OfReshape(claim, input);
  if (Applies(*node, ops::kGather)) return OfGather(claim, *node);
  if (Applies(*node, ops::kMatMul)) return OfMatMul(claim, *node);
  if (const auto concat = ViewConcat(*node)) return OfConcat(claim, *concat);
  if (const auto slice = ViewSlice(*node)) return OfSlice(claim, *slice);
  if (const auto transpose = ViewTranspose(*node))
    return Same(claim, input, transpose->permutation[claim.axis]);
  if (const auto split = ViewSplit(*node);
      split && NormalizeAxis(split->axis, input->type()) != claim.axis)
    return Same(claim, input, claim.axis);
  if (!Applies(*node, ops::kTile)) return std::nullopt;
  return RepeatsInStep(claim, input) ? std::vector<Repetition>()
                                     : Same(claim, input, claim.axis);
}

// Whether the node that computes the claim's value would take the premise's
// with a narrower last axis just as well.
bool IgnoresWidth(const Repetition& claim, const Repetition& premise) {
  const Node& node = *claim.value->producer();
  const Op op = node.op();
  return premise.axis + 1 == DimsOf(premise.value).size() &&
         DimsOf(premise.value).back() == DimsOf(claim.value).back() &&
         (IsElementwise(node) || op == ops::kUnsqueeze || op == ops::kGather ||
          op == ops::kSlice || op == ops::kTranspose);
}

// What a stack, a Tile or an Expand has doubled along a last axis of size 1,
// if `claim` is about that with its last two axes merged.
Value* Undoubled(const Repetition& claim, const Repetition& premise) {
  const std::span<const Dim> dims = DimsOf(premise.value);
  const Premises below = PremisesOf(premise);
  if (!IsReshape(*claim.value->producer()) || !below || !below->empty() ||
      premise.axis != claim.axis + 1 || dims.size() != premise.axis + 1 ||
      dims.back() != 2 ||
      !std::ranges::equal(dims.first(claim.axis),
                          DimsOf(claim.value).first(claim.axis)))
    return nullptr;
  const Node& node = *premise.value->producer();
  const std::span<const Dim> single = DimsOf(node.input(0));
  const bool doubles =
      !IsElementwise(node) && single.size() == dims.size() &&
      std::ranges::equal(single.first(premise.axis), dims.first(premise.axis));
  return doubles ? node.input(0) : nullptr;
}

// Emits the first half of each block of the claim's value. It narrows as far
// upstream as it can, so that half as many cosines are computed. The claim is
// proven, which bounds the recursion.
Value* EmitFirstHalves(const Repetition& claim, Emitter& emit) {
  const int64_t width = DimsOf(claim.value).back().size();
  const Node* node = claim.value->producer();
  const Premises premises =
      ViewConstant(*claim.value) ? std::nullopt : PremisesOf(claim);
  if (premises && premises->empty() && node->op() == ops::kConcat &&
      node->inputs().size() == 2)
    return node->input(0);
  if (premises && premises->size() == 1 &&
      IgnoresWidth(claim, premises->front())) {
    Values inputs(node->inputs().begin(), node->inputs().end());
    *std::ranges::find(inputs, premises->front().value) =
        EmitFirstHalves(premises->front(), emit);
    return emit.Call(node->op(), inputs, node->attributes());
  }
  if (Value* single = premises && premises->size() == 1
                          ? Undoubled(claim, premises->front())
                          : nullptr)
    return emit.Squeeze(single, {-1});
  const auto axis = static_cast<int64_t>(claim.axis);
  return claim.distance == 1 ? emit.Slice(claim.value, axis, 0, width, 2)
                             : emit.Slice(claim.value, axis, 0, width / 2);
}

}  // namespace

Value* Tables::Narrow(Value& table, bool interleaved, Emitter& emit) {
  const Repetition claim{&table, DimsOf(&table).size() - 1,
                         interleaved ? 1 : DimsOf(&table).back().size() / 2};
  if (Prove(claim, emit)) return EmitFirstHalves(claim, emit);
  Refuse(interleaved ? "needs tables with each entry twice in a row, "
                       "which the graph does not show"
                     : "needs tables whose halves are equal, which the "
                       "graph does not show");
}

bool Tables::Prove(const Repetition& claim, Emitter& emit) {
  std::vector<Repetition> open = {claim};
  for (int steps = 0; !open.empty(); ++steps) {
    const Repetition next = open.back();
    open.pop_back();
    if (steps == kMostNodesInProof || !IsWellFormed(next)) return false;
    if (const std::optional<Tensor> data = ViewConstant(*next.value)) {
      if (!HoldsInData(next, *data)) return false;
      continue;
    }
    const Premises premises = PremisesOf(next);
    if (!premises) return false;
    // The numeric check would not see why the halves are equal.
    Require(&next.value->graph() == &emit.rewrite().site().graph(),
            "needs its tables to be computed in its own graph");
    emit.rewrite().Cover(*next.value->producer());
    open.insert(open.end(), premises->begin(), premises->end());
  }
  return true;
}

bool Tables::HoldsInData(const Repetition& claim, const Tensor& data) {
  const auto [known, is_new] = constants_.try_emplace(
      {claim.value->id(), claim.axis, claim.distance}, false);
  const int bits = BitWidth(data.element_type());
  if (!is_new || bits < 8 || data.num_elements() == 0) return known->second;
  size_t half = claim.distance * (bits / 8);
  for (const int64_t size : std::span(data.dims()).subspan(claim.axis + 1))
    half *= size;
  const std::string_view bytes = data.bytes();
  for (size_t at = 0; at < bytes.size(); at += 2 * half) {
    if (bytes.substr(at, half) != bytes.substr(at + half, half)) return false;
  }
  return known->second = true;
}

}  // namespace graphir::rotary
