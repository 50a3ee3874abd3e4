#include "passes/approximate/quantize/dense_input.h"

#include <algorithm>
#include <cmath>

namespace graphir::approximate {

// Each reader counts alike, however large its weights are.
Matrix DenseInput::SomeWeights() const {
  constexpr int64_t kMostRows = 256;
  const int64_t share = std::max<int64_t>(kMostRows / std::ssize(readers_), 1);
  Matrix some;
  for (const Layer* reader : readers_) {
    const Matrix all = reader->ReadWeights();
    double squares = 0;
    for (const float weight : all.numbers)
      squares += static_cast<double>(weight) * weight;
    const double usual =
        squares > 0
            ? std::sqrt(squares / static_cast<double>(all.numbers.size()))
            : 1;
    some.columns = all.columns;
    for (int64_t n = 0; n < all.rows;
         n += (all.rows - 1) / share + 1, ++some.rows) {
      for (const float weight : all.row(n))
        some.numbers.push_back(static_cast<float>(weight / usual));
    }
  }
  return some;
}

const Smoothing& DenseInput::SmoothingFor(const Grid& grid,
                                          InputRounding rounding) {
  const auto [found, is_new] =
      smoothings_.try_emplace({grid.bits, grid.block_size, rounding});
  if (is_new && !seen_.empty())
    found->second = Smoothing(SomeWeights(), seen_, grid, rounding);
  return found->second;
}

}  // namespace graphir::approximate
