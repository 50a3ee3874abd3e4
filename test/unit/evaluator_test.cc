#include "graphir/eval/evaluator.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/eval/compare.h"
#include "graphir/eval/inputs.h"
#include "graphir/io/npz.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// The value of %y, as the text form spells it; or the error.
std::string ValueOfY(std::string_view body, const EvalOptions& options = {},
                     std::string_view functions = "") {
  const auto outputs = Evaluate(
      ParseOrFail(absl::StrCat("graph g() {", body, " return %y }", functions)),
      {}, options);
  return outputs.ok() ? Describe(*outputs->at("y").tensor()) : ErrorOf(outputs);
}

absl::StatusOr<Comparison> CompareTexts(std::string_view a,
                                        std::string_view b) {
  const auto parse = [](std::string_view body) {
    return ParseOrFail(
        absl::StrCat("graph g(%x: f32[n, 8]) {", body, " return %y }"));
  };
  return Compare(parse(a), parse(b), ValueOrFail(GenerateInputs(parse(a))));
}

TEST_CASE("kernels give the specified values at the edges") {
  const auto [body, value] = GENERATE(table<std::string, std::string>({
      {"%y = Div(i64[3] {-7, 9007199254740993, -9223372036854775808}, i64[3] "
       "{2, 1, -1})",
       "i64[3] {-3, 9007199254740993, -9223372036854775808}"},
      {"%y = Mod(i8[2] {-7, 7}, i8[2] {3, -3})", "i8[2] {2, -2}"},
      {"%y = Add(u8[] {200}, u8[2] {100, 1})", "u8[2] {44, 201}"},
      {"%y = Pow(i64[3] {3, -1, 2}, i64[3] {39, -3, -1})",
       "i64[3] {4052555153018976267, -1, 0}"},
      {"%y = Cast(f32[3] {-1.9, 0.5, 0}) {to = 6}", "i32[3] {-1, 0, 0}"},
      {"%y = ReduceMax(i8[0] {}) {keepdims = 0}", "i8[] {-128}"},
      {"%y = MatMul(f32[2, 0] {}, f32[0, 1] {})", "f32[2, 1] {0.0, 0.0}"},
      {"%y = MatMul(i32[2] {1, 2}, i32[2, 2, 1] {1, 2, 3, 4})",
       "i32[2, 1] {5, 11}"},
      {R"(%y = Einsum(i32[2, 2] {1, 2, 3, 4}) {equation = "ii"})", "i32[] {5}"},
      {"%y = Softmax(f32[2] {1000, 1000})", "f32[2] {0.5, 0.5}"},
      // Its second query is masked whole.
      {"%y = Attention(f32[1, 1, 2, 1] {0, 0}, f32[1, 1, 2, 1] {1, 1}, f32[1, "
       "1, 2, 1] {2, 4}, bool[2, 2] {true, true, false, false})",
       "f32[1, 1, 2, 1] {3.0, 0.0}"},
      // Through the body that ONNX defines.
      {"%y = MeanVarianceNormalization(f32[2] {1, 3}) {axes = [0]}",
       "f32[2] {-1.0, 1.0}"},
      {"%y = LayerNormalization(f32[2] {1, 3}, f32[2] {2, 2}) {epsilon = 0.0}",
       "f32[2] {-2.0, 2.0}"},
  }));
  CHECK(ValueOfY(body) == value);
}

TEST_CASE("what cannot be computed is refused by name") {
  const auto [body, error] = GENERATE(table<std::string, std::string>({
      {"%y = acme.F(f32[] {1})", "acme.F %y: operator acme.F is not supported"},
      {"%y = Relu(f32[] {1}) {leak = 0.1}",
       "Relu %y: attribute 'leak' is not supported"},
      {"%y = Relu(f32[] {1}, f32[] {1})", "Relu %y: input 1 is not supported"},
      {"%y, %z = Relu(f32[] {1})", "Relu %y: output 1 is not supported"},
      {"%y = Erf(i32[] {1})", "Erf %y: type i32 is not supported"},
      {"%y = Add(f32[] {1})", "Add %y: input 1 is missing"},
      {"%y = Add(f32[2] {1, 2}, f32[3] {1, 2, 3})",
       "Add %y: [2] and [3] do not broadcast"},
      {"%y = Div(i32[] {1}, i32[] {0})",
       "Div %y: it divides an integer by zero"},
      {"%y = Softmax(f32[] {1})",
       "Softmax %y: axis -1 is out of range for rank 0"},
  }));
  CHECK(ValueOfY(body) == error);
}

TEST_CASE("a run is in the model's types, or all in float64") {
  const std::string body = "%h = Cast(f32[] {2049}) {to = 10} %y = Add(%h, 1)";
  CHECK(ValueOfY(body) == "f16[] {2048.0}");
  CHECK(ValueOfY(body, {.all_float64 = true}) == "f64[] {2050.0}");
}

TEST_CASE("a loop carries values, captures others and stacks rows") {
  CHECK(ValueOfY(R"(
    %step = Neg(i64[] {-3})
    %last, %y = Loop(_, bool[] {true}, i64[] {1}) {body = graph body(%i, %go, %sum: i64[]) {
      %next = Add(%sum, %step)
      %more = Less(%next, 9)
      return %more, %next, %next
    }})") == "i64[3] {4, 7, 10}");
  CHECK(ValueOfY(R"(
    %last, %y = Scan(i64[] {0}, i64[3] {1, 2, 3}) {num_scan_inputs = 1, scan_input_directions = [1],
        body = graph body(%sum, %item) { %next = Add(%sum, %item) return %next, %next }})") ==
        "i64[3] {3, 5, 6}");
}

TEST_CASE("each call of a function has its own attributes") {
  CHECK(ValueOfY("%a = local.F(f32[] {-8}) {k = 0.25} %y = local.F(%a)", {},
                 "function local.F defaults {k = 0.5} (%x) { %r = "
                 "LeakyRelu(%x) {alpha = @k: float} return %r }") ==
        "f32[] {-1.0}");
}

TEST_CASE("inputs must be those that the model declares") {
  const Module module = ParseOrFail(
      "graph g(%input: f32[2], %k: f32[] = f32[] {1}) { return %k }");
  const Tensor pair =
      Tensor::FromDoubles(ElementType::kF32, {2}, std::vector<double>(2));
  CHECK(ErrorOf(Evaluate(module, {{"input", pair}})) == "OK");
  CHECK(ErrorOf(Evaluate(module, {})) == "input \"input\" is missing");
  CHECK(ErrorOf(Evaluate(module, {{"inptu", pair}})) ==
        "unknown input 'inptu'; did you mean 'input'?");
  CHECK(ErrorOf(Evaluate(module, {{"input", Tensor::Int64s({1, 2})}})) ==
        "input \"input\": expected f32[2], found i64[2]");
}

TEST_CASE("generated inputs are valid, and differ between trials") {
  const Module module =
      ParseOrFail(R"(graph g(%ids: i64[b, s], %attention_mask: i64[b, s]) {
    %flat = Reshape(%ids, i64[1] {-1})
    %y = Gather(f32[2] {1, 2}, %flat)
    return %y })");
  const std::vector<NamedData> trials = ValueOrFail(GenerateInputs(module));
  REQUIRE(trials.size() == 2);
  CHECK(Describe(*trials[0].at("attention_mask").tensor()) ==
        "i64[2, 3] {1, 1, 1, 1, 1, 0}");
  CHECK(trials[1].at("ids").tensor()->dims() == std::vector<int64_t>{3, 4});
  CHECK(std::ranges::max(trials[1].at("ids").tensor()->ToInts()) == 1);
  const auto fixed =
      ValueOrFail(GenerateInputs(module, {.shapes = {{"ids", {1, 7}}}}));
  CHECK(fixed[1].at("attention_mask").tensor()->dims() ==
        std::vector<int64_t>{1, 7});
}

TEST_CASE("models are equal only if something shows it") {
  CHECK(
      ValueOrFail(CompareTexts("%y = Add(%x, %x)", "%y = Mul(%x, 2)")).equal());
  CHECK_FALSE(
      ValueOrFail(CompareTexts("%y = Gelu(%x)",
                               R"(%y = Gelu(%x) {approximate = "tanh"})"))
          .equal());
  CHECK_FALSE(ValueOrFail(CompareTexts("%y = Neg(%x)",
                                       "%n = Neg(%x) %y = Cast(%n) {to = 10}"))
                  .equal());
  CHECK_FALSE(
      ValueOrFail(CompareTexts("%a = Abs(%x) %y = Sqrt(%a)", "%y = Sqrt(%x)"))
          .equal());
  // The second may have a number where the first has none.
  CHECK(ValueOrFail(CompareTexts("%y = Sqrt(%x)", "%a = Abs(%x) %y = Sqrt(%a)"))
            .equal());
  CHECK_THAT(ErrorOf(CompareTexts("%y = Mul(%x, nan)", "%y = Mul(%x, nan)")),
             ContainsSubstring("all NaN"));
  CHECK_THAT(
      ErrorOf(CompareTexts("%y = Neg(%x)", "%y = RandomUniformLike(%x)")),
      ContainsSubstring("is random"));
}

TEST_CASE("arrays survive an archive") {
  const TemporaryFolder folder;
  const NamedData arrays = {{"a/b:0", Tensor::Int64s({1, -2})},
                            {"é", Tensor::Scalar(ElementType::kF16, 0.5)}};
  REQUIRE(ErrorOf(SaveNpz(arrays, folder / "a.npz")) == "OK");
  const NamedData loaded = ValueOrFail(LoadNpz(folder / "a.npz"));
  for (const auto& [name, array] : arrays)
    CHECK(*loaded.at(name).tensor() == *array.tensor());
}

TEST_CASE("an output's type may become known, but not another") {
  const auto compare = [](std::string_view first, std::string_view second) {
    const auto parse = [](std::string_view body) {
      return ParseOrFail("graph main(%x: f32[2]) { " + std::string(body) +
                         " return %y }");
    };
    Module a = parse(first);
    if (first.starts_with("%y = Identity")) ValueNamed(a, "y").set_type(Type());
    return ValueOrFail(
               Compare(a, parse(second), ValueOrFail(GenerateInputs(a))))
        .interface_mismatch;
  };
  CHECK(compare("%y = Identity(%x)", "%y = Max(%x, %x)").empty());
  CHECK(compare("%y = Max(%x, %x)", "%y = Cast(%x) {to = 10}") ==
        "(x: f32) -> (y: f32) against (x: f32) -> (y: f16)");
}

}  // namespace
}  // namespace graphir
