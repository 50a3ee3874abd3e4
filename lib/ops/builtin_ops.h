// The contents of OpRegistry::Builtin.

#ifndef GRAPHIR_LIB_OPS_BUILTIN_OPS_H_
#define GRAPHIR_LIB_OPS_BUILTIN_OPS_H_

#include <string_view>
#include <unordered_map>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"

namespace graphir {

// Facts about operators, each stated for a space-separated list of names.
class OpTable : public std::unordered_map<Op, OpInfo> {
 public:
  // The domain of the names from here on.
  void set_domain(std::string_view domain) { domain_ = domain; }

  void Add(std::string_view names, const OpInfo& info);
  // The rest are for operators that have been added.
  void Edit(std::string_view names, const std::function<void(OpInfo&)>& edit);
  void SetTypeRule(std::string_view names, const TypeRule& rule);
  void SetOperationRule(std::string_view names, const OperationRule& rule);
  void AddTrait(std::string_view names, Trait trait);
  void SetRole(std::string_view names, size_t operand, Role role);

 private:
  std::string_view domain_;
};

OpTable StandardOps();

// Each is defined in the file of its name, and builds on those before it.
void AddTypeRules(OpTable& table);
void AddLayoutTypeRules(OpTable& table);
void AddLayerTypeRules(OpTable& table);
void AddElementRules(OpTable& table);
void AddOperationRules(OpTable& table);

// The rule of an operator whose first result has the type of its first input.
void InferLikeInput(TypeContext& c);
// The rules for operands that broadcast. The result has their element type, or
// for a predicate is of bools.
void InferBroadcast(TypeContext& c);
void InferPredicate(TypeContext& c);

// The results of a MatMul, and of a Gather along `axis`, in any element type.
Type MatMulType(const Type& a, const Type& b, ElementType element);
Type GatherType(const Type& data, const Type& indices, int64_t axis,
                ElementType element);

// For operands that are joined along an axis.
void InferJoin(TypeContext& c, int64_t along);
// For the first input with these sizes, of which one may be -1. Unless
// `allow_zero`, a 0 copies the input's size.
void InferReshapeTo(TypeContext& c, std::vector<Dim> sizes, bool allow_zero);
// The elements that `range` takes of the first input, if that is a shape
// tensor.
void SelectElements(TypeContext& c, const SliceView::Range& range);

// The result's sizes for a Conv or a pool with static sizes, under any
// `auto_pad`. Empty if the node is malformed.
std::vector<Dim> WindowDims(const TypeContext& c);
// For an attention's result and its present keys and values. The two attributes
// count heads. The past keys are input `past`, and the past values follow them.
void InferAttention(TypeContext& c, std::string_view query_heads,
                    std::string_view key_heads, size_t past);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_BUILTIN_OPS_H_
