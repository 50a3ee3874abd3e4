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
  void AddBlend(size_t state, const BlendMatch& match) {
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
        Note(blend.activations[i], {*columns, is_flipped ? -1.0 : 1});
        continue;
      }
      Value& next = *MatrixOrigin(columns->input, *scope_);
      const Blend& inner = formula_->blends[activation.of_state];
      const auto within = HasColumns(next, cell_.weights.units)
                              ? MatchBlend(*formula_, inner, next, *scope_)
                              : std::nullopt;
      if (!within) throw Missed(Miss(next, inner.text, "another formula"));
      AddBlend(activation.of_state, *within);
    }
  }

  // An activation comes after the gates within it, so this goes backwards.
  Cell ReadWeights(Value* hidden_state) const {
    CellReader reader = *this;
    if (formula_->hidden_state)
      reader.cell_.states[*formula_->hidden_state] = hidden_state;
    for (size_t i = found_.size(); i-- > 0;) {
      if (const std::optional<Preactivation> input = reader.found_[i])
        reader.ReadArgument(formula_->activations[i].arguments, *input);
    }
    Expect(!reader.cell_.inputs.empty(), *cell_.outputs[0],
           "an input beside the state", "none");
    return std::move(reader.cell_);
  }

 private:
  void Note(size_t activation, Preactivation input) {
    Expect(found_[activation].value_or(input) == input, *input.columns.input,
           "one gate " + formula_->activations[activation].text, "a second");
    found_[activation] = input;
  }

  // Of the alternatives, it takes the first that is gated as the graph is.
  void ReadArgument(const std::vector<Argument>& alternatives,
                    Preactivation input) {
    const AffineForm form = ReadAffineForm(input.columns, cell_.weights.units,
                                           input.scale, cell_.states, *scope_);
    std::ranges::copy(form.projections, std::back_inserter(cell_.projections));
    const Argument* taken = &alternatives.front();
    for (const Argument& each : std::views::reverse(alternatives)) {
      if (each.gate.has_value() == form.gate.has_value()) taken = &each;
      for (const Layer* layer : {&each.plain, &each.gated}) {
        if (!layer->name.empty())
          cell_.weights.layers[layer->name] = {
              nullptr, {}, std::vector<double>(cell_.weights.units)};
      }
    }
    const auto fail = [&](std::string found) {
      throw Missed(Miss(*input.columns.input, taken->text, std::move(found)));
    };
    if (form.gate && !taken->gate) fail("a sum that a gate scales");
    Fit(form.plain, taken->plain, fail);
    if (taken->gate) Fit(form.gated, taken->gated, fail);
    if (taken->gate && form.gate) Note(*taken->gate, {*form.gate, 1});
  }

  void Fit(const AffineSum& sum, const Layer& layer, const auto& fail) {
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
        Note(*operand.gate, {*gate, 1});
        role = operand;
      }
      const auto operand = std::ranges::find(layer.operands, role);
      if (operand == layer.operands.end())
        fail(role.state ? "a plain product of " + formula_->states[*role.state]
                        : "an input in the place of a state");
      weights.blocks[operand - layer.operands.begin()].push_back(
          {matrix, scale, role.state ? 0 : ColumnOf(source)});
    }
    for (size_t i = 0; i < layer.operands.size(); ++i) {
      const std::optional<size_t> state = layer.operands[i].state;
      if (!state || !cell_.states[*state] || !weights.blocks[i].empty())
        continue;
      if (!ConstantMatrix::Read(cell_.states[*state], *scope_))
        fail("no product of " + formula_->states[*state]);
      cell_.is_folded = true;
    }
    cell_.weights.layers[layer.name] = std::move(weights);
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

std::vector<Cell> ReadCells(const Formula& formula, const Node& node,
                            const IndexScope& scope,
                            std::optional<NearMiss>* miss) {
  Value* anchor = node.output(0);
  if (StandardOp(node) != formula.anchor_activation().op ||
      !Applies(node, node.op()) || !node.input(0) || !anchor ||
      !IsFloat(anchor->type().element_type()) || !AsMatrix(*anchor) ||
      anchor->type().dims().back().size() > kWidestState)
    return {};
  const std::optional<BlendMatch> blend = FindBlend(formula, *anchor, scope);
  if (!blend) return {};
  CellReader reader(formula, *anchor, scope);
  std::vector<Cell> cells;
  try {
    reader.AddBlend(0, *blend);
    cells = {reader.ReadWeights(nullptr)};
  } catch (const Missed& missed) {
    // Any gated activation looks like a step from a zero state.
    if (miss && reader.has_state()) *miss = missed.miss;
    return {};
  }
  for (const Source& input : std::vector(cells[0].inputs)) {
    if (!formula.hidden_state || !input.value ||
        input.shape.columns != cells[0].weights.units)
      continue;
    try {
      cells.insert(cells.begin(), reader.ReadWeights(input.value));
    } catch (const Missed&) {  // NOLINT(bugprone-empty-catch): it is an input.
    }
  }
  return cells;
}

}  // namespace graphir::recurrence
