// Operators that sum up or search an axis.

#include <algorithm>
#include <limits>
#include <utility>

#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

constexpr std::pair<std::string_view, std::string_view> kReductions[] = {
    {"MEAN", "ReduceMean"},
    {"REDUCE_ALL REDUCE_MIN", "ReduceMin"},
    {"REDUCE_ANY REDUCE_MAX", "ReduceMax"},
    {"REDUCE_PROD", "ReduceProd"},
    {"SUM", "ReduceSum"}};

// An axis may be repeated, and an empty list of axes reduces nothing.
void Reduce(const Args& args, std::string_view standard) {
  Ints axes = IntsOf(args[1]);
  if (args[0].rank() == 0) axes.clear();
  for (int64_t& axis : axes)
    axis = static_cast<int64_t>(Axis(axis, args[0].rank()));
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  const Tensor y = Standard(
      standard, {args[0], Tensor::Int64s(axes)},
      {{"keepdims", args.Flag("keep_dims")}, {"noop_with_empty_axes", 1}});
  // LiteRT's maximum and minimum of no floats are finite.
  constexpr double kLargest = std::numeric_limits<float>::max();
  const bool is_of_nothing =
      args[0].num_elements() == 0 && IsFloat(y.element_type());
  args.Return(is_of_nothing ? Clipped(y, -kLargest, kLargest) : y);
}

void Search(const Args& args, std::string_view standard) {
  const Tensor positions = Standard(
      standard, {args[0]}, {{"axis", IntOf(args[1])}, {"keepdims", 0}});
  args.Return(AsIndexType(args, "output_type", positions));
}

void TopK(Args& args) {
  const std::vector<Tensor> found = Standard("TopK", {args[0], args[1]}, {}, 2);
  const Value* positions = args.context().node().output(1);
  const ElementType stated = positions
                                 ? positions->declared_type().element_type()
                                 : ElementType::kUnknown;
  args.Return(found[0]);
  args.Return(Convert(found[1], IsInteger(stated) ? stated : ElementType::kI32),
              1);
}

void Unique(Args& args) {
  RequireRank(args[0], 1);
  const std::vector<Tensor> found =
      Standard("Unique", {args[0]}, {{"sorted", 0}}, 4);
  args.Return(found[0]);
  args.Return(AsIndexType(args, "idx_out_type", found[2], "INT32"), 1);
}

}  // namespace

void AddReductionKernels(KernelTable& table) {
  for (const auto& [names, standard] : kReductions) {
    Define(table, names, [standard](Args& args) { Reduce(args, standard); });
  }
  Define(table, "ARG_MAX", [](Args& args) { Search(args, "ArgMax"); });
  Define(table, "ARG_MIN", [](Args& args) { Search(args, "ArgMin"); });
  Define(table, "CUMSUM", [](Args& args) {
    args.Return(Standard("CumSum", {args[0], args[1]},
                         {{"exclusive", args.Flag("exclusive")},
                          {"reverse", args.Flag("reverse")}}));
  });
  Define(table, "TOPK_V2", TopK);
  Define(table, "UNIQUE", Unique);
}

}  // namespace graphir::cpu::circle
