// Reads what C passes in, and writes what it gets back. Each function throws
// for a bad argument, and `name` is what the error calls that.

#ifndef GRAPHIR_BINDINGS_C_ARGUMENTS_H_
#define GRAPHIR_BINDINGS_C_ARGUMENTS_H_

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bindings/c/errors.h"
#include "graphir/c_api.h"
#include "graphir/eval/datum.h"
#include "graphir/ops/input_shapes.h"

namespace graphir::c {

template <typename T>
T& NotNull(T* pointer, std::string_view name) {
  if (!pointer) FailInvalid("`", name, "` is null");
  return *pointer;
}

template <typename T>
std::span<T> Items(T* items, size_t count, std::string_view name) {
  if (count == 0) return {};
  return {&NotNull(items, name), count};
}

// `what` is the kind of item, such as "input".
void CheckIndex(size_t index, size_t count, std::string_view what);

template <typename Range>
auto& ItemAt(const Range& items, size_t index, std::string_view what) {
  CheckIndex(index, items.size(), what);
  return items.begin()[index];
}

std::string ReadText(const char* text, std::string_view name);
std::vector<std::string> ReadTexts(const char* const* texts, size_t count,
                                   std::string_view name);

// A struct's `struct_size`, if a struct can have that.
size_t CheckedSize(size_t struct_size, std::string_view name);

// The caller may have an older header, whose struct lacks the last members, or
// a newer one. Null gives the defaults.
template <typename T>
T ReadStruct(const T* given, std::string_view name) {
  T known = {};
  if (!given) return known;
  const size_t size = CheckedSize(given->struct_size, name);
  const size_t shared = std::min(size, sizeof(T));
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + shared, bytes + size, [](char c) { return c != 0; }))
    Fail(GRAPHIR_UNSUPPORTED, "`", name, "` sets an option of a later release");
  std::memcpy(&known, given, shared);
  return known;
}

// The members that this release does not know become zero.
template <typename T>
void WriteStruct(T contents, T* out, std::string_view name) {
  contents.struct_size = CheckedSize(NotNull(out, name).struct_size, name);
  std::memset(out, 0, contents.struct_size);
  std::memcpy(out, &contents, std::min(contents.struct_size, sizeof(T)));
}

// It copies the data.
Tensor ReadTensor(const graphir_tensor& tensor);
// The result points into `tensor`.
graphir_tensor ViewOf(const Tensor& tensor);

// One set of inputs, or none if there are no tensors.
std::vector<NamedData> ReadTrials(const graphir_named_tensor* inputs,
                                  size_t count);
InputShapes ReadShapes(const graphir_input_shape* shapes, size_t count);

}  // namespace graphir::c

#endif  // GRAPHIR_BINDINGS_C_ARGUMENTS_H_
