#include "lib/pattern/speller.h"

#include <cmath>
#include <utility>

#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "lib/pattern/expr.h"

namespace graphir::pattern::internal {

bool Holds(ElementType element, double number) {
  const double stored = Tensor::Scalar(element, number).DoubleAt(0);
  return stored == number ||
         (graphir::IsFloat(element) &&
          std::abs(stored - number) <= Epsilon(element) / 2 * std::abs(number));
}

Value* Speller::Sum(std::vector<Part> terms) {
  return Join(std::move(terms), ops::kAdd, ops::kSub, ops::kNeg);
}

Value* Speller::Product(Factors factors, ElementType element) {
  std::vector<Part>& parts = factors.parts;
  if (OneIn(2)) GatherPowers(parts, element);

  double coefficient = 1;
  for (const double number : factors.numbers) coefficient *= number;
  for (const double number : factors.divisors) coefficient /= number;
  if (factors.numbers.size() + factors.divisors.size() > 1 &&
      Holds(element, coefficient) && OneIn(2)) {
    factors.numbers = {coefficient};
    factors.divisors.clear();
  }
  // A 1 is needed only where there would be no node without it.
  if (parts.size() > 1 || (parts.size() == 1 && parts.front().inverse))
    std::erase(factors.numbers, 1);
  if (factors.negated && !factors.numbers.empty() && OneIn(2)) {
    factors.numbers.front() *= -1;
    factors.negated = false;
  }
  for (const double number : factors.numbers)
    parts.push_back(SpellNumber(number, false, element));
  for (const double number : factors.divisors)
    parts.push_back(SpellNumber(number, true, element));

  if (factors.negated && OneIn(2)) {
    Value*& value = parts[Below(parts.size())].value;
    value = Emit(ops::kNeg, {value});
    factors.negated = false;
  }
  Value* product =
      Join(std::move(parts), ops::kMul, ops::kDiv, ops::kReciprocal);
  return factors.negated ? Emit(ops::kNeg, {product}) : product;
}

Part Speller::Draw(std::vector<Part>& parts) {
  std::swap(parts[Below(parts.size())], parts.back());
  const Part part = parts.back();
  parts.pop_back();
  return part;
}

Value* Speller::Emit(Op op, std::vector<Value*> inputs) const {
  Node& node = builder_.Create({op, std::move(inputs)});
  InferTypes(node);
  return node.output(0);
}

Value* Speller::Join(std::vector<Part> parts, Op join, Op join_inverse,
                     Op invert) {
  // At most one, as the matcher looks through only a few. Numbers have their
  // own spellings.
  Part& part = parts[Below(parts.size())];
  if (part.inverse && part.value->kind() != Value::Kind::kConstant && OneIn(2))
    part = {Emit(invert, {part.value})};
  while (parts.size() > 1) {
    Part a = Draw(parts);
    Part b = Draw(parts);
    if (a.inverse && !b.inverse) std::swap(a, b);
    const Op op = a.inverse == b.inverse ? join : join_inverse;
    parts.push_back({Emit(op, {a.value, b.value}), a.inverse});
  }
  const Part whole = parts.front();
  return whole.inverse ? Emit(invert, {whole.value}) : whole.value;
}

// `x / c` may become `x * (1/c)`. A number that comes again is spelt alike, as
// two roundings of it would make a ratio that is not exactly 1.
Part Speller::SpellNumber(double number, bool inverse, ElementType element) {
  const bool may_invert = std::isnormal(number) && Holds(element, 1 / number);
  const bool invert =
      inverted_numbers_.try_emplace(std::abs(number), OneIn(2)).first->second &&
      may_invert;
  return {
      builder_.Constant(Tensor::Scalar(element, invert ? 1 / number : number)),
      inverse != invert};
}

void Speller::GatherPowers(std::vector<Part>& parts, ElementType element) {
  for (size_t i = 0; i < parts.size(); ++i) {
    int power = 1;
    for (size_t j = parts.size() - 1; j > i && power < kMaxPower; --j) {
      if (parts[j].value == parts[i].value &&
          parts[j].inverse == parts[i].inverse && !OneIn(3)) {
        parts.erase(parts.begin() + static_cast<ptrdiff_t>(j));
        ++power;
      }
    }
    if (power == 1) continue;
    if (parts[i].inverse && OneIn(2)) power = -power;
    Value* exponent = builder_.Constant(Tensor::Scalar(element, power));
    parts[i] = {Emit(ops::kPow, {parts[i].value, exponent}),
                parts[i].inverse && power > 0};
  }
}

}  // namespace graphir::pattern::internal
