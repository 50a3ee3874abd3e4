// Gives a model's inputs fixed sizes.
//
//   absl::Status status = FixInputShapes(module, {{"image", {1, 3, 64, 64}}});

#ifndef GRAPHIR_OPS_INPUT_SHAPES_H_
#define GRAPHIR_OPS_INPUT_SHAPES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// By the name of an input. A size that is given for a symbol also holds for
// that symbol in the inputs that are not named.
using InputShapes = std::map<std::string, std::vector<int64_t>>;
// In such a shape: the axis stays as it is declared.
inline constexpr int64_t kDeclaredSize = -1;

// Declares those shapes on the main graph, infers anew, and adds the sizes that
// follow to the declared types of its outputs. Fails for a name that it lacks,
// and for a shape that contradicts the declared one, which ApplyEdits can give.
// A failure changes nothing. Like InferTypes, it invalidates references to
// types.
absl::Status FixInputShapes(Module& module, const InputShapes& shapes);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_INPUT_SHAPES_H_
