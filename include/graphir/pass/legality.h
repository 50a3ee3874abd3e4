// Which nodes a runtime can run, as a table.
//
//   Legality legal;
//   legal.Allow(Op("Relu"));
//   legal.Allow(Op("Conv"), {.types = {ElementType::kF32}, .max_rank = 4});

#ifndef GRAPHIR_PASS_LEGALITY_H_
#define GRAPHIR_PASS_LEGALITY_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

// One way in which an operator may be used. The default allows any.
struct OpForm {
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  // The element types of the data operand, and of the first result. The data
  // operand is the first, unless OpInfo::data_operand names another, as it does
  // for Where. An empty list allows any type.
  std::vector<ElementType> types = {};
  std::vector<ElementType> result_types = {};
  // Of the standard domain, in the model.
  int64_t min_opset = 0;
  int64_t max_opset = kNoLimit;
  // Of the data operand.
  int64_t min_rank = 0;
  // Of every operand and result. An unknown rank is past any limit.
  int64_t max_rank = kNoLimit;
  // Omitted ones do not count.
  int64_t max_inputs = kNoLimit;
  int64_t max_outputs = kNoLimit;
  // The positions of operands that must be constants, and that must not.
  std::vector<size_t> constant_inputs = {};
  std::vector<size_t> variable_inputs = {};
  // The values that each of these attributes may have. One that a node leaves
  // out counts as its default, and is illegal if it has none.
  std::map<std::string, std::vector<Attribute>> attributes = {};
};

// A copyable value; copies share the table until one changes.
class Legality {
 public:
  // A node needs to fit only one of its operator's forms.
  void Allow(Op op, OpForm form = {});

  // Then all is legal. After the first Allow, only what is listed is.
  bool empty() const { return !forms_; }
  // The span lasts until Allow.
  std::span<const OpForm> FormsOf(Op op) const;
  // Sorted by name.
  std::vector<Op> operators() const;

  // What `node` needs that the table lacks, such as "Conv for f16". Nothing if
  // it is legal, as a Constant always is. Its types must be inferred.
  std::optional<std::string> Lack(const Node& node) const;
  // The same if the model had another opset.
  std::optional<std::string> Lack(const Node& node, int64_t opset) const;

 private:
  std::shared_ptr<std::unordered_map<Op, std::vector<OpForm>>> forms_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_LEGALITY_H_
