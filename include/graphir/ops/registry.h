// What is known of each operator. A host teaches graphir its own:
//
//   auto registry = std::make_shared<OpRegistry>(OpRegistry::Of(module));
//   registry->Register(Op("acme", "Clamp"), {
//       .effect = Effect::kNone,
//       .infer_types = [](TypeContext& c) { c.set_result(0, c.input(0)); },
//       .traits = {Trait::kElementwise}});
//   module.set_op_registry(registry);

#ifndef GRAPHIR_OPS_REGISTRY_H_
#define GRAPHIR_OPS_REGISTRY_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

namespace internal {
struct TypeContextAccess;
}

// What running a node does besides computing its outputs from its inputs.
// Later ones permit less.
enum class Effect : uint8_t {
  kNone,
  kRandom,   // Two runs give different outputs.
  kUnknown,  // It may do anything, such as write a file.
};

// What a type rule reads and writes. It borrows the node and the results, and
// lasts for one call of the rule, as do the references that it gives.
class TypeContext {
 public:
  const Node& node() const { return node_; }
  // Unknown for an omitted input, and for one past the end.
  const Type& input(size_t index) const;
  // Ignored for an output that the node does not have.
  void set_result(size_t index, Type type);

  // ViewDims of an input; nothing for an omitted one.
  std::optional<std::vector<Dim>> elements(size_t index) const;
  // The elements of the first output, or one that stands for all. Call it after
  // set_result: it is ignored unless that output is a shape tensor.
  void set_elements(std::vector<Dim> elements);

 private:
  friend struct internal::TypeContextAccess;
  TypeContext(const Node& node, std::span<Type> results)
      : node_(node), results_(results) {}

  const Node& node_;
  std::span<Type> results_;
  std::optional<std::vector<Dim>> elements_;
};

// It must leave unknown what it cannot establish, malformed nodes included. It
// must not change the module, and is called from each thread whose module
// shares its registry.
using TypeRule = std::function<void(TypeContext&)>;

// Counts a node's arithmetic, as CountOperations describes. Like a type rule,
// it must leave unknown what it cannot establish.
using OperationRule = std::function<Dim(const Node&)>;

// What passes and checks ask about an operator, in place of its name.
enum class Trait : uint8_t {
  // Each element of its one result is a function of its operands' elements at
  // that place, with NumPy's broadcasting.
  kElementwise,
  kCompares,  // Two operands, to give bools.
  // It does no arithmetic on floats, so all runtimes agree on any number.
  kNoArithmetic,
  // Each element of its results is one of its data operand, as in Gather.
  kSelects,
  kReshapes,  // It selects all elements, in their order.
  kJoins,     // Each element of its result is one of some operand.
  kReadsOnlyShape,
  kReduces,         // Over the axes that ViewAxes gives.
  kAppliesWeights,  // It sums products of its first operand and the others.
  kCommutes,        // The order of its operands does not matter.
};

// What an operand stands for. The checks make up inputs to suit.
enum class Role : uint8_t {
  kOther,
  kIndices,    // Into the data operand, along the attribute `axis`.
  kShape,      // The sizes of the result.
  kPartSizes,  // Of the results, along one axis.
  kScores,     // Logits, or what is added to them, where -inf hides an entry.
};

// A standard operator that computes the same from the same operands.
struct StandardForm {
  Op op;
  Attributes attributes = {};
};

struct OpInfo {
  Effect effect = Effect::kUnknown;
  // If it is empty or leaves the first output's type unknown, the registry's
  // schemas are asked.
  TypeRule infer_types = {};
  // The first version of its domain that has it.
  int64_t since_version = 1;
  // Before this version, a node that looks the same computes something else, as
  // Softmax does before 13. There it is neither matched nor emitted.
  int64_t meaning_since_version = 1;
  // All inputs have one element type, as Add's do.
  bool inputs_share_element_type = false;
  // Outputs that may be omitted with no change to the others.
  std::vector<size_t> droppable_outputs = {};
  // Register adds those that the given ones imply: what reshapes also selects.
  std::vector<Trait> traits = {};
  // For each operand, up to the last that has one.
  std::vector<Role> roles = {};
  size_t data_operand = 0;
  // For another name of a standard operator. Patterns and views then read its
  // nodes as that one, unless it gives nothing for a node.
  std::function<std::optional<StandardForm>(const Node&)> as_standard = {};
  // Not needed for an operator that is elementwise, reduces or only moves.
  OperationRule count_operations = {};

  bool Has(Trait trait) const;
};

// A format's full specification of its operators, consulted for what OpInfo
// does not say. It must be safe to call from several threads. Methods that are
// added later will have a default.
class OpSchemas {
 public:
  virtual ~OpSchemas() = default;

  virtual void InferTypes(TypeContext& context) const = 0;
  // Why `node` breaks its operator's specification at its graph's opset. OK for
  // an operator that has none.
  virtual absl::Status Validate(const Node& node) const = 0;
  // What `node` means by leaving the attribute out, if there is a default.
  virtual std::optional<Attribute> DefaultAttribute(
      const Node& node, std::string_view name) const = 0;
  // A module whose only function computes `node` from other operators, if the
  // specification has such a definition. The node's input types must be known.
  virtual std::optional<Module> Define(const Node& node) const = 0;
};

// Copyable. Modules share one, so it must not change once a module has it.
class OpRegistry {
 public:
  // The standard operators, graphir's, and those of the built-in targets; no
  // schemas. It lasts until the process ends.
  static const OpRegistry& Builtin();
  // Valid until the module is destroyed or given another.
  static const OpRegistry& Of(const Module& module);

  // Replaces what was known of `op`.
  void Register(Op op, OpInfo info);
  // Null for an unknown operator. It lasts as long as the registry, and
  // Register changes it in place.
  const OpInfo* Find(Op op) const;

  // Sorted by their names. O(operators).
  std::vector<Op> OpsWith(Trait trait) const;

  // May be null. It lasts as long as the registry, or until set_schemas.
  const OpSchemas* schemas() const { return schemas_.get(); }
  void set_schemas(std::shared_ptr<const OpSchemas> schemas) {
    schemas_ = std::move(schemas);
  }

 private:
  std::unordered_map<Op, OpInfo> infos_;
  std::shared_ptr<const OpSchemas> schemas_;
};

// What the registry of its module knows of `node`'s operator. Null if nothing,
// or if a function of the module has taken that operator's name. It lasts as
// long as OpRegistry::Of's result.
const OpInfo* FindOpInfo(const Node& node);
bool HasTrait(const Node& node, Trait trait);
Role RoleOf(const Node& node, size_t operand);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_REGISTRY_H_
