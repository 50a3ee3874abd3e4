// Attributes, to C and from it.

#ifndef GRAPHIR_BINDINGS_C_ATTRIBUTES_H_
#define GRAPHIR_BINDINGS_C_ATTRIBUTES_H_

#include "bindings/c/handles.h"
#include "graphir/c_api.h"
#include "graphir/ir/attribute.h"

namespace graphir::c {

// For an attribute of a node of `module`. It lasts as long as `lender`.
graphir_attribute LendAttribute(const NamedAttribute& attribute,
                                const Module& module, Lender& lender);

Attributes ReadAttributes(const graphir_attribute* attributes, size_t count);

}  // namespace graphir::c

#endif  // GRAPHIR_BINDINGS_C_ATTRIBUTES_H_
