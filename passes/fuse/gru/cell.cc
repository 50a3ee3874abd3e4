#include "passes/fuse/gru/cell.h"

#include <cstdint>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/fuse/gru/blend.h"

namespace graphir::gru {
namespace {

// Biases are allocated before any weights confirm the hidden size, so it needs
// a bound. The weights of a GRU this wide would be 48 GiB.
constexpr int64_t kWidestState = 1 << 16;

class CellReader {
 public:
  CellReader(const Blend& blend, const Value& candidate,
             const IndexScope& scope)
      : blend_(blend),
        scope_(scope),
        cell_{blend.output,
              blend.state,
              {},
              {candidate.type().element_type(),
               candidate.type().dims().back().size()}} {}

  OrMiss<Cell> Read(Value& candidate_input) && {
    // 1 - sigmoid(a) is sigmoid(-a).
    MaybeMiss miss =
        ReadSigmoid(kUpdate, blend_.gate, blend_.is_gate_flipped ? -1 : 1);
    if (!miss) miss = ReadCandidate(candidate_input);
    if (!miss && reset_) miss = ReadSigmoid(kReset, *reset_, 1);
    if (!miss && cell_.inputs.empty())
      miss = Miss(candidate_input, "an input beside the state", "none");
    if (miss) return *std::move(miss);
    return std::move(cell_);
  }

 private:
  OrMiss<AffineForm> ReadForm(Columns columns, double scale) {
    OrMiss<AffineForm> form = ReadAffineForm(columns, cell_.weights.hidden_size,
                                             scale, cell_.state, scope_);
    if (form) {
      cell_.projections.insert(cell_.projections.end(),
                               form->projections.begin(),
                               form->projections.end());
    }
    return form;
  }

  bool IsState(const Source& source) const {
    return cell_.state && source.value == cell_.state;
  }

  bool AccountsForState(const GateWeights& gate) {
    if (!cell_.state || !gate.state.empty()) return true;
    cell_.is_folded = ConstantMatrix::Read(cell_.state, scope_).has_value();
    return cell_.is_folded;
  }

  // The gate in `gate * state`.
  std::optional<Columns> GateOnState(const Source& source) const {
    const Node* node = source.value ? source.value->producer() : nullptr;
    const auto product = node ? ViewArithmetic(*node) : std::nullopt;
    if (!product || product->op != ops::kMul) return std::nullopt;
    for (const auto& [gate, other] : {std::pair(product->lhs, product->rhs),
                                      std::pair(product->rhs, product->lhs)}) {
      const bool is_state = cell_.state
                                ? MatrixOrigin(other, scope_) == cell_.state
                                : ReadSplat(other, scope_) == 0;
      if (is_state && HasColumns(*gate, cell_.weights.hidden_size))
        return ReadGate(gate, scope_);
    }
    return std::nullopt;
  }

  void AddInput(GateWeights& gate, const Product& product) {
    int64_t first_column = 0;
    for (const Source& input : cell_.inputs) {
      if (input.IsSameAs(product.source)) break;
      first_column += input.shape.columns;
    }
    if (first_column == cell_.weights.input_size) {
      cell_.inputs.push_back(product.source);
      cell_.weights.input_size += product.source.shape.columns;
    }
    gate.input.push_back({product.weights, product.scale, first_column});
  }

  MaybeMiss ReadSigmoid(Gate role, Columns columns, double scale) {
    OrMiss<AffineForm> form = ReadForm(columns, scale);
    if (!form) return form.miss();
    if (form->gate)
      return Miss(*columns.input, "a plain sum", "one that a gate scales");
    GateWeights& gate = cell_.weights.gates[role];
    for (const Product& product : form->plain.products) {
      if (IsState(product.source)) {
        gate.state.push_back({product.weights, product.scale, 0});
      } else {
        AddInput(gate, product);
      }
    }
    gate.bias = std::move(form->plain.bias);
    if (AccountsForState(gate)) return std::nullopt;
    return Miss(*columns.input, "a gate that reads the state",
                "one that does not");
  }

  MaybeMiss ReadCandidate(Value& input) {
    OrMiss<AffineForm> form = ReadForm({&input, 0}, 1);
    if (!form) return form.miss();
    GateWeights& gate = cell_.weights.gates[kCandidate];
    reset_ = form->gate;
    for (const Product& product : form->gated.products) {
      if (!cell_.state) {
        return Miss(*cell_.output, "z * h + (1 - z) * n",
                    "a state that is not weighed against the candidate");
      }
      if (!IsState(product.source))
        return Miss(input, "a reset of the state", "one of something else");
      gate.state.push_back({product.weights, product.scale, 0});
    }
    for (const Product& product : form->plain.products) {
      if (IsState(product.source))
        return Miss(input, "a state that is reset", "one that is not");
      const std::optional<Columns> reset = GateOnState(product.source);
      if (!reset) {
        AddInput(gate, product);
        continue;
      }
      if (form->gate || (reset_ && reset_ != reset))
        return Miss(input, "one reset gate", "a second");
      reset_ = reset;
      gate.state.push_back({product.weights, product.scale, 0});
    }
    gate.bias = std::move(form->plain.bias);
    cell_.weights.gated_bias = std::move(form->gated.bias);
    cell_.weights.reset_after = form->gate.has_value();
    if (AccountsForState(gate)) return std::nullopt;
    return Miss(input, "a state that is reset", "none");
  }

  const Blend& blend_;
  const IndexScope& scope_;
  Cell cell_;
  std::optional<Columns> reset_;
};

}  // namespace

Dim StaticRows(const Cell& cell) {
  const std::optional<MatrixShape> shape = AsMatrix(*cell.output);
  return shape && shape->rows.is_static() ? shape->rows : Dim();
}

std::optional<OrMiss<Cell>> ReadCell(const Node& node,
                                     const IndexScope& scope) {
  Value* candidate = node.output(0);
  if (StandardOp(node) != ops::kTanh || !Applies(node, node.op()) ||
      !node.input(0) || !candidate ||
      !IsFloat(candidate->type().element_type()) || !AsMatrix(*candidate) ||
      candidate->type().dims().back().size() > kWidestState) {
    return std::nullopt;
  }
  const std::optional<Blend> blend = FindBlend(*candidate, scope);
  if (!blend) return std::nullopt;
  OrMiss<Cell> cell =
      CellReader(*blend, *candidate, scope).Read(*node.input(0));
  // Any gated activation looks like a step from a zero state.
  if (!cell && !blend->state && cell.miss().at != Describe(*blend->output))
    return std::nullopt;
  return cell;
}

}  // namespace graphir::gru
