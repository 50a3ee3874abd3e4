#include "lib/pattern/recurrence/affine_form.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graphir/ops/dense_view.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::recurrence {
namespace {

constexpr int kMostNodes = 64;

const Op kSum("Sum");

[[noreturn]] void NotAffine(const Value& value) {
  throw Missed(Miss(value, "a dense layer or a bias"));
}

[[noreturn]] void Misshapen(const Value& value, std::string expected) {
  throw Missed(Miss(value, std::move(expected), value.type().ToString()));
}

// Whether it reverses `axis` and does nothing else.
bool Reverses(const SliceView& slice, size_t axis) {
  if (slice.ranges.size() != 1) return false;
  const SliceView::Range& range = slice.ranges.front();
  const Dim whole = slice.input->type().dims()[range.axis];
  return range.axis == axis && range.step == -1 && whole.is_known() &&
         range.Length(whole) == whole;
}

// How a value contributes to the form.
struct Term {
  int64_t width;  // How many columns the value must have.
  int64_t first;  // The first of them that is wanted.
  double scale;
  bool is_gated = false;
  // Set if the value is a whole sequence, shaped like `step->sequence` but for
  // its columns or with its rows run together, and only this step of it is
  // wanted.
  std::optional<TimeStep> step = {};

  Term Times(double factor) const {
    Term term = *this;
    term.scale *= factor;
    return term;
  }
};

class AffineReader {
 public:
  AffineReader(int64_t count, std::span<Value* const> states,
               const IndexScope& scope)
      : count_(count), states_(states), scope_(scope) {
    form_.plain.bias = form_.gated.bias = std::vector<double>(count);
  }

  AffineForm Finish() && { return std::move(form_); }

  void Add(Value* value, Term term) {
    value = term.step ? scope_.Origin(value) : MatrixOrigin(value, scope_);
    Expect(--budget_ >= 0, *value, "a short sum", "a long one");
    if (const auto bias = ConstantMatrix::Read(value, scope_))
      return AddBias(*value, *bias, term);
    if (!Fits(*value, term))
      Misshapen(*value, std::to_string(term.width) + " features a sample");
    if (const std::optional<Columns> part = ReadColumns(*value, scope_);
        part &&
        (!term.step || part->input->type().rank() == value->type().rank())) {
      term.width = part->input->type().dims().back().size();
      term.first += part->first;
      return Add(part->input, term);
    }
    const Node* node = value->producer();
    if (!node) NotAffine(*value);
    if (const auto dense = ViewDense(*node))
      return AddDense(*dense, std::nullopt, term);
    if (const auto arithmetic = ViewArithmetic(*node))
      return AddArithmetic(*value, *arithmetic, term);
    if (!Applies(*node, kSum) || std::ranges::count(node->inputs(), nullptr))
      return term.step ? AddSequence(*value, term) : AddStep(*value, term);
    for (Value* input : node->inputs()) Add(input, term);
  }

 private:
  static bool Fits(const Value& value, const Term& term) {
    if (!term.step) return HasColumns(value, term.width);
    const auto dims = value.type().dims();
    const auto whole = term.step->sequence->type().dims();
    const Dim rows = whole[0] * whole[1];
    return std::ranges::equal(
               dims, std::array<Dim, 3>{whole[0], whole[1], term.width}) ||
           (rows.is_known() &&
            std::ranges::equal(dims, std::array<Dim, 2>{rows, term.width}));
  }

  AffineSum& SumOf(const Term& term) {
    return term.is_gated ? form_.gated : form_.plain;
  }

  void AddBias(const Value& value, const ConstantMatrix& bias,
               const Term& term) {
    const bool is_scalar = bias.columns() == 1;
    if (!bias.HasEqualRows() || (!is_scalar && bias.columns() != term.width))
      Misshapen(value, "one bias for all samples");
    for (int64_t i = 0; i < count_; ++i) {
      SumOf(term).bias[i] +=
          term.scale * bias.At(0, is_scalar ? 0 : term.first + i);
    }
  }

  void AddArithmetic(const Value& value, const ArithmeticView& view,
                     Term term) {
    if (view.op == ops::kNeg) return Add(view.lhs, term.Times(-1));
    if (view.op == ops::kAdd || view.op == ops::kSub) {
      Add(view.lhs, term);
      return Add(view.rhs, term.Times(view.op == ops::kAdd ? 1 : -1));
    }
    if (view.op == ops::kDiv) {
      const double divisor = ReadSplat(view.rhs, scope_).value_or(0);
      if (divisor != 0) return Add(view.lhs, term.Times(1 / divisor));
    }
    if (view.op != ops::kMul) NotAffine(value);
    for (const auto& [factor, rest] :
         {std::pair(view.lhs, view.rhs), std::pair(view.rhs, view.lhs)}) {
      if (const std::optional<double> number = ReadSplat(factor, scope_);
          number && !ReadGate(rest, scope_))
        return Add(rest, term.Times(*number));
      std::optional<Columns> gate = ReadGate(factor, scope_);
      if (!gate || !HasColumns(*factor, term.width)) continue;
      gate->first += term.first;
      Expect(
          !term.is_gated && !term.step && (!form_.gate || form_.gate == gate),
          value, "one gate", "a second");
      form_.gate = gate;
      term.is_gated = true;
      return Add(rest, term);
    }
    NotAffine(value);
  }

  // Follows a step of a sequence into the dense layer that gave all steps.
  void AddStep(Value& value, Term term) {
    term.step = ReadTimeStep(&value, scope_);
    if (!term.step || term.step->axis > 1 ||
        term.step->sequence->type().rank() != 3)
      NotAffine(value);
    form_.projections.push_back(term.step->sequence);
    Add(term.step->sequence, term);
  }

  // What only a whole sequence goes through.
  void AddSequence(const Value& value, Term term) {
    const Node* node = value.producer();
    if (IsReshape(*node)) return Add(node->input(0), term);
    if (!term.step || value.type().rank() != 3) NotAffine(value);
    TimeStep& step = *term.step;
    if (const std::optional<SliceView> slice = ViewSlice(*node);
        slice && Reverses(*slice, step.axis)) {
      step.index = value.type().dims()[step.axis] - 1 - step.index;
      return Add(slice->input, term);
    }
    if (const std::optional<TransposeView> transpose = ViewTranspose(*node);
        transpose && transpose->input->type().rank() == 3 &&
        transpose->permutation == std::vector<int64_t>{1, 0, 2}) {
      step = {transpose->input, 1 - step.axis, step.index};
      return Add(transpose->input, term);
    }
    // PyTorch multiplies a transposed sequence by a copy of the weights for
    // each step.
    if (!Applies(*node, ops::kMatMul) || !node->input(0) || !node->input(1) ||
        node->input(0)->type().rank() != 3)
      NotAffine(value);
    AddDense({node->input(0), node->input(1)},
             step.axis == 0 ? step.index : Dim(), term);
  }

  // The sequence as it was before a reshape ran its rows together.
  Value* Unflattened(Value* sequence) const {
    sequence = scope_.Origin(sequence);
    for (int hop = 0; hop < kMostNodes && sequence->type().rank() != 3 &&
                      sequence->producer() && IsReshape(*sequence->producer());
         ++hop) {
      sequence = scope_.Origin(sequence->producer()->input(0));
    }
    return sequence;
  }

  void AddDense(const DenseView& dense, std::optional<Dim> page,
                const Term& term) {
    auto weights = ConstantMatrix::Read(dense.weights, scope_, page);
    if (!weights)
      throw Missed(Miss(*scope_.Origin(dense.weights), "constant weights"));
    // The operator would hold each of its elements.
    Expect(!weights->IsBroadcast(), *dense.weights, "stored weights",
           "broadcast ones");
    if (!dense.transposed) weights = weights->Transposed();
    Term share = term.Times(dense.scale);
    share.width = weights->columns();
    Value* input = term.step ? Unflattened(dense.input) : dense.input;
    if (weights->rows() != term.width || !Fits(*input, share) ||
        (term.step && input->type().rank() != 3))
      Misshapen(*input, "an input that fits its weights");
    AddProducts(input, weights->Rows(term.first, count_), share);
    if (dense.bias) Add(dense.bias, term.Times(dense.bias_scale));
  }

  // The matrices that `value` puts side by side, if it does.
  static std::vector<Value*> PartsOf(const Value& value) {
    const Node* node = value.producer();
    const auto concat = node && std::ssize(node->inputs()) <= kMostNodes
                            ? ViewConcat(*node)
                            : std::nullopt;
    const size_t last = value.type().dims().size() - 1;
    if (!concat || NormalizeAxis(concat->axis, value.type()) != last) return {};
    int64_t total = 0;
    for (const Value* part : concat->inputs) {
      const std::optional<MatrixShape> shape = AsMatrix(*part);
      if (!shape) return {};
      total += shape->columns;
    }
    if (!HasColumns(value, total)) return {};
    return {concat->inputs.begin(), concat->inputs.end()};
  }

  void AddProducts(Value* input, const ConstantMatrix& weights,
                   const Term& term) {
    if (std::optional<TimeStep> step = term.step) {
      step->sequence = input;
      const Dim rows = input->type().dims()[1 - step->axis];
      SumOf(term).products.push_back(
          {{nullptr, step, {rows, weights.columns()}}, weights, term.scale});
      return;
    }
    input = MatrixOrigin(input, scope_);
    if (ReadSplat(input, scope_) == 0) return;
    const std::vector<Value*> parts = PartsOf(*input);
    if (parts.empty() || std::ranges::count(states_, input) > 0 ||
        std::ssize(parts) > budget_) {
      const Source source{input, ReadTimeStep(input, scope_),
                          AsMatrix(*input).value_or(MatrixShape())};
      SumOf(term).products.push_back({source, weights, term.scale});
      return;
    }
    budget_ -= std::ssize(parts);
    int64_t first = 0;
    for (Value* part : parts) {
      const int64_t columns = part->type().dims().back().size();
      AddProducts(part, weights.Columns(first, columns), term);
      first += columns;
    }
  }

  const int64_t count_;
  const std::span<Value* const> states_;
  const IndexScope& scope_;
  int64_t budget_ = kMostNodes;
  AffineForm form_;
};

}  // namespace

AffineForm ReadAffineForm(Columns columns, int64_t count, double scale,
                          std::span<Value* const> states,
                          const IndexScope& scope) {
  const std::optional<MatrixShape> shape = AsMatrix(*columns.input);
  if (!shape || columns.first + count > shape->columns)
    Misshapen(*columns.input, std::to_string(count) + " features a sample");
  AffineReader reader(count, states, scope);
  reader.Add(columns.input, {shape->columns, columns.first, scale});
  return std::move(reader).Finish();
}

}  // namespace graphir::recurrence
