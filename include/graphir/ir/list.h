// The linked lists that hold a graph's nodes and constants.

#ifndef GRAPHIR_IR_LIST_H_
#define GRAPHIR_IR_LIST_H_

#include <cstddef>
#include <iterator>

#pragma GCC visibility push(default)
namespace graphir::internal {

// A view of a linked list. Graph::nodes says how it may be used.
template <typename T, bool kReverse = false>
class ListRange {
 public:
  class iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    explicit iterator(T* item) : item_(item), ahead_(Step(item)) {}

    T& operator*() const { return *item_; }
    T* operator->() const { return item_; }
    iterator& operator++() { return *this = iterator(ahead_); }
    iterator operator++(int) {
      const iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const iterator& other) const {
      return item_ == other.item_;
    }

   private:
    static T* Step(T* item) {
      if (!item) return nullptr;
      if constexpr (kReverse) {
        return item->previous();
      } else {
        return item->next();
      }
    }

    T* item_ = nullptr;
    T* ahead_ = nullptr;
  };

  explicit ListRange(T* first) : first_(first) {}

  iterator begin() const { return iterator(first_); }
  iterator end() const { return iterator(); }
  bool empty() const { return first_ == nullptr; }

 private:
  T* first_;
};

// Links elements through their own `previous_` and `next_`. Owns nothing.
template <typename T>
struct List {
  // Appends if `before` is null.
  void Insert(T& item, T* before) {
    item.next_ = before;
    item.previous_ = before ? before->previous_ : last;
    (item.previous_ ? item.previous_->next_ : first) = &item;
    (before ? before->previous_ : last) = &item;
    ++size;
  }

  void Remove(T& item) {
    (item.previous_ ? item.previous_->next_ : first) = item.next_;
    (item.next_ ? item.next_->previous_ : last) = item.previous_;
    --size;
  }

  T* first = nullptr;
  T* last = nullptr;
  size_t size = 0;
};

}  // namespace graphir::internal
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_LIST_H_
