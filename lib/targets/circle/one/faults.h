// The forms of builtins for which onert or onert-micro give wrong numbers and
// no error. A mend rewrites one into a form that both get right or refuse.
//
// They were found by running single operators in onert 0.2.0.dev250922, and in
// onert-micro of December 2025 without its assertions. onert-micro also ignores
// what its own validation finds in any operator but the last.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_ONE_FAULTS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_ONE_FAULTS_H_

#include <string_view>

#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {

struct Fault {
  std::string_view builtins;  // Their names, separated by spaces.
  std::string_view form;      // As in "CONV_2D with groups".
  bool is_in_onert;           // Otherwise only onert-micro has it.
  bool (*applies)(const Node&);
  // Null if there is no right form. What it writes may have other faults.
  Values (*mend)(Writer&);
};

// The first fault that `node` has, or null.
const Fault* FindFault(const Node& node);

// Rewrites a constant list of axes in the one spelling that both
// runtimes read rightly. Returns whether that changed the node.
bool RespellAxes(Node& node);

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_ONE_FAULTS_H_
