#include "lib/ir/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace graphir::internal {
namespace {

// AddressSanitizer can only guard what it hands out itself.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

constexpr size_t kFirstChunk = size_t{16} << 10;
constexpr size_t kRunsPerChunk = 8;
constexpr size_t kDoublings = 7;
constexpr size_t kHugePage = kFirstChunk << kDoublings;

}  // namespace

Arena::~Arena() {
  for (void* chunk : chunks_) std::free(chunk);
}

bool Arena::UsesSlot(size_t bytes, size_t alignment) {
  return !kSanitized && bytes > 0 && bytes <= kLargestSlot &&
         alignment <= kGrain;
}

void* Arena::do_allocate(size_t bytes, size_t alignment) {
  if (!UsesSlot(bytes, alignment))
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  const size_t grains = (bytes + kGrain - 1) / kGrain;
  Pool& pool = pools_[grains];
  if (pool.freed) return std::exchange(pool.freed, pool.freed->next);
  if (pool.unused.size() < grains * kGrain) pool.unused = TakeRun();
  return std::exchange(pool.unused, pool.unused.subspan(grains * kGrain))
      .data();
}

void Arena::do_deallocate(void* memory, size_t bytes, size_t alignment) {
  if (!UsesSlot(bytes, alignment)) {
    return std::pmr::new_delete_resource()->deallocate(memory, bytes,
                                                       alignment);
  }
  FreeSlot*& first = pools_[(bytes + kGrain - 1) / kGrain].freed;
  first = new (memory) FreeSlot{first};
}

std::span<char> Arena::TakeRun() {
  if (unused_.empty()) AddChunk();
  return std::exchange(unused_, unused_.subspan(run_size_)).first(run_size_);
}

void Arena::AddChunk() {
  const size_t size = kFirstChunk << std::min(chunks_.size(), kDoublings);
  void*& chunk = chunks_.emplace_back();
  chunk = std::aligned_alloc(size == kHugePage ? kHugePage : kGrain, size);
  if (!chunk) throw std::bad_alloc();  // As a memory resource must.
#ifdef MADV_HUGEPAGE
  if (size == kHugePage) madvise(chunk, size, MADV_HUGEPAGE);
#endif
  unused_ = {static_cast<char*>(chunk), size};
  run_size_ = size / kRunsPerChunk;
}

}  // namespace graphir::internal
