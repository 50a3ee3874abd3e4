// The inputs that a model may be given, and the places among them where
// mistakes tend to show.

#ifndef GRAPHIR_LIB_CHECK_INPUT_SPACE_H_
#define GRAPHIR_LIB_CHECK_INPUT_SPACE_H_

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "graphir/ops/input_shapes.h"
#include "lib/support/hash_tables.h"

namespace graphir::check {

struct InputSpec {
  std::string key;
  // A tensor or a sequence of tensors, of known rank. Each size is a number or
  // a formula over the symbols of its InputSpace.
  Type type;
  // Of a shape tensor: such formulas for its elements.
  std::optional<std::vector<Dim>> elements = {};
  // Of an input that stands for a constant: the data of that constant.
  std::optional<Tensor> weights = {};

  // If its elements become indices, the length of the axis that they index.
  std::optional<Dim> indexed_length = {};
  // The source uses them as indices unguarded, so it fails on any out of range.
  bool must_be_index = false;
  // Usually holds 1 for each token and 0 for padding.
  bool is_padding_mask = false;
  // Is added to attention scores, or selects among them.
  bool is_score_mask = false;
  bool is_tested_for_nan = false;
  // Is the right operand of a matrix product or a convolution.
  bool is_filter = false;
  // Its integers stand for real numbers, so all of them are usual.
  bool is_quantized = false;

  // Whether a recipe decides its elements.
  bool is_drawn() const { return !elements && !weights; }
  const Type& tensor_type() const {
    return type.is_tensor() ? type : type.item();
  }
  absl::Status CheckCanBeMadeUp() const;
};

// A number for each symbol of an InputSpace.
using Sizes = std::vector<int64_t>;

class InputSpace {
 public:
  struct Symbol {
    Dim dim;
    // If not 0, the symbol stands in for this static size, which would be
    // costly to try.
    int64_t true_size = 0;
    // It is an element of a shape tensor, and no input's size.
    bool is_element = false;
  };

  // The inputs of an entry of `module` that have no default. Types must have
  // been inferred.
  static absl::StatusOr<InputSpace> OfModel(const Module& module,
                                            const std::string& signature,
                                            const InputShapes& shapes);

  // Declares a symbol that is not met in the usual way, through AddInput.
  void AddSymbol(const Symbol& symbol);
  // Gives each unknown element of a shape tensor a symbol of its own.
  void AddInput(InputSpec input);
  // Learns what an entry of `module` does with the inputs, and which constants
  // it holds. The entry must have these inputs. The source comes first.
  absl::Status Study(const Module& module, const std::string& signature = "");

  std::span<const InputSpec> inputs() const { return inputs_; }
  std::span<const Symbol> symbols() const { return symbols_; }
  std::optional<size_t> IndexOf(Dim symbol) const;
  bool IsStandIn(size_t symbol) const { return symbols_[symbol].true_size > 0; }
  // The magnitudes of the small constants and the float attributes, and the
  // first whole numbers that the results of Casts cannot hold.
  std::span<const double> constants() const { return constants_; }
  // The integers that a size may be compared with.
  const std::set<int64_t>& size_bounds() const { return size_bounds_; }

  // Nothing if the formula has no value, as for a broadcast of 2 and 3.
  std::optional<int64_t> ValueOf(Dim dim, const Sizes& sizes) const;
  std::optional<std::vector<int64_t>> DimsOf(const InputSpec& input,
                                             const Sizes& sizes) const;
  // Over all inputs. Infinite if some size or element has no value.
  double CountElements(const Sizes& sizes) const;

 private:
  void NoteConstant(double number);
  void NoteSizeBound(int64_t number);
  void NoteCast(const Node& node);
  void StudyNumbers(const Node& node);

  std::vector<InputSpec> inputs_;
  std::vector<Symbol> symbols_;
  HashMap<Dim, size_t> symbol_indices_;
  std::vector<double> constants_;
  std::set<int64_t> size_bounds_;
  bool has_studied_source_ = false;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_INPUT_SPACE_H_
