// How a node stores its operands. Not part of the API.

#ifndef GRAPHIR_IR_INLINE_LIST_H_
#define GRAPHIR_IR_INLINE_LIST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace graphir::internal {

// A list of pointers that holds the first `kInline` itself, which spares a walk
// over a large graph a cache miss at each node. Public headers include no
// library that has such a vector.
template <typename T, uint32_t kInline>
class InlineList {
 public:
  InlineList() = default;
  InlineList(const InlineList&) = delete;
  InlineList& operator=(const InlineList&) = delete;
  ~InlineList() { Release(); }

  T** begin() const { return items_; }
  T** end() const { return items_ + size_; }
  size_t size() const { return size_; }
  T*& operator[](size_t index) const { return items_[index]; }

  // New items are null.
  void Resize(size_t size) {
    Reserve(size);
    for (size_t i = size_; i < size; ++i) items_[i] = nullptr;
    size_ = static_cast<uint32_t>(size);
  }

  void Reserve(size_t size) {
    if (size <= capacity_) return;
    const size_t capacity = std::max<size_t>(size, size_t{2} * capacity_);
    T** const larger = new T*[capacity];
    std::copy(begin(), end(), larger);
    Release();
    items_ = larger;
    capacity_ = static_cast<uint32_t>(capacity);
  }

 private:
  void Release() {
    if (items_ != inline_) delete[] items_;
  }

  T** items_ = inline_;
  uint32_t size_ = 0;
  uint32_t capacity_ = kInline;
  T* inline_[kInline] = {};
};

}  // namespace graphir::internal
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_INLINE_LIST_H_
