#include "passes/fuse/attention/numbers.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/common/values.h"

namespace graphir::attention {
namespace {

constexpr int kMostNodes = 16;

Numbers NumbersOf(const Tensor& data) {
  if (!data.is_numeric() || data.num_elements() == 0) return {};
  Numbers numbers = {HUGE_VAL, -HUGE_VAL, false};
  for (int64_t i = 0; i < data.num_elements(); ++i) {
    const double number = data.DoubleAt(i);
    if (std::isnan(number)) return {};
    numbers.has_minus_infinity |= number == -HUGE_VAL;
    if (number == -HUGE_VAL) continue;
    numbers.least = std::min(numbers.least, number);
    numbers.most = std::max(numbers.most, number);
  }
  return numbers;
}

// Whether each element of its output is one of its first input.
bool Selects(const Node& node) {
  const std::optional<CastView> cast = ViewCast(node);
  return (node.op().domain().empty() && HasTrait(node, Trait::kSelects)) ||
         (cast && HoldsEvery(cast->to, cast->input->type().element_type()));
}

class Reader {
 public:
  explicit Reader(const Graph& graph) : graph_(graph) {}

  Numbers Read(const Value* value) {
    if (!value) return {};
    if (const auto data = ViewConstant(*value)) return NumbersOf(*data);
    const Node* node = ProducerIn(graph_, *value);
    std::optional<Numbers> numbers =
        node && --budget_ >= 0 ? ReadNode(*node) : std::nullopt;
    if (!numbers) {
      return value->type().element_type() == ElementType::kBool
                 ? Numbers{0, 1, false}
                 : Numbers();
    }
    numbers->evidence.push_back(node);
    return *std::move(numbers);
  }

 private:
  std::optional<Numbers> ReadNode(const Node& node) {
    if (Selects(node)) return Read(node.input(0));
    if (const auto fill =
            node.output(0) ? ViewFill(*node.output(0)) : std::nullopt)
      return NumbersOf(*fill);
    if (!Applies(node, ops::kWhere)) return std::nullopt;
    Numbers condition = Read(node.input(0));
    if (!condition.AreAll(0) && !condition.AreAll(1))
      return Either(Read(node.input(1)), Read(node.input(2)));
    Numbers taken = Read(node.input(condition.AreAll(1) ? 1 : 2));
    std::ranges::move(condition.evidence, std::back_inserter(taken.evidence));
    return taken;
  }

  const Graph& graph_;
  int budget_ = kMostNodes;
};

}  // namespace

Numbers Numbers::Only(double number) {
  return NumbersOf(Tensor::Scalar(ElementType::kF64, number));
}

Numbers Either(Numbers a, const Numbers& b) {
  a.least = std::min(a.least, b.least);
  a.most = std::max(a.most, b.most);
  a.has_minus_infinity |= b.has_minus_infinity;
  a.evidence.insert(a.evidence.end(), b.evidence.begin(), b.evidence.end());
  return a;
}

Numbers Sum(Numbers a, const Numbers& b) {
  const double least = a.least + b.least;
  const double most = a.most + b.most;
  a = Either(std::move(a), b);
  a.least = least;
  a.most = most;
  return a;
}

Numbers Times(Numbers numbers, double factor) {
  if (factor < 0 && numbers.has_minus_infinity) return {};
  if (factor < 0) std::swap(numbers.least, numbers.most);
  numbers.least *= factor;
  numbers.most *= factor;
  return numbers;
}

Numbers NumbersIn(const Value& value, const Graph& graph) {
  return Reader(graph).Read(&value);
}

}  // namespace graphir::attention
