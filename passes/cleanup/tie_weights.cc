#include "graphir/passes/tie_weights.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "graphir/targets/onnxruntime.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/simplify/rules.h"

namespace graphir {
namespace {

// A float matrix as it is stored, or its transpose.
class MatrixView {
 public:
  MatrixView(const Tensor& data, bool transposed)
      : bytes_(data.bytes()),
        element_(data.element_type()),
        width_(BitWidth(element_) / 8),
        rows_(data.dims()[transposed ? 1 : 0]),
        columns_(data.dims()[transposed ? 0 : 1]),
        row_step_(transposed ? 1 : columns_),
        column_step_(transposed ? rows_ : 1) {}

  using Shape = std::tuple<ElementType, int64_t, int64_t>;
  Shape shape() const { return {element_, rows_, columns_}; }

  // A few elements, which tell most matrices apart. They come from the middle,
  // as a table's first row is often zeros for padding.
  std::string Sample() const {
    constexpr int64_t kElements = 4;
    std::string sample;
    for (int64_t column = 0; column < std::min(columns_, kElements); ++column)
      sample += At(rows_ / 2, column);
    return sample;
  }

  // Requires one shape. It goes by bands of rows, which stay in the cache.
  bool HasBitsOf(const MatrixView& other) const {
    constexpr int64_t kBand = 64;
    for (int64_t first = 0; first < rows_; first += kBand) {
      const int64_t end = std::min(rows_, first + kBand);
      for (int64_t column = 0; column < columns_; ++column) {
        for (int64_t row = first; row < end; ++row) {
          if (At(row, column) != other.At(row, column)) return false;
        }
      }
    }
    return true;
  }

 private:
  std::string_view At(int64_t row, int64_t column) const {
    return {bytes_.data() + (row * row_step_ + column * column_step_) * width_,
            width_};
  }

  std::string_view bytes_;
  ElementType element_;
  size_t width_;
  int64_t rows_;
  int64_t columns_;
  int64_t row_step_;
  int64_t column_step_;
};

bool IsFloatMatrix(const Value& constant) {
  const Tensor* data = constant.initializer();
  return data && !constant.is_pinned() && data->rank() == 2 &&
         IsFloat(data->element_type()) && data->num_elements() > 0;
}

bool LooksUp(const Use& use) {
  return use.user() && use.index() == 0 && Applies(*use.user(), ops::kGather);
}

bool MultipliesMatrices(const Use& use) {
  const Node* user = use.user();
  return user && use.index() == 1 && user->input(0) &&
         user->input(0)->type().dims().size() >= 2 &&
         (Applies(*user, ops::kMatMul) || Applies(*user, ops::kGemm));
}

void ReplaceByTranspose(Value& weights, Value& table) {
  while (!weights.is_dead()) {
    Node& layer = *weights.uses().begin()->user();
    Node& transpose = layer.graph().AddNode(
        {ops::kTranspose, {&table}, {{"perm", Ints{1, 0}}}}, &layer);
    InferTypes(transpose);
    layer.SetInput(1, transpose.output(0));
  }
  weights.graph().EraseConstant(weights);
}

// Like the merging of equal constants, this compares every bit and is no
// Rewrite.
bool MergeTransposes(Graph& graph, PassContext& context) {
  HashMap<MatrixView::Shape, HashMap<std::string, Value*>> tables;
  std::vector<Value*> candidates;
  for (Value& constant : graph.constants()) {
    if (!IsFloatMatrix(constant) || constant.is_dead()) continue;
    if (std::ranges::any_of(constant.uses(), LooksUp)) {
      const MatrixView table(*constant.initializer(), false);
      tables[table.shape()].try_emplace(table.Sample(), &constant);
    } else if (std::ranges::all_of(constant.uses(), MultipliesMatrices)) {
      candidates.push_back(&constant);
    }
  }
  bool changed = false;
  for (Value* weights : candidates) {
    const MatrixView wanted(*weights->initializer(), true);
    const auto alike = tables.find(wanted.shape());
    if (alike == tables.end()) continue;
    const auto found = alike->second.find(wanted.Sample());
    if (found == alike->second.end()) continue;
    const Tensor& table = *found->second->initializer();
    const bool is_tied = wanted.HasBitsOf(MatrixView(table, false));
    table.buffer().Evict();
    weights->initializer()->buffer().Evict();
    if (!is_tied || !context.MayRewrite("tie.constant")) continue;
    context.NoteRewrite("tie.constant", *weights->uses().begin()->user());
    ReplaceByTranspose(*weights, *found->second);
    changed = true;
  }
  return changed;
}

Rule TransposeIntoMatMul() {
  using namespace pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x", {"a rank of at least 2", [](const Value& value) {
                                  return value.type().dims().size() >= 2;
                                }});
  const Pattern table = Input("table", IsConstant() && HasRank(2));
  const Pattern weights =
      Call(ops::kTranspose, {table}).With("perm", Ints{1, 0});
  return Rule("tie.matmul")
      .Match(Call(ops::kMatMul, {x, weights}))
      .Replace(Call(ort::kFusedMatMul, {x, table}).With("transB", 1))
      .Subject("tied layer");
}

Pass::Result Tie(PassContext& context) {
  if (!MayHaveOperator(context.module(), ops::kGather)) return false;
  bool changed = false;
  ForEachGraph(context.module(), [&](Graph& graph) {
    changed |= MergeTransposes(graph, context);
  });
  if (!changed) return false;
  std::vector<Rule> rules = {simplify::TransposeIntoGemm(1)};
  if (!context.target().legal.FormsOf(ort::kFusedMatMul).empty())
    rules.push_back(TransposeIntoMatMul());
  GRAPHIR_RETURN_IF_ERROR(ApplyRules(rules).Run(context).status());
  return true;
}

}  // namespace

Pass TieWeights() { return Pass("tie-weights", Tie).KeepingTypes(); }

}  // namespace graphir
