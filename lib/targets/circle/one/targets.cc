// The targets onert and onert-micro.

#include <functional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/targets/circle/circle.h"
#include "lib/targets/circle/lowerings/writer.h"
#include "lib/targets/circle/one/one.h"
#include "lib/targets/description.h"

namespace graphir {
namespace {

using circle::Runtimes;
using circle::lowering::Writer;

using enum ElementType;

// Adds what the probes do not try, from the runtimes' sources. Of narrow and
// quantised integers it is mostly known only that an operator has some kernel.
Legality Completed(const Legality& probed,
                   std::initializer_list<std::string_view> others,
                   std::initializer_list<std::string_view> without_int8 = {}) {
  Legality legal;
  for (const Op op : probed.operators()) {
    for (OpForm form : probed.FormsOf(op)) {
      if (!form.types.empty()) {
        form.types.insert(form.types.end(), {kU8, kI16});
        if (std::ranges::count(without_int8, op.name()) == 0)
          form.types.push_back(kI8);
      }
      legal.Allow(op, std::move(form));
    }
  }
  legal.Allow(Op(circle::kDomain, "DEQUANTIZE"), {.types = {kU8, kI8}});
  for (const std::string_view name : others)
    legal.Allow(Op(circle::kDomain, name));
  return legal;
}

const Legality& OnertTable() {
  static const absl::NoDestructor kTable([] {
    Legality legal =
        Completed(BuiltinTable(
#include "tables/onert.inc"
                      ),
                  {"IF", "WHILE"},
                  {"BROADCAST_TO", "CAST", "FULLY_CONNECTED", "GATHER",
                   "LEAKY_RELU", "LOGISTIC", "MAX_POOL_2D", "MEAN", "RELU",
                   "RELU6", "SLICE", "STRIDED_SLICE", "TANH", "TRANSPOSE"});
    const Op quantize(circle::kDomain, "QUANTIZE");
    legal.Allow(quantize, {.types = {kF32}, .result_types = {kU8, kI16}});
    legal.Allow(quantize, {.types = {kU8}, .result_types = {kI8}});
    legal.Allow(quantize, {.types = {kI8}, .result_types = {kU8}});
    return legal;
  }());
  return *kTable;
}

const Legality& MicroTable() {
  static const absl::NoDestructor kTable(Completed(BuiltinTable(
#include <algorithm>

#include "tables/onert-micro.inc"
                                                       ),
                                                   {"QUANTIZE", "WHILE"}));
  return *kTable;
}

// The kernel takes rank 3 or 4, and reads an epsilon of 0 as 1e-6.
Values LowerRmsNormToBuiltin(Writer& w) {
  const Ints sizes = SizesOf(w.input(0));
  const float epsilon = w.Float("epsilon", 1e-5F);
  w.Ignore("stash_type");
  Require(w.Axis(w.Int("axis", -1)) + 1 == std::ssize(sizes) && epsilon > 0 &&
              ElementOf(w.input(0)) == ElementType::kF32 &&
              SizesOf(w.input(1)) == Ints{sizes.back()},
          "needs float32, a scale for the last axis and an epsilon above 0");
  Value* x = w.input(0);
  if (sizes.size() != 3 && sizes.size() != 4) {
    x = w.Reshape(x, {1, circle::lowering::Product(sizes, 0, sizes.size() - 1),
                      sizes.back()});
  }
  const Values y = w.Add({Op(circle::kDomain, "RMS_NORM"),
                          {x, w.input(1)},
                          {{"epsilon", epsilon}}},
                         {x->type()});
  return {w.Reshape(y.front(), sizes)};
}

Target RuntimeOfOne(std::string name, Runtimes runtime, const Legality& table) {
  Target target = CircleTarget();
  target.name = std::move(name);
  target.legal = table;
  target.finish = std::bind_front(circle::AvoidFaults, runtime);
  target.default_passes += ",legalize";
  return target;
}

}  // namespace

Pass::Result circle::FinishForEither(PassContext& context) {
  GRAPHIR_ASSIGN_OR_RETURN(const bool changed,
                           AvoidFaults(Runtimes::kEither, context));
  // A table of its own says that the model is for another runtime.
  if (!context.target().legal.empty()) return changed;
  const std::pair<std::string_view, const Legality&> runtimes[] = {
      {"onert", OnertTable()}, {"onert-micro", MicroTable()}};
  ForEachNode(context.module(), [&](const Node& node) {
    for (const auto& [name, table] : runtimes) {
      if (node.op().domain() != kDomain || !table.Lack(node)) continue;
      context.NoteRefusal(
          node.op().name(),
          absl::StrCat("would not run in ", name, ": pass --target ", name),
          node);
    }
  });
  return changed;
}

Target OnertTarget() {
  Target target = RuntimeOfOne("onert", Runtimes::kOnert, OnertTable());
  target.lowerings.erase(ops::kGru);
  target.lowerings[ops::kRMSNormalization] =
      circle::lowering::LoweringBy(LowerRmsNormToBuiltin);
  target.default_passes = circle::DefaultPasses(",fuse-norm") + ",legalize";
  return target;
}

Target OnertMicroTarget() {
  return RuntimeOfOne("onert-micro", Runtimes::kMicro, MicroTable());
}

}  // namespace graphir
