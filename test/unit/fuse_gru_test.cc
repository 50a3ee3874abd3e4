#include "graphir/passes/fuse_gru.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graphir/ir/walk.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

using Edits = std::vector<std::pair<std::string_view, std::string_view>>;

// Two features and two hidden units. The gates lie in the order r, z, n.
constexpr std::string_view kWeights = R"(
    %w = const f32[2, 6] {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, -0.6, -0.5, -0.4, -0.3, -0.2, -0.1}
    %u = const f32[2, 6] {0.7, -0.8, 0.9, -0.7, 0.8, -0.9, 0.2, 0.4, 0.6, 0.1, 0.3, 0.5}
    %bw = const f32[6] {0.1, 0.2, 0.3, 0.4, 0.5, 0.6}
    %bu = const f32[6] {0.0, 0.0, 0.0, 0.0, 0.7, 0.8})";

// From %x$ and the state to %h$.
constexpr std::string_view kStep = R"(
    %a$ = Gemm(%x$, %w, %bw)
    %c$ = Gemm(STATE, %u, %bu)
    %ar$, %az$, %an$ = Split(%a$) {axis = 1, num_outputs = 3}
    %cr$, %cz$, %cn$ = Split(%c$) {axis = 1, num_outputs = 3}
    %sr$ = Add(%ar$, %cr$)
    %r$ = Sigmoid(%sr$)
    %sz$ = Add(%az$, %cz$)
    %z$ = Sigmoid(%sz$)
    %reset$ = Mul(%r$, %cn$)
    %sn$ = Add(%an$, %reset$)
    %n$ = Tanh(%sn$)
    %rest$ = Sub(1.0, %z$)
    %old$ = Mul(%z$, STATE)
    %new$ = Mul(%rest$, %n$)
    %h$ = Add(%old$, %new$))";

// Each edit must apply.
std::string Edited(std::string_view text, const Edits& edits) {
  std::string edited(text);
  for (const auto& edit : edits)
    REQUIRE(absl::StrReplaceAll({edit}, &edited) > 0);
  return edited;
}

std::string Step(int t, std::string_view state, const Edits& edits = {}) {
  return Edited(Edited(kStep, edits),
                {{"STATE", state}, {"$", absl::StrCat(t)}});
}

std::string Steps(const Edits& edits = {}) {
  std::string text(kWeights);
  for (int t = 0; t < 3; ++t) {
    absl::StrAppend(&text, " %x", t, " = Gather(%x, i64[] {", t, "})",
                    Step(t, t ? absl::StrCat("%h", t - 1) : "%h", edits));
  }
  return text;
}

std::string Main(std::string_view body) {
  return absl::StrCat(
      "graph main(%x: f32[3, b, 2], %h: f32[b, 2], %go: bool[], %k: i64[]) {",
      body, "}");
}

std::string Unrolled(const Edits& edits = {}) {
  return Main(Steps(edits) + " return %h2");
}

std::string Looped(const Edits& edits = {}) {
  return Main(absl::StrCat(kWeights, R"(
    %count, %last, %all = Loop(i64[] {3}, _, i64[] {0}, %h) {body = graph trip(
        %i: i64[], %on: bool[], %t: i64[], %state: f32[b, 2]) {
      %x0 = Gather(%x, %t))",
                           Step(0, "%state", edits), R"(
      %next = Add(%t, 1)
      return %on, %next, %h0, %h0
    }}
    return %last, %all)"));
}

std::string OperatorsOf(const Module& module) {
  std::vector<std::string> names;
  ForEachNode(module,
              [&](const Node& node) { names.push_back(node.op().name()); });
  return absl::StrJoin(names, " ");
}

// What the pass itself writes, without the guard against an empty batch.
Pass FuseUnguarded() {
  Target target = OnnxTarget();
  target.lowerings.erase(Op("GRU"));
  return FuseGru().ForTarget(target);
}

// The operators that are left by one rewrite, which the check must pass.
std::string Fused(std::string_view text, const std::string& rule) {
  Module module = ParseOrFail(text);
  const PassReport report = RunPass(FuseUnguarded(), module);
  CHECK(report.counters == std::map<std::string, int64_t>{{rule, 1}});
  CHECK(report.checks.passed == 1);
  CHECK_FALSE(RunPass(FuseUnguarded(), module).changed);
  return OperatorsOf(module);
}

// The check is off, so that the pass alone must see what is wrong.
std::string WhyItStays(std::string_view text) {
  const PassReport report =
      CheckUnchanged(FuseGru(), text, {.check = Check::kOff, .explain = true});
  std::vector<std::string> reasons;
  for (const NearMiss& miss : report.near_misses)
    reasons.push_back(miss.ToString());
  for (const Refusal& refusal : report.refusals)
    reasons.push_back(refusal.reason);
  return absl::StrJoin(reasons, "; ");
}

TEST_CASE("unrolled steps become a GRU with its gates in the order z, r, n") {
  const PassReport report = CheckPass(FuseUnguarded(), Unrolled(), Main(R"(
    %0 = const f32[1, 6, 2] {0.3, -0.4, 0.4, -0.3, 0.1, -0.6, 0.2, -0.5, 0.5, -0.2, 0.6, -0.1}
    %1 = const f32[1, 6, 2] {0.9, 0.6, -0.7, 0.1, 0.7, 0.2, -0.8, 0.4, 0.8, 0.3, -0.9, 0.5}
    %2 = const f32[1, 12] {0.3, 0.4, 0.1, 0.2, 0.5, 0.6, 0.0, 0.0, 0.0, 0.0, 0.7, 0.8}
    %3 = Unsqueeze(%h, i64[1] {0})
    %4, %5 = GRU(%x, %0, %1, %2, _, %3) {hidden_size = 2, linear_before_reset = 1}
    %h2 = Squeeze(%5, i64[1] {0})
    return %h2)"));
  CHECK(report.checks.passed == 1);
}

TEST_CASE("a loop and a lone step become a GRU") {
  CHECK(Fused(Looped(), "gru.loop") == "Unsqueeze GRU Squeeze Squeeze");
  CHECK(Fused(Edited(Looped(), {{"return %last", "return %count, %last"}}),
              "gru.loop") == "Unsqueeze GRU Squeeze Squeeze");
  CHECK(Fused(absl::StrCat("graph main(%x0: f32[b, 2], %h: f32[b, 2]) {",
                           kWeights, Step(0, "%h"), " return %h0 }"),
              "gru.step") == "Unsqueeze Unsqueeze GRU Squeeze");
}

TEST_CASE("a loop over a part of a sequence reads only that part") {
  const std::string text = Edited(
      Looped(), {{"i64[] {3}, _, i64[] {0}", "i64[] {2}, _, i64[] {1}"}});
  CHECK(Fused(text, "gru.loop") == "Slice Unsqueeze GRU Squeeze Squeeze");
  // Unlike Slice, Gather fails as the loop did if the sequence is too short.
  CHECK(Fused(Edited(text, {{"f32[3, b, 2]", "f32[t, b, 2]"}}), "gru.loop") ==
        "Gather Unsqueeze GRU Squeeze Squeeze");
}

TEST_CASE("a loop that counts the states of another is fused in the same run") {
  const std::string text = Edited(Looped(), {{"return %last, %all", R"(
    %shape = Shape(%all)
    %length = Gather(%shape, i64[] {0})
    %top = Loop(%length, _, %h) {body = graph upper(
        %j: i64[], %more: bool[], %held: f32[b, 2]) {
      %x1 = Gather(%all, %j) UPPER
      return %more, %h1
    }}
    return %top)"}});
  Module module = ParseOrFail(Edited(text, {{"UPPER", Step(1, "%held")}}));
  CHECK(RunPass(FuseUnguarded(), module).checks.passed == 2);
  CHECK(OperatorsOf(module) == "Unsqueeze GRU Squeeze Unsqueeze GRU Squeeze");
}

TEST_CASE("a GRU within a region is fused") {
  const auto within_if = [](const std::string& text) {
    return Edited(text, {{"%k: i64[]) {",
                          R"(%k: i64[]) {
                   %y = If(%go) {else_branch = graph e() { return %h },
                                 then_branch = graph t() {)"}}) +
           "} return %y }";
  };
  CHECK(Fused(within_if(Unrolled()), "gru.unrolled") ==
        "Unsqueeze GRU Squeeze If");
  CHECK(Fused(within_if(
                  Edited(Looped(), {{"return %last, %all", "return %last"}})),
              "gru.loop") == "Unsqueeze GRU Squeeze If");
}

TEST_CASE(
    "a state or an input that is used elsewhere survives, but a gate stops the "
    "fusion") {
  const auto returning = [](std::string_view results) {
    return Main(absl::StrCat(Steps(), " return ", results));
  };
  CHECK(Fused(returning("%h2, %h0"), "gru.unrolled") ==
        "Unsqueeze GRU Squeeze Gather Gather");
  CHECK(Fused(returning("%h2, %x1"), "gru.unrolled") ==
        "Gather Unsqueeze GRU Squeeze");
  CHECK(WhyItStays(returning("%h2, %z1")) ==
        "would leave a gate that is also used elsewhere");
}

TEST_CASE("a constant first state may have been folded into the biases") {
  // The first row of %u, plus %bu.
  const std::string text = Edited(
      Unrolled(), {{"%c0 = Gemm(%h, %u, %bu)",
                    "%c0 = const f32[1, 6] {0.7, -0.8, 0.9, -0.7, 1.5, -0.1}"},
                   {"Mul(%z0, %h)", "Mul(%z0, f32[1, 2] {1.0, 0.0})"},
                   {"f32[3, b, 2]", "f32[3, 1, 2]"}});
  CHECK(Fused(text, "gru.unrolled") == "Unsqueeze GRU Squeeze");
  CHECK_THAT(
      Fused(Edited(text, {{"1.5, -0.1", "1.5, -0.1001"}}), "gru.unrolled"),
      ContainsSubstring("Tanh"));
}

TEST_CASE("a cell that is not a GRU's stays, and is explained") {
  const auto [edits, reason] = GENERATE(table<Edits, std::string>({
      {{{"Tanh(", "Softsign("}}, "%n0: expected Tanh, found Softsign"},
      {{{"%z$ = Sigmoid", "%z$ = HardSigmoid"}},
       "%z0: expected a Sigmoid gate, found HardSigmoid"},
      {{{"Mul(%z$, STATE)", "Mul(%r$, STATE)"}},
       "%n0: expected z * h + (1 - z) * n, found another mix of gates"},
      {{{"Sub(1.0,", "Sub(1.0001,"}},
       "%n0: expected z * h + (1 - z) * n, found another mix of gates"},
      {{{"Add(%an$, %reset$)", "Add(%an$, %cn$)"},
        {"Add(%old$, %new$)", "Relu(%n$)"},
        {"Mul(%rest$, %n$)", "Neg(%rest$)"}},
       "%n0: expected a gate to weigh it against the state, found none, as in "
       "a simple RNN"},
      {{{"Add(%an$, %reset$)", "Add(%an$, %cn$)"}},
       "%sn0: expected Affine(x, r * h), found a plain product of h"},
      {{{"Mul(%r$, %cn$)", "Mul(%r$, %an$)"}},
       "%sn0: expected Affine(x) + r * Affine(h), found an input in the place "
       "of a state"},
      {{{"Add(%az$, %cz$)", "Add(%az$, %ar$)"}},
       "%sz0: expected Affine(x, h), found no product of h"},
  }));
  CHECK(WhyItStays(Unrolled(edits)) == reason);
  CHECK(WhyItStays(Looped(edits)) == reason);
}

TEST_CASE("a loop that does not walk a sequence stays, and is explained") {
  constexpr const char* kCount =
      "needs a trip count that is positive or a tensor's size";
  constexpr const char* kWalk =
      "needs each trip to read the next slice of a sequence";
  const auto [edits, reason] = GENERATE_COPY(table<Edits, std::string>({
      {{{"Loop(i64[] {3}", "Loop(%k"}}, kCount},
      {{{"Loop(i64[] {3}", "Loop(i64[] {0}"}}, kCount},
      {{{"{3}, _", "{3}, %go"}}, kCount},
      {{{"return %on", "return %go"}}, kCount},
      {{{"Loop(i64[] {3}", "Loop(i64[] {4}"}}, kWalk},
      {{{"Add(%t, 1)", "Add(%t, 2)"}, {"Loop(i64[] {3}", "Loop(i64[] {2}"}},
       kWalk},
      {{{"Gather(%x, %t)", "Gather(%x, %k)"}}, kWalk},
      {{{"_, i64[] {0}", "_, %k"}}, kWalk},
      {{{"%next, %h0, %h0", "%next, %n0, %h0"}},
       "needs each trip to hand its state straight to the next"},
      {{{"%next, %h0, %h0", "%next, %h0, %z0"}},
       "would lose a result of its loop that is not a state"},
      {{{"%next =", "%noise = RandomUniformLike(%h0) %next ="}},
       "needs a loop without effects"},
  }));
  CHECK(WhyItStays(Edited(Looped(), edits)) == reason);
}

TEST_CASE("weights that a run may change stay") {
  CHECK(WhyItStays(Edited(Unrolled(), {{"%k: i64[]", "%v: f32[2, 6]"},
                                       {", %u, ", ", %v, "}})) ==
        "%v: expected constant weights, found an input");
}

TEST_CASE(
    "the check sees a wrong bias behind weights that saturate the gates") {
  Target target = OnnxTarget();
  target.lowerings[Op("GRU")] = [](const Builder& builder, NodeSpec spec) {
    spec.inputs[3] = nullptr;
    return EmitAsIs(builder, std::move(spec));
  };
  // Only the update gate has a bias.
  const std::string text = Edited(
      Unrolled(),
      {{"f32[2, 6] {0.1, 0.2, 0.3, 0.4,", "f32[2, 6] {0.1, 0.2, 4e3, 4e3,"},
       {"f32[6] {0.1, 0.2, 0.3, 0.4, 0.5, 0.6}",
        "f32[6] {0.0, 0.0, 0.01, 0.0, 0.0, 0.0}"},
       {"0.0, 0.7, 0.8}", "0.0, 0.0, 0.0}"},
       {"f32[3, b, 2], %h: f32[b, 2]", "f32[3, 1, 2], %h: f32[1, 2]"}});
  CHECK(CheckUnchanged(FuseGru(), text, {.target = target}).checks.failed == 1);
}

}  // namespace
}  // namespace graphir
