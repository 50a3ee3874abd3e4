#include <algorithm>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/simplify/duplicates.h"
#include "passes/cleanup/simplify/steps.h"

namespace graphir::simplify {
namespace {

constexpr size_t kSampleBytes = 256;
// Weights are read in pieces, and the memory of each is given back.
constexpr size_t kPieceBytes = size_t{4} << 20;
// Less than this is quicker to read again than to look up.
constexpr size_t kLeastRememberedBytes = size_t{16} << 10;

void Evict(const Tensor& data, std::string_view part) {
  data.buffer().Slice(part).Evict();
}

size_t HashEnds(const Value& constant) {
  const Tensor& data = *constant.initializer();
  const std::string_view bytes = data.bytes();
  const size_t size = std::min(bytes.size(), kSampleBytes);
  const size_t hash = absl::HashOf(
      bytes.substr(0, size), bytes.substr(bytes.size() - size), data.strings());
  Evict(data, bytes);
  return hash;
}

// With the first bytes of a small one, which tell most of those apart.
size_t HashType(const Value& constant) {
  constexpr size_t kFirstBytes = 32;
  const Tensor& data = *constant.initializer();
  const std::string_view bytes = data.bytes();
  const std::string_view first =
      bytes.substr(0, bytes.size() < kLeastRememberedBytes ? kFirstBytes : 0);
  const size_t hash =
      absl::HashOf(data.element_type(), data.dims(), first,
                   data.notes().format_fields, constant.notes().format_fields);
  Evict(data, first);
  return hash;
}

size_t HashAll(const Value& constant) {
  const Tensor& data = *constant.initializer();
  size_t hash = 0;
  for (size_t at = 0; at < data.bytes().size(); at += kPieceBytes) {
    const std::string_view piece = data.bytes().substr(at, kPieceBytes);
    hash = absl::HashOf(hash, piece);
    Evict(data, piece);
  }
  return hash;
}

bool HaveSameLabels(const Value& first, const Value& second) {
  const Tensor& a = *first.initializer();
  const Tensor& b = *second.initializer();
  return a.type() == b.type() && a.strings() == b.strings() &&
         a.notes().format_fields == b.notes().format_fields &&
         first.notes().format_fields == second.notes().format_fields;
}

// Any number of constants may lie in one large buffer. This reads it once.
template <typename Answer>
class ByBuffer {
 public:
  Answer Ask(const Value& constant, const auto& read) {
    const std::string_view bytes = constant.initializer()->bytes();
    if (bytes.size() < kLeastRememberedBytes) return read();
    const auto [known, is_new] =
        answers_.try_emplace({bytes.data(), bytes.size()});
    if (is_new) known->second = read();
    return known->second;
  }

 private:
  HashMap<std::pair<const void*, size_t>, Answer> answers_;
};

// Splits `group` by ever more expensive hashes. Of equal constants, the first
// in the graph's order stays.
void FindCopies(std::span<Value* const> group, size_t stage,
                std::vector<std::pair<Value*, Value*>>& copies) {
  constexpr size_t (*kHashes[])(const Value&) = {HashType, HashEnds, HashAll};
  if (group.size() < 2) return;
  if (stage == std::size(kHashes)) {
    Value* first = group[0];
    ByBuffer<bool> verdicts;
    for (Value* other : group.subspan(1)) {
      const auto compare = [&] {
        return HaveSameBytes(first->initializer()->buffer(),
                             other->initializer()->buffer());
      };
      if (HaveSameLabels(*first, *other) && verdicts.Ask(*other, compare))
        copies.emplace_back(other, first);
    }
    return;
  }
  ByBuffer<size_t> hashes;
  // Most hashes are unique, so this links equal ones and makes no list for
  // each.
  HashMap<size_t, size_t> last_by_hash(group.size());
  std::vector<size_t> next(group.size(), 0), firsts;
  for (size_t i = 0; i < group.size(); ++i) {
    const auto read = [&] { return kHashes[stage](*group[i]); };
    // The first hash is of labels, which may differ within a buffer.
    const auto [last, is_new] = last_by_hash.try_emplace(
        stage == 0 ? read() : hashes.Ask(*group[i], read), i);
    if (is_new) {
      firsts.push_back(i);
    } else {
      next[std::exchange(last->second, i)] = i;
    }
  }
  for (const size_t first : firsts) {
    if (next[first] == 0) continue;
    std::vector<Value*> alike = {group[first]};
    for (size_t i = next[first]; i != 0; i = next[i]) alike.push_back(group[i]);
    FindCopies(alike, stage + 1, copies);
  }
}

}  // namespace

bool MergeConstants(Graph& graph, PassContext& context) {
  std::vector<Value*> candidates;
  for (Value& constant : graph.constants()) {
    if (constant.initializer() && !constant.is_pinned() && !constant.is_dead())
      candidates.push_back(&constant);
  }
  std::vector<std::pair<Value*, Value*>> copies;
  FindCopies(candidates, 0, copies);
  // A returned constant has to keep its name.
  std::erase_if(copies,
                [](const auto& pair) { return IsReturned(*pair.first); });
  bool changed = false;
  for (const auto& [copy, original] : copies) {
    if (!context.MayRewrite("cse.constant")) break;
    context.NoteRewrite("cse.constant", *copy->uses().begin()->user());
    copy->ReplaceAllUsesWith(*original);
    graph.EraseConstant(*copy);
    changed = true;
  }
  return changed;
}

}  // namespace graphir::simplify
