// How views and inference read the operators of a format that has its own.
// The built-in dialects lie with their targets.

#ifndef GRAPHIR_LIB_OPS_DIALECT_H_
#define GRAPHIR_LIB_OPS_DIALECT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graphir/ir/module.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/dense_view.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/quantization.h"

namespace graphir {

using DimsReader = std::function<std::optional<std::vector<Dim>>(Value&)>;

struct SliceReading {
  SliceView view;
  // Whether the result lacks some of the axes that were cut to one element.
  bool drops_axes = false;
};
// ViewSlice, for a caller that knows more about the bounds than inference does.
std::optional<SliceReading> ReadSlice(const Node& node, const DimsReader& read);

// A standard operator that computes the same from a node's first inputs. The
// other inputs are constants, and have become attributes.
struct StandardCall {
  Op op;
  size_t num_inputs;
  Attributes attributes = {};
  // What the standard operator's other attributes default to.
  Attributes defaults = {};
};

// A dialect's files state the type of every tensor. Each method gives nothing
// for a node that it cannot describe.
class Dialect {
 public:
  // Each is null for the standard operators. A value has a dialect if its notes
  // say more about it than its type does.
  static const Dialect* Of(const Module& module);
  static const Dialect* Of(const Node& node);
  static const Dialect* Of(const Value& value);

  virtual ~Dialect() = default;

  // The operators for which views need only the operands and `axis`.
  enum class Form : uint8_t {
    kOther,
    // It cuts its first operand, whatever its shape, into rows as long as those
    // of its second, and gives a row for each.
    kDenseOfRows,
    kGather,
    kReshape,
    kSquare,
    kStack,
    kUnstack,
    kUpdateSlice,  // Of a whole, a part, and the place where that starts.
  };
  virtual Form FormOf(const Node& node) const = 0;

  // For the nodes that OpInfo::as_standard does not cover.
  virtual std::optional<StandardCall> AsStandardCall(
      const Node& node) const = 0;
  virtual std::optional<Ints> AxesOf(const Node& node) const = 0;
  virtual std::optional<Ints> PermutationOf(const Node& node) const = 0;
  virtual std::optional<SplitView> AsSplit(const Node& node) const = 0;
  virtual std::optional<SliceReading> AsSlice(const Node& node,
                                              const DimsReader& read) const = 0;
  // Completes `view`, which has the node's operands.
  virtual std::optional<DenseView> AsDense(const Node& node,
                                           DenseView view) const = 0;
  // A loop that tests before each trip.
  struct While {
    Graph* test = nullptr;
    Graph* body = nullptr;
  };
  virtual While AsWhile(const Node& node) const = 0;

  virtual std::optional<Quantization> QuantizationOf(
      const Value& value) const = 0;
  // Whether runs may change it in place.
  virtual bool IsVariable(const Value& value) const = 0;

  // The functions that a node runs on its inputs from `first_argument` on.
  struct Callees {
    std::vector<const Function*> all = {};
    size_t first_argument = 0;
    // The one that runs on its own results. Without it, the node's results are
    // those of any one callee.
    const Function* loop_body = nullptr;
  };
  virtual Callees CalleesOf(const Node& node) const = 0;

  // What follows from a value's operands, completed by what the file states.
  virtual Type WithStated(const Value& value, const Type& inferred) const = 0;

  // The part of StripMetadata that is not in notes. Returns whether there was
  // any.
  virtual bool StripMetadata(Module& module) const = 0;
};

inline bool HasForm(const Node& node, Dialect::Form form) {
  const Dialect* dialect = Dialect::Of(node);
  return dialect && dialect->FormOf(node) == form;
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_DIALECT_H_
