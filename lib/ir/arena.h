// The memory of one module's nodes and values.

#ifndef GRAPHIR_LIB_IR_ARENA_H_
#define GRAPHIR_LIB_IR_ARENA_H_

#include <array>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <vector>

namespace graphir::internal {

// Lays small objects of one size out in the order they are made, so that a walk
// over a graph too large for the caches reads memory in even strides, which
// processors fetch ahead. Freed slots are reused.
class Arena final : public std::pmr::memory_resource {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() override;

 private:
  static constexpr size_t kGrain = 16;
  static constexpr size_t kLargestSlot = 256;
  struct FreeSlot {
    FreeSlot* next;
  };
  // The slots of one size.
  struct Pool {
    FreeSlot* freed = nullptr;
    std::span<char> unused;
  };

  static bool UsesSlot(size_t bytes, size_t alignment);
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* memory, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
  std::span<char> TakeRun();
  void AddChunk();

  std::vector<void*> chunks_;
  std::span<char> unused_;  // Of the last chunk.
  size_t run_size_ = 0;
  std::array<Pool, kLargestSlot / kGrain + 1> pools_{};  // By grains.
};

}  // namespace graphir::internal

#endif  // GRAPHIR_LIB_IR_ARENA_H_
