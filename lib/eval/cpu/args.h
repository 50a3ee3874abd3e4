// How a CPU kernel reads its node, and reports that it cannot go on.
//
//   void Transpose(Args& args) {
//     args.Return(Transposed(args[0], args.Get<Ints>("perm")));
//   }
//
// Any node may be malformed, so kernels make many checks. To keep them short, a
// failed check throws Failure, which Register turns into a status.

#ifndef GRAPHIR_LIB_EVAL_CPU_ARGS_H_
#define GRAPHIR_LIB_EVAL_CPU_ARGS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/eval/backend.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::cpu {

using Ints = std::vector<int64_t>;

struct Failure {
  absl::Status status;
};

// A part of a message is a Type, or whatever absl::StrCat takes.
template <typename Part>
decltype(auto) Spelt(const Part& part) {
  if constexpr (std::is_same_v<Part, Type>) {
    return part.ToString();
  } else {
    return part;
  }
}

// The node or its inputs break the operator's specification.
template <typename... Parts>
[[noreturn]] void Reject(const Parts&... message) {
  throw Failure{absl::InvalidArgumentError(absl::StrCat(Spelt(message)...))};
}

// The message is put together only if the check fails.
template <typename... Parts>
void Require(bool holds, const Parts&... message) {
  if (!holds) Reject(message...);
}

// The node may be valid, but "<what> is not supported".
template <typename... Parts>
[[noreturn]] void Unsupported(const Parts&... what) {
  throw Failure{
      absl::UnimplementedError(absl::StrCat(what..., " is not supported"))};
}

inline void ThrowIfError(absl::Status status) {
  if (!status.ok()) throw Failure{std::move(status)};
}

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw Failure{std::move(result).status()};
  return *std::move(result);
}

// The integers of a tensor of any shape.
Ints IntsOf(const Tensor& tensor);
// The only element.
int64_t IntOf(const Tensor& tensor);
double NumberOf(const Tensor& tensor);

// An attribute or input that is never asked for makes the run fail, so ask even
// for one that makes no difference.
class Args {
 public:
  explicit Args(KernelContext& context) : context_(context) {}

  KernelContext& context() const { return context_; }
  // Of the standard domain.
  int64_t opset() const { return context_.node().graph().opset().value_or(0); }
  size_t num_inputs() const { return context_.node().inputs().size(); }
  size_t num_outputs() const { return context_.node().outputs().size(); }

  // An input that must be there, and must be a tensor.
  const Tensor& operator[](size_t index) const;
  // Null if omitted.
  const Tensor* Optional(size_t index) const;
  const Datum& AnyDatum(size_t index) const;
  const Datum::Sequence& Sequence(size_t index) const;
  // All inputs from `first` on.
  std::vector<Tensor> Tensors(size_t first = 0) const;

  // Null if absent; fails if of another kind.
  template <typename T>
  const T* Find(std::string_view name) const {
    const Attribute* attribute = context_.attribute(name);
    Require(!attribute || attribute->get_if<T>(), "attribute '", name,
            "' is of the wrong kind");
    return attribute ? attribute->get_if<T>() : nullptr;
  }
  // Without a fallback the attribute must be there.
  template <typename T>
  T Get(std::string_view name, const std::optional<T>& fallback = {}) const {
    if (const T* value = Find<T>(name)) return *value;
    if (fallback) return *fallback;
    Reject("attribute '", name, "' is missing");
  }
  int64_t Int(std::string_view name,
              std::optional<int64_t> fallback = {}) const {
    return Get(name, fallback);
  }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  float Float(std::string_view name, std::optional<float> fallback = {}) const {
    return Get(name, fallback);
  }
  std::string String(std::string_view name, std::string fallback) const {
    return Get<std::string>(name, std::move(fallback));
  }
  // A list that is an attribute in older opsets and an input in newer ones.
  std::optional<Ints> List(std::string_view name, size_t index) const;
  // An attribute that names an element type, as the run should compute it.
  ElementType TypeAttribute(std::string_view name, ElementType fallback) const;

  bool Wants(size_t index) const { return context_.node().output(index); }
  void Return(Datum datum, size_t index = 0) const {
    context_.set_output(index, std::move(datum));
  }

 private:
  KernelContext& context_;
};

// `names` are separated by spaces; one with a dot has a domain.
void Register(KernelTable& table, std::string_view names,
              const std::function<void(Args&)>& kernel);

}  // namespace graphir::cpu
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_CPU_ARGS_H_
