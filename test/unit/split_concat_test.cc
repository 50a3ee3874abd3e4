#include "graphir/passes/split_concat.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/legalize/split_concat/narrow_tree.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// The weight that is copied, after checking that the tree keeps the parts'
// order.
double CopiedBy(const NarrowTree& tree, std::vector<double> weights,
                size_t limit) {
  const size_t count = weights.size();
  std::vector<std::pair<size_t, size_t>> spans;
  for (size_t i = 0; i < count; ++i) spans.emplace_back(i, i + 1);
  for (const std::vector<size_t>& group : tree) {
    REQUIRE(group.size() <= limit);
    std::pair span(spans.at(group.front()).first,
                   spans.at(group.front()).first);
    double weight = 0;
    for (const size_t item : group) {
      REQUIRE(spans.at(item).first == span.second);
      span.second = spans[item].second;
      weight += weights[item];
    }
    spans.push_back(span);
    weights.push_back(weight);
  }
  REQUIRE(spans.back() == std::pair<size_t, size_t>(0, count));
  return std::accumulate(weights.begin() + static_cast<ptrdiff_t>(count),
                         weights.end(), 0.0);
}

// Huffman's tree may reorder the parts, so no tree that keeps them in order
// beats it.
double CopiedByHuffman(std::vector<double> weights, size_t limit) {
  while ((weights.size() - 1) % (limit - 1) != 0) weights.push_back(0);
  double copied = 0;
  while (weights.size() > 1) {
    std::ranges::sort(weights, std::greater());
    const auto lightest = weights.end() - static_cast<ptrdiff_t>(limit);
    const double joined = std::accumulate(lightest, weights.end(), 0.0);
    weights.erase(lightest, weights.end());
    weights.push_back(joined);
    copied += joined;
  }
  return copied;
}

TEST_CASE("a tree has the fewest groups, and equal parts are copied least") {
  const size_t limit = GENERATE(2, 3, 4, 7);
  std::mt19937 random(limit);
  for (size_t count = limit + 1; count < 120; count += 3) {
    CAPTURE(count, limit);
    std::vector<double> weights(count, 1);
    CHECK(CopiedBy(PlanNarrowTree(weights, limit), weights, limit) ==
          CopiedByHuffman(weights, limit));

    for (double& weight : weights) weight = static_cast<double>(random() % 100);
    const NarrowTree tree = PlanNarrowTree(weights, limit);
    CHECK(tree.size() == (count - 1 + limit - 2) / (limit - 1));
    // Keeping the order costs less than one more copy of the whole.
    CHECK(CopiedBy(tree, weights, limit) <=
          CopiedByHuffman(weights, limit) +
              std::accumulate(weights.begin(), weights.end(), 0.0));
  }
}

TEST_CASE("split-concat copies the small parts twice, and keeps repeats") {
  const auto model = [](std::string_view body) {
    return absl::StrCat(
        "graph g(%big: f32[n, 100], %a: f32[n, 1], %b: f32[n, 2]) {", body,
        " return %y, %a }");
  };
  CheckPass(SplitConcat({.limit = 3}),
            model("%y = Concat(%a, %big, %b, %a, %a) {axis = -1} <name \"n\">"),
            model("%0 = Concat(%b, %a, %a) {axis = -1} %y = Concat(%a, %big, "
                  "%0) {axis = -1} <name \"n\">"));
  CheckUnchanged(SplitConcat({.limit = 3}),
                 model("%y = Concat(%a, %big, %b) {axis = 1}"));
}

TEST_CASE("split-concat writes sizes as each opset has them") {
  const auto model = [](int opset, std::string_view body) {
    return absl::StrCat("opset ", opset, " graph g(%x: f32[7]) {", body,
                        " return %a, %b, %c }");
  };
  CheckPass(SplitConcat({.limit = 2}),
            model(11, "%a, %b, %c = Split(%x) {split = [1, 2, 4]}"),
            model(11,
                  "%0, %c = Split(%x) {axis = 0, split = [3, 4]} %a, %b = "
                  "Split(%0) {axis = 0, split = [1, 2]}"));
  CheckPass(SplitConcat({.limit = 2}),
            model(18, "%a, %b, %c = Split(%x) {num_outputs = 3}"),
            model(18,
                  "%a, %0 = Split(%x, i64[2] {3, 4}) {axis = 0} %b, %c = "
                  "Split(%0, i64[2] {3, 1}) {axis = 0}"));
}

TEST_CASE("split-concat does not trust a stale size") {
  Module module = ParseOrFail(R"(graph g(%x: f32[n]) {
    %r: f32[6] = Relu(%x)
    %a, %b, %c = Split(%r) {num_outputs = 3}
    return %a, %b, %c })");
  RunPass(SplitConcat({.limit = 2}), module);
  CHECK(CollectStats(module).operators.at("Shape") == 1);
  CHECK(CollectStats(module).operators.at("Split") == 2);
}

TEST_CASE("split-concat works in regions and functions") {
  const auto nested = [](std::string_view body) {
    return absl::StrCat(
        "graph g(%x: f32[2], %n: i64[]) { %all = Loop(%n, _) {body = graph "
        "body(%i, %go) {",
        body,
        " return %go, %y }} %r = local.F(%all) return %r } function "
        "local.F(%x) {",
        body, " return %y }");
  };
  CheckPass(
      SplitConcat({.limit = 2}), nested("%y = Concat(%x, %x, %x) {axis = 0}"),
      nested("%0 = Concat(%x, %x) {axis = 0} %y = Concat(%0, %x) {axis = 0}"));
}

TEST_CASE("split-concat says why a wide operator stays") {
  const PassReport report =
      CheckUnchanged(SplitConcat({.limit = 2}),
                     "opset 11 graph g(%x: f32[n]) { %a, %b, %c = Split(%x) "
                     "return %a, %b, %c }");
  CHECK(report.refusals.at(0).ToString() ==
        "1 wide Split site needs opset 13: pass --opset 13");
}

}  // namespace
}  // namespace graphir
