// What the library promises of edits beyond the command's tests of them.

#include "graphir/edit/edits.h"

#include <string>

#include "graphir/edit/metadata.h"
#include "graphir/ir/verifier.h"
#include "graphir/ops/operations.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

constexpr char kScaledProduct[] = R"(
    graph main(%scale: f32[], %x: f32[n, 4], %w: f32[4, 3]) {
      %product = MatMul(%x, %w) <"stack_trace" = "model.py">
      %y = Mul(%product, %scale)
      return %y, %product
    })";

TEST_CASE("edits leave a valid module with inferred types") {
  Module module = ParseOrFail(kScaledProduct);
  const Edits edits{
      .input_shapes = {{"w", {kDeclaredSize, 5}}},
      .input_values = {{"scale", Tensor::Scalar(ElementType::kI64, 2)}},
      .drop_outputs = {"product"},
      .rename_outputs = {{"y", "out"}}};
  REQUIRE(ErrorOf(ApplyEdits(module, edits)) == "OK");
  CHECK(ErrorOf(Verify(module)) == "OK");
  CHECK(ValueNamed(module, "w").index() == 1);
  CHECK(*ValueNamed(module, "scale").initializer() ==
        Tensor::Scalar(ElementType::kF32, 2));
  CHECK(module.main().outputs().size() == 1);
  CHECK(ValueNamed(module, "out").type().ToString() == "f32[n, 5]");
}

TEST_CASE("a refused edit takes back those that came before it") {
  Module module = ParseOrFail(kScaledProduct);
  const std::string before = ToText(module);
  const Edits edits{.dims = {{"n", 2}},
                    .drop_outputs = {"product"},
                    .rename_outputs = {{"y", "x"}}};
  CHECK_THAT(ErrorOf(ApplyEdits(module, edits)),
             ContainsSubstring("cannot rename"));
  CHECK(ToText(module) == before);
}

TEST_CASE("stripping metadata says whether there was any") {
  Module module = ParseOrFail(kScaledProduct);
  CHECK(StripMetadata(module));
  CHECK_THAT(ToText(module), !ContainsSubstring("model.py"));
  CHECK_FALSE(StripMetadata(module));
}

TEST_CASE("a count of operations may be a formula over the inputs' sizes") {
  const Module module = Inferred(kScaledProduct);
  const Dim rows = ValueNamed(module, "x").type().dims()[0];
  CHECK(CountOperations(*ValueNamed(module, "product").producer()) ==
        rows * 2 * 4 * 3);
}

}  // namespace
}  // namespace graphir
