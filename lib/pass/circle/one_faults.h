// Rewrites the forms of builtins for which onert or onert-micro give wrong
// numbers and no error.

#ifndef GRAPHIR_LIB_PASS_CIRCLE_ONE_FAULTS_H_
#define GRAPHIR_LIB_PASS_CIRCLE_ONE_FAULTS_H_

#include "graphir/pass/pass.h"

namespace graphir::circle {

// Fails, and names the nodes, if one has no right form.
Pass::Result AvoidFaultsOfOne(PassContext& context);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_PASS_CIRCLE_ONE_FAULTS_H_
