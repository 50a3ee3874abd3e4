// The interpreter's lock.
//
// At exit, Python ends a daemon thread that asks for the lock by unwinding its
// stack. nanobind's guards then abort the process, so these put the thread to
// sleep instead.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_LOCK_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_LOCK_H_

#include <Python.h>
#include <unistd.h>

#include <utility>

namespace graphir::python {

[[noreturn]] inline void SleepUntilExit() {
  while (true) pause();
}

// Within its scope the lock is held, or else not, whichever it was before.
class LockScope {
 public:
  enum class Kind : bool { kReleased, kHeld };

  explicit LockScope(Kind kind) : before_(Set(kind)) {}
  LockScope(const LockScope&) = delete;
  ~LockScope() { Set(before_); }

 private:
  static Kind Set(Kind kind) {
    static thread_local PyThreadState* released = nullptr;
    const Kind before = released ? Kind::kReleased : Kind::kHeld;
    if (kind == before) return before;
    if (kind == Kind::kReleased) {
      released = PyEval_SaveThread();
      return before;
    }
    try {
      PyEval_RestoreThread(std::exchange(released, nullptr));
    } catch (...) {
      SleepUntilExit();
    }
    return before;
  }

  Kind before_;
};

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_LOCK_H_
