#include "graphir/text/diff.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "lib/support/hash_tables.h"
#include "lib/text/outline.h"

namespace graphir {
namespace {

constexpr size_t kNone = SIZE_MAX;

struct Side {
  explicit Side(const Module& module)
      : items(OutlineOf(module)), partners(items.size(), kNone) {}

  std::vector<OutlineItem> items;
  std::vector<size_t> partners;  // On the other side.
};

// Pairs up the items of two sides. What is surest comes first, and each pair
// leads on to its neighbours.
class Aligner {
 public:
  Aligner(Side& a, Side& b) : a_(a), b_(b) {}

  void Run() {
    PairByOperands();
    const auto all = [](const Side& side) {
      return std::views::iota(size_t{0}, side.items.size());
    };
    for (const bool by_name : {false, true}) {
      PairIfUnique(all(a_), all(b_), [&](const Side& side, size_t i) {
        const OutlineItem& item = side.items[i];
        return std::pair(
            i, by_name ? absl::StrCat(item.key, "\n", item.name) : item.key);
      });
      Spread();
    }
    PairByOperands();
  }

 private:
  void Pair(size_t i, size_t j) {
    if (a_.partners[i] != kNone || b_.partners[j] != kNone ||
        a_.items[i].key != b_.items[j].key)
      return;
    a_.partners[i] = j;
    b_.partners[j] = i;
    fresh_.push_back(i);
  }

  // Items that do the same to operands that are paired.
  void PairByOperands() {
    const auto spelling = [&](const OutlineItem& item, bool is_of_a) {
      std::string text = item.key;
      for (const auto& [source, index] : item.operands)
        absl::StrAppend(&text, " ", is_of_a ? a_.partners[source] : source, ".",
                        index);
      return text;
    };
    HashMap<std::string, std::deque<size_t>> waiting;
    for (size_t j = 0; j < b_.items.size(); ++j) {
      if (b_.partners[j] == kNone)
        waiting[spelling(b_.items[j], false)].push_back(j);
    }
    for (size_t i = 0; i < a_.items.size(); ++i) {
      const auto it = a_.partners[i] == kNone
                          ? waiting.find(spelling(a_.items[i], true))
                          : waiting.end();
      if (it == waiting.end() || it->second.empty()) continue;
      Pair(i, it->second.front());
      it->second.pop_front();
    }
  }

  // `label` gives an item and its label. Those that no other free item of their
  // side has are paired.
  void PairIfUnique(const auto& of_a, const auto& of_b, const auto& label) {
    HashMap<std::string, std::array<std::vector<size_t>, 2>> groups;
    std::vector<std::string> order;
    const auto add = [&](const auto& entries, const Side& side) {
      for (const auto& entry : entries) {
        auto [item, text] = label(side, entry);
        if (side.partners[item] != kNone) continue;
        groups[text][&side == &a_ ? 0 : 1].push_back(item);
        if (&side == &a_) order.push_back(std::move(text));
      }
    };
    add(of_a, a_);
    add(of_b, b_);
    for (const std::string& text : order) {
      const auto& [as, bs] = groups[text];
      if (as.size() == 1 && bs.size() == 1) Pair(as[0], bs[0]);
    }
  }

  void Spread() {
    while (!fresh_.empty()) {
      const OutlineItem& x = a_.items[fresh_.front()];
      const OutlineItem& y = b_.items[a_.partners[fresh_.front()]];
      fresh_.pop_front();
      for (size_t i = 0; i < std::min(x.operands.size(), y.operands.size());
           ++i)
        Pair(x.operands[i].item, y.operands[i].item);
      PairIfUnique(
          x.users, y.users, [](const Side& side, OutlineItem::Port use) {
            const OutlineItem& user = side.items[use.item];
            // A long key, as a wide Concat has, would be copied for each
            // operand.
            return std::pair(use.item, absl::StrCat(use.index, " ",
                                                    user.key.substr(0, 256)));
          });
    }
  }

  Side& a_;
  Side& b_;
  std::deque<size_t> fresh_;  // Of `a_`, paired but not yet spread from.
};

// Whether an operand now comes from another item that both sides have.
bool IsRewired(const Side& a, const Side& b, size_t i) {
  const auto is_same = [&](OutlineItem::Port x, OutlineItem::Port y) {
    return a.partners[x.item] == kNone || b.partners[y.item] == kNone ||
           (a.partners[x.item] == y.item && x.index == y.index);
  };
  return !std::ranges::equal(a.items[i].operands,
                             b.items[a.partners[i]].operands, is_same);
}

// For each item, the first of `before`'s kept items that it leads to.
std::vector<size_t> PlacesOf(const Side& side, bool is_before) {
  std::vector<size_t> places(side.items.size(), kNone);
  for (size_t i = places.size(); i-- > 0;) {
    for (const OutlineItem::Port& use : side.items[i].users)
      places[i] = std::min(places[i], places[use.item]);
    if (side.partners[i] != kNone) places[i] = is_before ? i : side.partners[i];
    if (side.items[i].operands.empty() && !side.items[i].is_node &&
        side.items[i].users.empty())
      places[i] = 0;
  }
  return places;
}

}  // namespace

std::string Diff(const Module& before, const Module& after) {
  Side a(before);
  Side b(after);
  Aligner(a, b).Run();
  std::vector<std::tuple<size_t, bool, size_t>> lines;  // Place, side and item.
  int64_t num_nodes[2] = {};
  for (const bool is_after : {false, true}) {
    const Side& side = is_after ? b : a;
    const std::vector<size_t> places = PlacesOf(side, !is_after);
    for (size_t i = 0; i < side.items.size(); ++i) {
      if (side.partners[i] != kNone &&
          !IsRewired(a, b, is_after ? side.partners[i] : i))
        continue;
      lines.emplace_back(places[i], is_after, i);
      num_nodes[is_after ? 1 : 0] += side.items[i].is_node ? 1 : 0;
    }
  }
  std::ranges::sort(lines);
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto [place, is_after, item] = lines[i];
    absl::StrAppend(&text, is_after ? "+ " : "- ",
                    (is_after ? b : a).items[item].text, "\n");
    if (i + 1 == lines.size() || std::get<0>(lines[i + 1]) != place)
      text += "\n";
  }
  if (text.empty()) return text;
  return absl::StrCat(
      text, "nodes: ", num_nodes[0], " removed, ", num_nodes[1], " added, ",
      std::ranges::count(a.items, true, &OutlineItem::is_node) - num_nodes[0],
      " kept\n");
}

}  // namespace graphir
