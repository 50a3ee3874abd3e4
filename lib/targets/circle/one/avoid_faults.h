// The last step for a Circle file, after which neither onert nor onert-micro
// gives wrong numbers without an error.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_ONE_AVOID_FAULTS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_ONE_AVOID_FAULTS_H_

#include "graphir/pass/pass.h"

namespace graphir::circle {

// Mends each node that has one of the faults in faults.h. If a fault of onert
// remains, this fails and names the node. If a fault of onert-micro alone
// remains, this keeps that runtime from loading the model.
Pass::Result AvoidFaultsOfOne(PassContext& context);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_ONE_AVOID_FAULTS_H_
