// What a module's format asks of every pipeline, whatever the target. The
// built-in formats lie with their targets.

#ifndef GRAPHIR_LIB_PASS_FORMAT_H_
#define GRAPHIR_LIB_PASS_FORMAT_H_

#include <optional>
#include <string>

#include "graphir/pass/pass.h"
#include "lib/check/excerpt.h"

namespace graphir {

class Format {
 public:
  static const Format& Of(const Module& module);

  virtual ~Format() = default;

  // What runs ahead of all passes, if anything.
  virtual std::optional<Pass> FirstPass(const Target& target) const = 0;
  // For a module that passes have changed: mends its declarations, and gives
  // what must still run on it, if anything.
  virtual std::optional<Pass> Conclude(Module& module) const = 0;
  // For a new node of the format's own operators that declares no types:
  // declares those that can be found.
  virtual void DeclareTypes(Node&) const {}
  // Why a rewrite must not be made although it keeps the numbers, as when it
  // would lose a quantisation.
  virtual std::optional<std::string> HarmOf(
      const check::PendingRewrite& rewrite) const = 0;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_FORMAT_H_
