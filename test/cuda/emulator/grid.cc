// Runs a block's threads as fibres. Each warp goes as far as it can before the
// next one starts, which is the order that most exposes a missing barrier.

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <deque>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

// After Boost, whose code its macros would change.
#include "test/cuda/emulator/emulator.h"

thread_local uint4
    graphir_shared_memory[graphir::emulator::kMaxSharedBytes / sizeof(uint4)];

namespace graphir::emulator::internal {
namespace {

namespace context = boost::context;

constexpr int kWarpSize = 32;
constexpr size_t kStackBytes = size_t{128} << 10;

struct Stack {
  const void* bottom = nullptr;
  size_t size = 0;
};

// AddressSanitizer has to be told when the stack changes.
void BeginSwitch([[maybe_unused]] void** frames, [[maybe_unused]] Stack to) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(frames, to.bottom, to.size);
#endif
}

void EndSwitch([[maybe_unused]] void* frames, [[maybe_unused]] Stack& from) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(frames, &from.bottom, &from.size);
#endif
}

// Goes to `other`, which runs on `stack`, until it comes back.
void Switch(context::fiber& other, Stack& stack) {
  void* frames = nullptr;
  BeginSwitch(&frames, stack);
  other = std::move(other).resume();
  EndSwitch(frames, stack);
}

enum class State { kAtShuffle, kAtBarrier, kDone };

// Unwinds a thread whose block has gone wrong.
struct Abandoned {};

// It lasts for the whole process, and runs one kernel after another.
class Thread {
 public:
  Thread() {
    context::protected_fixedsize_stack allocator(kStackBytes);
    const context::stack_context memory = allocator.allocate();
    stack_ = {static_cast<char*>(memory.sp) - memory.size, memory.size};
    fibre_ = context::fiber(
        std::allocator_arg,
        context::preallocated(memory.sp, memory.size, memory), allocator,
        [this](context::fiber&& scheduler) -> context::fiber {
          EndSwitch(nullptr, scheduler_stack_);
          scheduler_ = std::move(scheduler);
          Serve();
        });
  }

  // From the scheduler.
  void Resume() { Switch(fibre_, stack_); }

  // From the kernel.
  void Wait(State until, std::source_location where) {
    state = until;
    site = where;
    Switch(scheduler_, scheduler_stack_);
    if (!kernel) throw Abandoned();
  }

  bool WaitsWith(const Thread& other) const {
    return state == other.state && site.line() == other.site.line() &&
           std::string_view(site.file_name()) == other.site.file_name();
  }

  const std::function<void()>* kernel = nullptr;  // Null abandons it.
  State state = State::kDone;
  std::source_location site;
  uint32_t sent = 0;
  uint32_t received = 0;
  int distance = 0;

 private:
  [[noreturn]] void Serve() {
    while (true) {
      try {
        if (kernel) (*kernel)();
      } catch (const Abandoned&) {
        kernel = nullptr;
      }
      state = State::kDone;
      Switch(scheduler_, scheduler_stack_);
    }
  }

  context::fiber fibre_;
  context::fiber scheduler_;
  Stack stack_;
  Stack scheduler_stack_;
};

std::deque<Thread>& threads = *new std::deque<Thread>;
Thread* current = nullptr;
std::string first_fault;
int skipped_barrier = -1;
std::vector<std::string> barriers;

std::string Spell(std::source_location site) {
  const std::string_view path = site.file_name();
  return std::string(path.substr(path.rfind('/') + 1)) + ":" +
         std::to_string(site.line());
}

void Complain(std::string what) {
  if (first_fault.empty()) first_fault = std::move(what);
}

int InOrder(int index, int count, bool backwards) {
  return backwards ? count - 1 - index : index;
}

void Resume(int index) {
  threadIdx = dim3(index % blockDim.x, index / blockDim.x % blockDim.y,
                   index / blockDim.x / blockDim.y);
  current = &threads[index];
  current->Resume();
}

// Of the threads from `first` on. It complains unless all are there together.
bool Meet(State state, int first, int count, const char* what) {
  const auto begin = threads.begin() + first;
  const auto end = begin + count;
  const auto waiting = std::find_if(
      begin, end, [&](const Thread& thread) { return thread.state == state; });
  if (waiting == end) return false;
  if (std::all_of(begin, end, [&](const Thread& thread) {
        return thread.WaitsWith(*waiting);
      }))
    return true;
  Complain(std::string("not every thread reached the ") + what + " at " +
           Spell(waiting->site));
  return false;
}

// Until each lane is at a barrier or done.
void RunWarp(int first, int lanes, bool backwards) {
  while (true) {
    for (int i = 0; i < lanes; ++i)
      Resume(first + InOrder(i, lanes, backwards));
    if (!Meet(State::kAtShuffle, first, lanes, "shuffle")) return;
    if (lanes < kWarpSize) return Complain("a part of a warp shuffled");
    for (int lane = 0; lane < lanes; ++lane) {
      Thread& thread = threads[first + lane];
      thread.received = threads[first + (lane ^ thread.distance)].sent;
    }
  }
}

void RunBlock(const std::function<void()>& kernel, int size, bool backwards) {
  for (int i = 0; i < size; ++i) threads[i].kernel = &kernel;
  const int warps = (size + kWarpSize - 1) / kWarpSize;
  do {
    for (int i = 0; i < warps && first_fault.empty(); ++i) {
      const int first = InOrder(i, warps, backwards) * kWarpSize;
      RunWarp(first, std::min(kWarpSize, size - first), backwards);
    }
  } while (first_fault.empty() && Meet(State::kAtBarrier, 0, size, "barrier"));
  for (int i = 0; i < size; ++i) {
    threads[i].kernel = nullptr;
    if (threads[i].state != State::kDone) Resume(i);
  }
}

bool IsSkipped(std::source_location site) {
  if (skipped_barrier < 0) return false;
  const auto index =
      std::ranges::find(barriers, Spell(site)) - barriers.begin();
  if (index == std::ssize(barriers)) barriers.push_back(Spell(site));
  return index == skipped_barrier;
}

}  // namespace

std::string RunGrid(const cudaLaunchConfig_t& config,
                    const std::function<void()>& kernel, bool backwards) {
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  const int size = blockDim.x * blockDim.y * blockDim.z;
  while (std::ssize(threads) < size) threads.emplace_back();
  // Unwritten floats are NaN one way round, and 0.75 the other, so that reading
  // one makes the results differ.
  const std::string poison(kMaxSharedBytes, backwards ? '\x3f' : '\xff');
  char* shared = reinterpret_cast<char*>(graphir_shared_memory);
  first_fault.clear();
  for (unsigned i = 0; i < gridDim.x && first_fault.empty(); ++i) {
    blockIdx = dim3(InOrder(i, gridDim.x, backwards), 0, 0);
    poison.copy(shared, kMaxSharedBytes);
    RunBlock(kernel, size, backwards);
    if (std::memcmp(shared + config.dynamicSmemBytes, poison.data(),
                    kMaxSharedBytes - config.dynamicSmemBytes) != 0)
      Complain("a kernel wrote outside its shared memory");
  }
  return first_fault;
}

void SkipBarrier(int index) {
  skipped_barrier = index;
  barriers.clear();
}

}  // namespace graphir::emulator::internal

// NOLINTBEGIN(bugprone-reserved-identifier)

namespace internal = graphir::emulator::internal;

void __syncthreads(std::source_location site) {
  if (!internal::IsSkipped(site))
    internal::current->Wait(internal::State::kAtBarrier, site);
}

uint32_t __shfl_xor_sync(uint32_t mask, uint32_t word, int distance,
                         std::source_location site) {
  if (mask != 0xffffffff)
    internal::Complain("only shuffles of a whole warp are emulated");
  internal::Thread& thread = *internal::current;
  thread.sent = word;
  thread.distance = distance & (internal::kWarpSize - 1);
  thread.Wait(internal::State::kAtShuffle, site);
  return thread.received;
}

uint4 __ldg(const uint4* pack) {
  if (reinterpret_cast<uintptr_t>(pack) % sizeof(uint4) != 0) {
    internal::Complain("a kernel read 16 bytes from a misaligned address");
  } else if (!internal::IsOnDevice(pack, sizeof(uint4))) {
    internal::Complain("a kernel read outside the device's memory");
  } else {
    return *pack;
  }
  return {};
}

// NOLINTEND(bugprone-reserved-identifier)
