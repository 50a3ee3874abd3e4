// GRU and LSTM.

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "kernels/cuda/backend/operators.h"

namespace graphir::cuda {
namespace {

// A node's operands and results, which may have the batch first.
class RecurrentCall {
 public:
  // `activations` are the defaults for one direction.
  RecurrentCall(Call& call, const std::vector<std::string_view>& activations)
      : call_(call), batch_first_(call.args.Flag("layout")) {
    const auto* names = call.args.Find<std::vector<std::string>>("activations");
    for (size_t i = 0; names && i < names->size(); ++i) {
      if (!absl::EqualsIgnoreCase((*names)[i],
                                  activations[i % activations.size()]))
        cpu::Unsupported("an activation other than the default");
    }
  }

  // Those that both cells have.
  RecurrentArgs Arguments() {
    const cpu::Args& args = call_.args;
    const Tensor x = Swapped(args[0]);
    const int64_t directions = args[2].dims()[0];
    const int64_t hidden = args.Int("hidden_size", args[2].dims()[2]);
    const std::string direction = args.String("direction", "forward");
    const Tensor* lengths = args.Optional(4);
    y_ = call_.Make({x.dims()[0], directions, x.dims()[1], hidden});
    return {.type = call_.type(),
            .direction = direction == "forward"   ? Direction::kForward
                         : direction == "reverse" ? Direction::kReverse
                                                  : Direction::kBoth,
            .clip = args.Float("clip", std::numeric_limits<float>::infinity()),
            .steps = x.dims()[0],
            .batch = x.dims()[1],
            .features = x.dims()[2],
            .hidden = hidden,
            .x = call_.Upload(x),
            .w = call_.Upload(args[1]),
            .r = call_.Upload(args[2]),
            .bias = call_.UploadOptional(3),
            .lengths =
                lengths ? call_.UploadAs<int32_t>(ElementType::kI32, *lengths)
                        : nullptr,
            .initial = InitialState(5),
            .y = y_.data,
            .last = NewLastState()};
  }

  const void* InitialState(size_t input) {
    const Tensor* state = call_.args.Optional(input);
    return state ? call_.Upload(Swapped(*state)) : nullptr;
  }

  // For the node's next output.
  void* NewLastState() {
    return states_
        .emplace_back(call_.Make(Ints(y_.dims.begin() + 1, y_.dims.end())))
        .data;
  }

  void Return() const {
    const Tensor all = call_.Download(y_);
    call_.args.Return(batch_first_ ? cpu::Transposed(all, {2, 0, 1, 3}) : all);
    for (size_t i = 0; i < states_.size(); ++i)
      call_.args.Return(Swapped(call_.Download(states_[i])), i + 1);
  }

 private:
  Tensor Swapped(const Tensor& tensor) const {
    return batch_first_ ? cpu::Transposed(tensor, {1, 0, 2}) : tensor;
  }

  Call& call_;
  bool batch_first_;
  Result y_{};
  std::vector<Result> states_;
};

void RunGru(Call& call) {
  RecurrentCall node(call, {"sigmoid", "tanh"});
  RecurrentArgs gru = node.Arguments();
  gru.linear_before_reset = call.args.Flag("linear_before_reset");
  gru.workspace = call.Allocate(GruWorkspaceBytes(gru));
  Call::Check(Gru(gru, call.blas(), call.stream()));
  node.Return();
}

void RunLstm(Call& call) {
  RecurrentCall node(call, {"sigmoid", "tanh", "tanh"});
  RecurrentArgs lstm = node.Arguments();
  lstm.input_forget = call.args.Flag("input_forget");
  lstm.initial_memory = node.InitialState(6);
  lstm.peepholes = call.UploadOptional(7);
  lstm.last_memory = node.NewLastState();
  lstm.workspace = call.Allocate(LstmWorkspaceBytes(lstm));
  Call::Check(Lstm(lstm, call.blas(), call.stream()));
  node.Return();
}

}  // namespace

OperatorTable RecurrentOperators() {
  return {{Op("GRU"), {RunGru}}, {Op("LSTM"), {RunLstm}}};
}

}  // namespace graphir::cuda
