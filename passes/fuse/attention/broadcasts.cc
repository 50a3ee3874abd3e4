// The formula broadcasts an operand whose dynamic size turns out to be 1, and
// the fused operator does not. So this adds an Expand wherever that may happen.

#include <algorithm>
#include <vector>

#include "passes/fuse/attention/emitter.h"
#include "passes/fuse/attention/layout_writer.h"

namespace graphir::attention {
namespace {

// Whether one of `factors` may be 1 in the queries, keys or values, and larger
// in another of them or in a mask.
bool MayBeBroadcast(const Site& site, const Axis& factors) {
  std::vector<Axis> others;
  for (const Operand* operand : OperandsOf(site))
    others.push_back(Flatten(operand->sources.front().layout));
  for (const Adjustment& adjustment : site.adjustments)
    others.push_back(Flatten(adjustment.operand));
  return std::ranges::any_of(OperandsOf(site), [&](const Operand* operand) {
    const Axis own = Common(Flatten(operand->sources.front().layout), factors);
    return std::ranges::any_of(
        others, [&](const Axis& other) { return MayStretch(own, other); });
  });
}

// One axis of a value. Negative axes count from the end.
struct ValueAxis {
  Value*& value;
  int axis;

  bool exists() const { return value && value->type().rank() >= 3; }
  size_t index() const {
    return axis < 0 ? DimsOf(value).size() + axis : static_cast<size_t>(axis);
  }
  Dim size() const { return exists() ? DimsOf(value)[index()] : Dim(1); }
  // A layout in which this axis alone has a factor.
  Layout Holding(Factor factor) const {
    Layout layout(DimsOf(value).size());
    layout[index()] = {factor};
    return layout;
  }
};

class Broadcaster {
 public:
  Broadcaster(const Site& site, Emitter& emit) : site_(site), emit_(emit) {}

  void Run(std::span<Value*> operands, Value* mask) {
    const Axis& batch = site_.scores[0];
    const Axis& queries = site_.scores[2];
    if (MayBeBroadcast(site_, site_.scores[1])) RefuseFor("numbers of heads");
    if (site_.may_broadcast_channels &&
        MayBeBroadcast(site_, site_.queries.by_head[3]))
      RefuseFor("numbers of channels");
    if (MayBeBroadcast(site_, batch)) {
      for (Value*& operand : operands) {
        for (Value* other : {operands[0], operands[1], operands[2], mask})
          Stretch({operand, 0}, {other, 0}, batch, "batch sizes");
      }
    }
    if (MayBeBroadcast(site_, queries))
      Stretch({operands[0], -2}, {mask, -2}, queries, "numbers of queries");
    if (!site_.keys.past && MayBeBroadcast(site_, site_.scores[3]))
      StretchKeys({operands[1], -2}, {operands[2], -2}, {mask, -1});
  }

 private:
  void StretchKeys(const ValueAxis& keys, const ValueAxis& values,
                   const ValueAxis& mask) {
    const auto stretch = [&](const ValueAxis& own, const ValueAxis& other) {
      Stretch(own, other, site_.scores[3], "numbers of keys");
    };
    if (site_.may_broadcast_values) {
      // One weight that is broadcast to all the values gives their sum.
      if (MayStretch(keys.size(), values.size())) RefuseFor("numbers of keys");
      stretch(keys, mask);
      stretch(values, keys);
    } else if (keys.size() != values.size()) {
      // Else a mask with more keys would not fit the values either.
      stretch(keys, mask);
    }
  }

  // `factors` are those of both axes, and `what` is their name in a refusal.
  void Stretch(const ValueAxis& own, const ValueAxis& other,
               const Axis& factors, const char* what) {
    if (factors.size() > 1) RefuseFor(what);
    if (!own.exists() || !MayStretch(own.size(), other.size())) return;
    const Factor factor = {0, other.size()};
    LayoutWriter measurer(emit_);
    measurer.Offer(other.value, other.Holding(factor));
    own.value = measurer.Expand(own.value, own.Holding(factor));
  }

  [[noreturn]] static void RefuseFor(const char* what) {
    Refuse("needs ", what, " that can be shown to agree");
  }

  const Site& site_;
  Emitter& emit_;
};

}  // namespace

void BroadcastOperands(const Site& site, std::span<Value*> operands,
                       Value* mask, Emitter& emit) {
  Broadcaster(site, emit).Run(operands, mask);
}

}  // namespace graphir::attention
