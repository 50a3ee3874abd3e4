// Python functions, in the forms that the library calls.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_CALLBACKS_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_CALLBACKS_H_

#include <chrono>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/python/native/bindings.h"
#include "bindings/python/native/lock.h"
#include "bindings/python/native/site.h"
#include "graphir/eval/backend.h"
#include "graphir/ops/registry.h"
#include "graphir/pattern/recurrence.h"
#include "graphir/pattern/rule.h"

namespace graphir::python {

// A Tensor, a list of them, or None.
Datum DatumFromPython(nb::handle datum);
nb::object DatumToPython(const Datum* datum);

// The library works without the interpreter's lock and is not written for
// exceptions, so the first that a function raises is kept until it returns.
// For one thread; what the methods give must not outlive this.
class Callbacks {
 public:
  Callbacks() = default;
  Callbacks(const Callbacks&) = delete;

  // The module that rules and passes are lent, while it is being optimised.
  void set_model(ModelPtr model) { model_ = std::move(model); }

  Pass NodePass(const std::string& name, const Callback& function);
  Pass ModulePass(const std::string& name, const Callback& function);
  Rule::Predicate PredicateOf(const Callback& where,
                              const std::vector<std::string>& names);
  Rule::Replacement ReplacementOf(const Callback& replace,
                                  const std::vector<std::string>& names);
  Recurrence::Write WriterOf(const Callback& replace);
  TypeRule TypeRuleOf(const Callback& infer);
  Kernel KernelOf(const Callback& kernel);
  // It ends the pass if `show` raises, and on Ctrl-C.
  std::function<void(std::string_view, std::string_view)> ProgressOf(
      const Callback& show);

  // Fails once a function or a signal's handler has raised, as on Ctrl-C. It is
  // cheap enough to ask before each node.
  absl::Status CheckInterrupt();

  // Runs `work`, which returns a StatusOr, and throws what went wrong.
  template <typename F>
  std::invoke_result_t<F>::value_type Unlocked(const F& work) {
    auto result = [&] {
      const LockScope unlocked(LockScope::Kind::kReleased);
      return work();
    }();
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    return Unwrap(std::move(result));
  }

 private:
  nb::handle Keep(const Callback& function);
  // Both fail if the callback, or an earlier one, raised.
  absl::Status Call(Access access, const std::function<void()>& callback);
  absl::Status CallWithSite(
      Rewrite& rewrite,
      const std::function<void(nb::handle, const Site&)>& use);

  std::vector<nb::object> functions_;
  std::exception_ptr raised_;
  ModelPtr model_;
  std::chrono::steady_clock::time_point next_signal_check_;
};

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_CALLBACKS_H_
