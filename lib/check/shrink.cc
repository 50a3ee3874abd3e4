#include "lib/check/shrink.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/eval/cpu/layout.h"
#include "lib/support/quote.h"

namespace graphir::check {
namespace {

constexpr int kMostShrinkingSteps = 200;
constexpr int64_t kMostListedElements = 8;
constexpr size_t kMostNamedInputs = 6;

bool IsUniform(const Tensor& tensor) {
  const std::string_view bytes = tensor.bytes();
  const size_t width = BitWidth(tensor.element_type()) / 8;
  return !bytes.empty() &&
         bytes.substr(width) == bytes.substr(0, bytes.size() - width);
}

Tensor FilledWith(const Tensor& like, double number) {
  return cpu::Broadcast(Tensor::Scalar(like.element_type(), number),
                        like.dims());
}

Tensor FilledWithElement(const Tensor& tensor, int64_t index,
                         const cpu::Ints& dims) {
  const Tensor flat = cpu::Reshaped(tensor, {tensor.num_elements()});
  return cpu::Broadcast(cpu::Reshaped(cpu::Sliced(flat, 0, index, 1), {}),
                        dims);
}

Tensor Mapped(const Tensor& tensor, const auto& number_at) {
  std::vector<double> numbers(tensor.num_elements());
  for (int64_t i = 0; i < tensor.num_elements(); ++i) numbers[i] = number_at(i);
  return Tensor::FromDoubles(tensor.element_type(), tensor.dims(), numbers);
}

// It does not round up to an infinity of `like`'s type.
double WithDigits(double number, int digits, const Tensor& like) {
  if (!std::isnormal(number)) return number;
  const double unit =
      std::pow(10, std::floor(std::log10(std::abs(number))) + 1 - digits);
  const double rounded = std::round(number / unit) * unit;
  const ElementType element = like.element_type();
  return IsFloat(element) && std::isinf(RoundTo(element, rounded)) ? number
                                                                   : rounded;
}

// The element of `input` that broadcasting would pair with the mismatch.
int64_t IndexBeside(const Mismatch& mismatch, const Tensor& input) {
  int64_t index = 0;
  int64_t stride = 1;
  int64_t rest = mismatch.index;
  auto size = input.dims().rbegin();
  for (auto whole = mismatch.dims.rbegin();
       whole != mismatch.dims.rend() && size != input.dims().rend();
       ++whole, ++size) {
    index += rest % *whole % *size * stride;
    rest /= *whole;
    stride *= *size;
  }
  return index;
}

class Shrinker {
 public:
  Shrinker(Failure failure, const InputSpace& space, Judge& judge,
           double most_work)
      : best_(std::move(failure)),
        space_(space),
        judge_(judge),
        most_work_(judge.work() + most_work) {}

  Failure Run() && {
    std::vector<std::string> keys;
    for (const InputSpec& input : space_.inputs()) {
      const Tensor* tensor = best_.inputs.at(input.key).tensor();
      if (input.is_drawn() && tensor && tensor->is_numeric() &&
          tensor->num_elements() > 0)
        keys.push_back(input.key);
    }
    // An elementwise site needs only the elements beside the mismatch.
    NamedData filled = best_.inputs;
    for (const std::string& key : keys) filled[key] = FilledBesideMismatch(key);
    if (CanGoOn()) Try(std::move(filled));
    for (size_t symbol = 0; symbol < space_.symbols().size(); ++symbol)
      ShrinkSize(symbol, keys);
    for (const std::string& key : keys) {
      if (!CanGoOn() || Input(key).num_elements() == 0) continue;
      if (!IsUniform(Input(key)) && !Fill(key)) RoundAndClear(key);
      if (IsUniform(Input(key))) SimplifyNumber(key);
    }
    return std::move(best_);
  }

 private:
  bool CanGoOn() const {
    return steps_ < kMostShrinkingSteps && judge_.work() < most_work_;
  }

  Tensor Input(const std::string& key) const {
    return *best_.inputs.at(key).tensor();
  }

  // Keeps `inputs`, and returns true, if they fail in the same way.
  bool Try(NamedData inputs) {
    ++steps_;
    absl::StatusOr<Judgement> judgement = judge_.Try(inputs, most_work_);
    if (!judgement.ok() || !judgement->mismatch() ||
        judgement->mismatch()->kind != best_.judgement.mismatch()->kind)
      return false;
    best_.inputs = std::move(inputs);
    best_.judgement = *std::move(judgement);
    return true;
  }

  bool Try(const std::string& key, Tensor tensor) {
    if (!CanGoOn()) return false;
    NamedData inputs = best_.inputs;
    inputs[key] = std::move(tensor);
    return Try(std::move(inputs));
  }

  // By bisection, to the least size from 1 up that still fails. Those of `keys`
  // that hold one number keep it.
  void ShrinkSize(size_t symbol, const std::vector<std::string>& keys) {
    if (!best_.trial) return;
    Trial trial = *best_.trial;
    int64_t passing = 0;
    for (int64_t size = 1; size < best_.trial->sizes[symbol] && CanGoOn();
         size = (passing + best_.trial->sizes[symbol]) / 2) {
      if (size == passing) return;
      trial.sizes[symbol] = size;
      absl::StatusOr<NamedData> inputs =
          judge_.source().MakeInputs(space_, trial);
      for (const std::string& key : keys) {
        if (!inputs.ok() || !IsUniform(Input(key))) continue;
        Datum& input = inputs->at(key);
        input = FilledWithElement(Input(key), 0, input.tensor()->dims());
      }
      if (inputs.ok() && Try(*std::move(inputs))) {
        best_.trial = trial;
      } else {
        passing = size;
      }
    }
  }

  Tensor FilledBesideMismatch(const std::string& key) const {
    return FilledWithElement(
        Input(key), IndexBeside(*best_.judgement.mismatch(), Input(key)),
        Input(key).dims());
  }

  bool Fill(const std::string& key) {
    return Try(key, FilledWith(Input(key), 0)) ||
           Try(key, FilledWith(Input(key), 1)) ||
           Try(key, FilledBesideMismatch(key));
  }

  // Rounds the elements, and sets to 0 as many as it can, by halves.
  void RoundAndClear(const std::string& key) {
    for (const int digits : {1, 2, 3}) {
      const Tensor tensor = Input(key);
      if (Try(key, Mapped(tensor, [&](int64_t i) {
                return WithDigits(tensor.DoubleAt(i), digits, tensor);
              })))
        break;
    }
    const auto clear = [&](int64_t first, int64_t last) {
      const Tensor tensor = Input(key);
      return Try(key, Mapped(tensor, [&](int64_t i) {
                   return i >= first && i < last ? 0 : tensor.DoubleAt(i);
                 }));
    };
    int64_t first = 0;
    for (int64_t last = Input(key).num_elements(); last - first > 1;) {
      const int64_t middle = (first + last) / 2;
      if (clear(middle, last)) {
        last = middle;
      } else if (clear(first, middle)) {
        first = middle;
      } else {
        return;
      }
    }
  }

  void SimplifyNumber(const std::string& key) {
    const double number = Input(key).DoubleAt(0);
    if (!std::isfinite(number)) return;
    std::vector<double> simpler = {0, 1};
    for (const double whole : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 100, 1000}) {
      if (whole <= std::abs(number))
        simpler.push_back(std::copysign(whole, number));
    }
    simpler.push_back(std::round(2 * number) / 2);
    for (const int digits : {1, 2, 3})
      simpler.push_back(WithDigits(number, digits, Input(key)));
    for (const double candidate : simpler) {
      if (candidate == number || Try(key, FilledWith(Input(key), candidate)))
        return;
    }
  }

  Failure best_;
  const InputSpace& space_;
  Judge& judge_;
  const double most_work_;
  int steps_ = 0;
};

// `with_type` is for an input whose sizes are part of the counterexample.
std::string DescribeInput(const Datum& datum, bool with_type) {
  const Tensor* tensor = datum.tensor();
  if (!tensor) return "a sequence";
  std::string type = tensor->type().ToString();
  const int64_t count = tensor->num_elements();
  if (!tensor->is_numeric() || count == 0) return type;
  if (IsUniform(*tensor))
    return absl::StrCat(with_type ? type + " of " : "", NumberText(*tensor, 0));
  std::vector<std::string> listed;
  int64_t least = 0;
  int64_t most = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double number = tensor->DoubleAt(i);
    if (number < tensor->DoubleAt(least)) least = i;
    if (number > tensor->DoubleAt(most)) most = i;
    if (count <= kMostListedElements) {
      listed.push_back(NumberText(*tensor, i));
    } else if (number != 0 && std::ssize(listed) <= kMostListedElements) {
      listed.push_back(absl::StrCat(NumberText(*tensor, i), " at ", i));
    }
  }
  if (count <= kMostListedElements)
    return absl::StrCat(type, " {", absl::StrJoin(listed, ", "), "}");
  if (std::ssize(listed) <= kMostListedElements / 2)
    return absl::StrCat(type, " of 0 with ", absl::StrJoin(listed, " and "));
  return absl::StrCat(type, " from ", NumberText(*tensor, least), " to ",
                      NumberText(*tensor, most));
}

}  // namespace

Failure Shrink(Failure failure, const InputSpace& space, Judge& judge,
               double most_work) {
  return Shrinker(std::move(failure), space, judge, most_work).Run();
}

std::string Describe(const Failure& failure, const InputSpace& space,
                     std::span<const std::string> names) {
  const Mismatch& mismatch = *failure.judgement.mismatch();
  const bool is_about_sizes = mismatch.kind == Mismatch::Kind::kShape ||
                              mismatch.kind == Mismatch::Kind::kError;
  std::vector<std::string> inputs;
  for (size_t i = 0; i < space.inputs().size(); ++i) {
    const InputSpec& input = space.inputs()[i];
    if (input.weights) continue;
    if (inputs.size() == kMostNamedInputs) {
      inputs.emplace_back("...");
      break;
    }
    const Datum& datum = failure.inputs.at(input.key);
    // A dynamic size that could not be shrunk to 1 is part of the cause.
    const auto goes_without_saying = [&](Dim dim, int64_t size) {
      return dim.is_static() || (size == 1 && !is_about_sizes);
    };
    const bool with_type =
        datum.tensor() &&
        !std::ranges::equal(input.type.dims(), datum.tensor()->dims(),
                            goes_without_saying);
    inputs.push_back(
        absl::StrCat(QuoteUnlessWord(names.empty() ? input.key : names[i]),
                     " = ", DescribeInput(datum, with_type)));
  }
  return absl::StrCat(
      failure.is_on_device ? "on the device: " : "",
      inputs.empty() ? "it" : absl::StrJoin(inputs, ", "), " gives ",
      mismatch.kind == Mismatch::Kind::kError ? "an error: "
                                              : mismatch.expected + " against ",
      mismatch.found,
      mismatch.kind == Mismatch::Kind::kPrecision
          ? ", by overflow or lost precision"
          : "");
}

}  // namespace graphir::check
