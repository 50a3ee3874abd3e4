// LSTM as UNIDIRECTIONAL_SEQUENCE_LSTM, one for each direction.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

// The inputs of the standard LSTM.
enum class LstmInput : uint8_t {
  kX,
  kW,
  kR,
  kB,
  kLengths,
  kFirstOutput,
  kFirstCell,
  kPeepholes
};

// The builtin has input, forget, cell and output; these are ONNX's places.
constexpr int64_t kGateOrder[] = {0, 2, 3, 1};
constexpr int64_t kNumGates = std::ssize(kGateOrder);

class LstmLayer {
 public:
  explicit LstmLayer(const Writer& w) : w_(w) {
    // LiteRT sets aside the memory of a variable before it knows every size.
    const Ints sizes = SizesOf(w.input(0));
    RequireWellFormed(sizes.size() == 3);
    steps_ = sizes[0];
    batch_ = sizes[1];
    features_ = sizes[2];
    directions_ = At(SizesOf(w.input(2)), 0);
    hidden_ = At(SizesOf(w.input(2)), 2);
    Require(Product({steps_, batch_, features_, hidden_}) > 0,
            "needs an empty tensor");
    RequirePlainCell();
  }

  Values Write() const {
    const std::string way = w_.String("direction", "forward");
    RequireWellFormed(directions_ == (way == "bidirectional" ? 2 : 1));
    Values all;
    Values last;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const bool backwards = way == "reverse" || direction == 1;
      const auto in_order = [&](Value* x) {
        return backwards ? w_.Call("REVERSE_V2", {x, w_.Int32s({0})}, x->type())
                         : x;
      };
      Value* outputs = Run(in_order(w_.input(0)), direction);
      last.push_back(w_.Slice(outputs, 0, steps_ - 1, 1));
      all.push_back(in_order(outputs));
    }
    Values results = {w_.Reshape(w_.Concat(std::move(all), 1),
                                 {steps_, directions_, batch_, hidden_}),
                      w_.Concat(std::move(last), 0)};
    results.resize(w_.node().outputs().size());
    return results;
  }

 private:
  Value* Given(LstmInput input) const {
    return w_.node().input(static_cast<size_t>(input));
  }

  void RequirePlainCell() const {
    w_.Ignore("hidden_size");
    Require(w_.node().outputs().size() <= 2,
            "needs its last cell state, which the builtin does not return");
    Require(!Given(LstmInput::kPeepholes) && !w_.Flag("input_forget") &&
                !w_.Flag("layout") && !w_.node().attributes().Find("clip"),
            "needs peepholes, coupled gates, a clip or the batch first");
    const Value* lengths = Given(LstmInput::kLengths);
    Require(!lengths || ViewInts(*lengths) == Ints(batch_, steps_),
            "needs sequence lengths, which the builtin lacks");
    const auto names = w_.Get<std::vector<std::string>>("activations", {});
    for (size_t i = 0; i < names.size(); ++i) {
      Require(absl::EqualsIgnoreCase(names[i], i % 3 == 0 ? "Sigmoid" : "Tanh"),
              "needs the activation ", names[i]);
    }
  }

  // Block `index` of `whole`, which is a run of blocks of these sizes.
  Value* Block(Value* whole, int64_t index, const Ints& sizes) const {
    const int64_t length = Product(sizes);
    Value* rows = w_.Reshape(whole, {Product(SizesOf(whole)) / length, length});
    RequireWellFormed(index < SizesOf(rows).front());
    return w_.Reshape(w_.Slice(rows, 0, index, 1), sizes);
  }

  Value* Zeros(const Ints& sizes) const {
    return w_.Broadcast(w_.Number(w_.input(0), 0), sizes);
  }

  Value* Bias(int64_t direction, int64_t gate) const {
    Value* both = Given(LstmInput::kB);
    if (!both) return Zeros({hidden_});
    const int64_t first = 2 * kNumGates * direction + gate;
    return w_.Map("ADD", {Block(both, first, {hidden_}),
                          Block(both, first + kNumGates, {hidden_})});
  }

  // The builtin updates its states in place, and LiteRT keeps them from one run
  // to the next. So in each run an operator first writes them afresh: MAXIMUM,
  // as LiteRT computes many others just once if their operands are constant.
  Value* State(LstmInput input, int64_t direction) const {
    const Ints sizes = {batch_, hidden_};
    Value* first =
        Given(input) ? Block(Given(input), direction, sizes) : Zeros(sizes);
    Value* variable = w_.Map("MAXIMUM", {first, first});
    variable->set_notes({.format_fields = {{"circle.is_variable", "1"}}});
    variable->set_pinned(true);
    return variable;
  }

  Value* Run(Value* x, int64_t direction) const {
    constexpr size_t kNumPeepholes = 3;
    constexpr size_t kNumOfProjection = 2;
    constexpr size_t kNumNorms = 4;
    Values inputs = {x};
    for (const auto& [input, columns] :
         {std::pair(LstmInput::kW, features_), {LstmInput::kR, hidden_}}) {
      for (const int64_t gate : kGateOrder) {
        inputs.push_back(Block(Given(input), kNumGates * direction + gate,
                               {hidden_, columns}));
      }
    }
    inputs.resize(inputs.size() + kNumPeepholes);
    for (const int64_t gate : kGateOrder)
      inputs.push_back(Bias(direction, gate));
    inputs.resize(inputs.size() + kNumOfProjection);
    inputs.push_back(State(LstmInput::kFirstOutput, direction));
    inputs.push_back(State(LstmInput::kFirstCell, direction));
    inputs.resize(inputs.size() + kNumNorms);
    return w_
        .Add({Op(kDomain, "UNIDIRECTIONAL_SEQUENCE_LSTM"),
              std::move(inputs),
              {{"fused_activation_function", "TANH"}, {"time_major", 1}}},
             {TypeLike(x, {steps_, batch_, hidden_})})
        .front();
  }

  const Writer& w_;
  int64_t steps_;
  int64_t batch_;
  int64_t features_;
  int64_t directions_;
  int64_t hidden_;
};

}  // namespace

Values LowerLstm(Writer& w) {
  for (const Value* input : w.node().inputs()) {
    Require(!input || IsInteger(ElementOf(input)) ||
                (ElementOf(input) == ElementType::kF32 && IsPlain(*input)),
            "needs a type other than f32");
  }
  RequireWellFormed(w.input(1) != nullptr);
  return LstmLayer(w).Write();
}

}  // namespace graphir::circle::lowering
