// How far the types that a file states can be trusted. They may be those of one
// example, and old files write rank 0 for an unknown one.

#include <algorithm>
#include <string>
#include <string_view>

#include "graphir/ir/module.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

bool IsDynamic(const Type& type) {
  return !std::ranges::all_of(type.dims(), &Dim::is_static);
}

// A file may mark an input as dynamic, and still give what follows from it the
// sizes of one example. Only some operators can make a dynamic size vanish.
bool MayHaveStaleSizes(const Node& node) {
  constexpr std::string_view kPicking[] = {
      "GATHER", "MEAN", "REDUCE_MAX", "SLICE", "STRIDED_SLICE", "SUM"};
  const std::string& name = node.op().name();
  if (name == "SHAPE") return false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (!input || !IsDynamic(input->type())) continue;
    const bool may_vanish =
        name == "WHILE" || (i == 0 && std::ranges::count(kPicking, name) > 0);
    if (!may_vanish || !IsDynamic(input->declared_type())) return true;
  }
  return false;
}

// The branches of an IF may differ in size, and a WHILE may change what it
// carries.
Type AsCalleesReturn(const Node& node, const Value& output) {
  Type type = output.declared_type();
  for (const NamedAttribute& attribute : node.attributes()) {
    const auto* reference = attribute.value.get_if<FunctionRef>();
    const Function* callee =
        reference && attribute.name != "cond_subgraph"
            ? node.graph().module().FindFunction(reference->op)
            : nullptr;
    if (!callee || output.index() >= callee->body().outputs().size()) continue;
    const Type& returned =
        callee->body().outputs()[output.index()].value().declared_type();
    if (returned.rank() == type.rank()) type = CommonType(type, returned);
  }
  return type;
}

Type TrustedType(const Value& value) {
  const Node* node = value.producer();
  if (!node) return value.declared_type();
  const Type type = AsCalleesReturn(*node, value);
  return MayHaveStaleSizes(*node) && !IsDynamic(type) ? type.WithoutSizes()
                                                      : type;
}

}  // namespace

Type WithStatedType(const Value& value, const Type& inferred) {
  const Type& declared = value.declared_type();
  if (!declared.is_known()) {
    const bool is_whole =
        inferred.rank() && inferred.element_type() != ElementType::kUnknown;
    return is_whole ? inferred : Type();
  }
  if (!declared.is_tensor() || (declared.is_static() && inferred == declared))
    return declared;
  // Such a file may also be too old to mark a size as dynamic.
  const bool is_old = value.graph().module().attributes().Find(kRanksUnstated);
  Type known = inferred.WithElementType(declared.element_type());
  if (known.rank() && (is_old || known.rank() != declared.rank())) return known;
  if (!known.rank()) {
    const bool is_given =
        value.producer() && value.producer()->inputs().empty();
    return is_old && declared.rank() == 0 && !is_given
               ? Type::UnrankedTensor(declared.element_type())
               : TrustedType(value);
  }
  const Type stated = TrustedType(value);
  auto next = stated.dims().begin();
  return known.MapDims([&](Dim dim) {
    const Dim size = *next++;
    // A file that marks some sizes of a tensor as dynamic means the others.
    const bool is_open =
        !dim.is_known() || (!dim.is_static() && IsDynamic(stated));
    return is_open && size.is_static() ? size : dim;
  });
}

}  // namespace graphir::circle
