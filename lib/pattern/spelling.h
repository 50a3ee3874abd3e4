// The spellings of a node that a pattern takes to be equal.

#ifndef GRAPHIR_LIB_PATTERN_SPELLING_H_
#define GRAPHIR_LIB_PATTERN_SPELLING_H_

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"

namespace graphir::pattern::internal {

// The most that a number is off by if it is written with six digits.
inline constexpr double kSixDigits = 5e-6;

// A node of another domain as a standard operator, if it is one.
std::optional<StandardCall> AsStandardCall(const Node& node);
// A pattern may name a node by this operator, or by the node's own.
Op MeantOp(const Node& node);

// Later opsets have turned some attributes into inputs, as Pad's `pads`. A
// pattern may name the attribute at any opset.
bool BecameInput(Op op, std::string_view attribute);
// `node` with those inputs as attributes. They must be known.
std::optional<StandardCall> WithInputsAsAttributes(const Node& node);
// The reverse, if that is where `opset` has them. 0 stands for the newest.
void MoveAttributesToInputs(NodeSpec& spec, int64_t opset,
                            absl::FunctionRef<Value*(Tensor)> add_constant);

// What `node` means by leaving an attribute out, if its schema says.
std::optional<Attribute> SchemaDefault(const Node& node, std::string_view name);
// Whether two values of an attribute of `node` mean the same, as the axes -1
// and 1 of a matrix do.
bool MeanTheSame(const Attribute& a, const Attribute& b, const Node& node,
                 std::string_view name);

bool AreSameAttributes(const Attributes& a, const Attributes& b);

// The one number in `operand` of the elementwise `user`. It may have many
// elements, if another operand already has the result's shape.
std::optional<ScalarView> ViewNumber(const Value& operand, const Node& user);
// Whether `found` is `expected`, as exporters and people write numbers.
bool IsNearly(double found, double expected, double relative_error);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_SPELLING_H_
