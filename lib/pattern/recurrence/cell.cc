#include "lib/pattern/recurrence/cell.h"

#include <cstdint>
#include <functional>
#include <iterator>
#include <ranges>
#include <utility>

#include "graphir/ops/views.h"
#include "lib/pattern/recurrence/blend.h"

namespace graphir::recurrence {
namespace {

// Biases are allocated before any weights confirm the number of units, so that
// needs a bound. The weights of a GRU this wide would be 48 GiB.
constexpr int64_t kWidestState = 1 << 16;

// The input of an activation, times `scale`.
struct Preactivation {
  Columns columns;
  double scale;

  friend bool operator==(const Preactivation&, const Preactivation&) = default;
};

class CellReader {
 public:
  CellReader(const Formula& formula, const Value& anchor,
             const IndexScope& scope)
      : formula_(&formula),
        scope_(&scope),
        cell_{
            Values(formula.states.size()),
            Values(formula.states.size()),
            {},
            {anchor.type().element_type(), anchor.type().dims().back().size()}},
        found_(formula.activations.size()) {}

  bool has_state() const {
    return std::ranges::any_of(cell_.states, std::identity());
  }

  // Takes in the blend of `state`, and those within its activations.
  MaybeMiss AddBlend(size_t state, const BlendMatch& match) {
    const Blend& blend = formula_->blends[state];
    cell_.outputs[state] = match.output;
    if (blend.state) cell_.states[*blend.state] = match.state;
    for (size_t i = 0; i < match.atoms.size(); ++i) {
      const auto [value, is_flipped] = match.atoms[i];
      const Activation& activation =
          formula_->activations[blend.activations[i]];
      const auto columns =
          value ? ReadActivation(activation.op, value, *scope_) : std::nullopt;
      if (!columns) continue;
      if (!activation.arguments.empty()) {
        if (MaybeMiss miss =
                Note(blend.activations[i], {*columns, is_flipped ? -1.0 : 1}))
          return miss;
        continue;
      }
      Value& next = *MatrixOrigin(columns->input, *scope_);
      const Blend& inner = formula_->blends[activation.of_state];
      const auto within = HasColumns(next, cell_.weights.units)
                              ? MatchBlend(*formula_, inner, next, *scope_)
                              : std::nullopt;
      if (!within)
        return Miss(next, inner.text, KindOf(next) + " of another form");
      if (MaybeMiss miss = AddBlend(activation.of_state, *within)) return miss;
    }
    return std::nullopt;
  }

  // An activation comes after the gates within it, so this goes backwards.
  OrMiss<Cell> ReadWeights(Value* hidden_state) const {
    CellReader reader = *this;
    if (formula_->hidden_state)
      reader.cell_.states[*formula_->hidden_state] = hidden_state;
    for (size_t i = found_.size(); i-- > 0;) {
      const std::optional<Preactivation> input = reader.found_[i];
      if (MaybeMiss miss =
              input ? reader.ReadArgument(formula_->activations[i], *input)
                    : std::nullopt)
        return *std::move(miss);
    }
    if (reader.cell_.inputs.empty())
      return Miss(*cell_.outputs[0], "an input beside the state", "none");
    return std::move(reader.cell_);
  }

 private:
  MaybeMiss Note(size_t activation, Preactivation input) {
    if (found_[activation].value_or(input) != input)
      return Miss(*input.columns.input,
                  "one gate " + formula_->activations[activation].text,
                  "a second");
    found_[activation] = input;
    return std::nullopt;
  }

  MaybeMiss ReadArgument(const Activation& activation, Preactivation input) {
    OrMiss<AffineForm> form = ReadAffineForm(
        input.columns, cell_.weights.units, input.scale, cell_.states, *scope_);
    if (!form) return form.miss();
    std::ranges::copy(form->projections, std::back_inserter(cell_.projections));
    const auto suits = [&](const Argument& each) {
      return each.gate.has_value() == form->gate.has_value();
    };
    for (const Argument& each : activation.arguments) {
      for (const Layer* layer : {&each.plain, &each.gated}) {
        if (!layer->name.empty())
          cell_.weights.layers[layer->name] = {
              nullptr, {}, std::vector<double>(cell_.weights.units)};
      }
    }
    MaybeMiss miss;
    for (const Argument& argument : activation.arguments) {
      if (!suits(argument) && std::ranges::any_of(activation.arguments, suits))
        continue;
      CellReader trial = *this;
      miss = trial.Fit(*form, argument, input.columns);
      if (miss) continue;
      *this = std::move(trial);
      break;
    }
    return miss;
  }

  MaybeMiss Fit(const AffineForm& form, const Argument& argument,
                Columns input) {
    std::optional<std::string> fault = Fit(form.plain, argument.plain);
    if (!fault && argument.gate) fault = Fit(form.gated, argument.gated);
    if (form.gate && !argument.gate) fault = "a sum that a gate scales";
    if (fault) return Miss(*input.input, argument.text, *std::move(fault));
    return form.gate && argument.gate ? Note(*argument.gate, {*form.gate, 1})
                                      : std::nullopt;
  }

  // Returns what is amiss.
  std::optional<std::string> Fit(const AffineSum& sum, const Layer& layer) {
    LayerWeights weights{&layer,
                         std::vector<std::vector<Block>>(layer.operands.size()),
                         sum.bias};
    for (const auto& [source, matrix, scale] : sum.products) {
      LayerOperand role;
      for (size_t i = 0; source.value && i < cell_.states.size(); ++i) {
        // Two states may start as one value, which then may be the hidden one.
        const bool may_be =
            !formula_->hidden_state ||
            std::ranges::count(layer.operands, LayerOperand{i, {}}) > 0;
        if (cell_.states[i] == source.value && may_be) role.state = i;
      }
      for (const LayerOperand& operand : layer.operands) {
        const auto gate = operand.gate && operand.state
                              ? GateOn(cell_.states[*operand.state], source)
                              : std::nullopt;
        if (!gate || !operand.gate) continue;
        if (Note(*operand.gate, {*gate, 1})) return "a second gate";
        role = operand;
      }
      const auto operand = std::ranges::find(layer.operands, role);
      if (operand == layer.operands.end())
        return role.state
                   ? "a plain product of " + formula_->states[*role.state]
                   : "an input in the place of a state";
      weights.blocks[operand - layer.operands.begin()].push_back(
          {matrix, scale, role.state ? 0 : ColumnOf(source)});
    }
    for (size_t i = 0; i < layer.operands.size(); ++i) {
      const std::optional<size_t> state = layer.operands[i].state;
      if (!state || !cell_.states[*state] || !weights.blocks[i].empty())
        continue;
      if (!ConstantMatrix::Read(cell_.states[*state], *scope_))
        return "no product of " + formula_->states[*state];
      cell_.is_folded = true;
    }
    cell_.weights.layers[layer.name] = std::move(weights);
    return std::nullopt;
  }

  // The gate in `gate * state`.
  std::optional<Columns> GateOn(const Value* state,
                                const Source& source) const {
    const Node* node = source.value ? source.value->producer() : nullptr;
    const auto product = node ? ViewArithmetic(*node) : std::nullopt;
    if (!product || product->op != ops::kMul) return std::nullopt;
    for (const auto& [gate, other] : {std::pair(product->lhs, product->rhs),
                                      std::pair(product->rhs, product->lhs)}) {
      const bool is_state = state ? MatrixOrigin(other, *scope_) == state
                                  : ReadSplat(other, *scope_) == 0;
      if (is_state && HasColumns(*gate, cell_.weights.units))
        return ReadGate(gate, *scope_);
    }
    return std::nullopt;
  }

  // Where `source` lies in the input, to which it is added if it is new.
  int64_t ColumnOf(const Source& source) {
    int64_t column = 0;
    for (const Source& input : cell_.inputs) {
      if (input.IsSameAs(source)) return column;
      column += input.shape.columns;
    }
    cell_.inputs.push_back(source);
    cell_.weights.input_size += source.shape.columns;
    return column;
  }

  const Formula* formula_;
  const IndexScope* scope_;
  Cell cell_;
  std::vector<std::optional<Preactivation>> found_;  // By activation.
};

}  // namespace

Dim StaticRows(const Cell& cell) {
  const std::optional<MatrixShape> shape = AsMatrix(*cell.outputs[0]);
  return shape && shape->rows.is_static() ? shape->rows : Dim();
}

OrMiss<std::vector<Cell>> ReadCells(const Formula& formula, const Node& node,
                                    const IndexScope& scope) {
  std::vector<Cell> cells;
  Value* anchor = node.output(0);
  if (StandardOp(node) != formula.anchor_activation().op ||
      !Applies(node, node.op()) || !node.input(0) || !anchor ||
      !IsFloat(anchor->type().element_type()) || !AsMatrix(*anchor) ||
      anchor->type().dims().back().size() > kWidestState) {
    return cells;
  }
  const std::optional<BlendMatch> blend = FindBlend(formula, *anchor, scope);
  if (!blend) return cells;
  CellReader reader(formula, *anchor, scope);
  const MaybeMiss miss = reader.AddBlend(0, *blend);
  OrMiss<Cell> plain = miss ? OrMiss<Cell>(*miss) : reader.ReadWeights(nullptr);
  // Any gated activation looks like a step from a zero state.
  if (!plain && reader.has_state()) return plain.miss();
  if (!plain) return cells;
  for (const Source& input : std::views::reverse(plain->inputs)) {
    if (!formula.hidden_state || !input.value ||
        input.shape.columns != plain->weights.units)
      continue;
    if (OrMiss<Cell> cell = reader.ReadWeights(input.value))
      cells.push_back(std::move(*cell));
  }
  cells.push_back(std::move(*plain));
  return cells;
}

}  // namespace graphir::recurrence
