// Writes float sums and products in a random order and grouping.
//
// It shares no code with the matcher's normal form, so that a mistake there
// does not cancel out.

#ifndef GRAPHIR_LIB_PATTERN_SPELLER_H_
#define GRAPHIR_LIB_PATTERN_SPELLER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "graphir/ir/builder.h"

namespace graphir::pattern::internal {

// Whether `element` holds `number` to its full precision.
bool Holds(ElementType element, double number);

// An operand of a sum or a product.
struct Part {
  Value* value;
  bool inverse = false;  // It is subtracted, or divided by.
};

struct Factors {
  std::vector<Part> parts = {};
  std::vector<double> numbers = {};
  std::vector<double> divisors = {};
  bool negated = false;
};

class Speller {
 public:
  Speller(Graph& graph, uint64_t seed) : builder_(graph), random_(seed) {}

  bool OneIn(size_t count) { return Below(count) == 0; }

  // Both need at least one operand.
  Value* Sum(std::vector<Part> terms);
  Value* Product(Factors factors, ElementType element);

 private:
  // The standard's distributions differ between libraries.
  size_t Below(size_t count) { return random_() % count; }
  Part Draw(std::vector<Part>& parts);
  Value* Emit(Op op, std::vector<Value*> inputs) const;
  Value* Join(std::vector<Part> parts, Op join, Op join_inverse, Op invert);
  Part SpellNumber(double number, bool inverse, ElementType element);
  void GatherPowers(std::vector<Part>& parts, ElementType element);

  Builder builder_;
  std::mt19937_64 random_;
  std::map<double, bool> inverted_numbers_;
};

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_SPELLER_H_
