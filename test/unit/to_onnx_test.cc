#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "graphir/passes/convert.h"
#include "graphir/text/parser.h"
#include "passes/convert/to_onnx/operators.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

TEST_CASE("the docs list the operators that convert to ONNX") {
  const std::filesystem::path page = "docs/convert.md";
  std::filesystem::path folder = std::filesystem::canonical("/proc/self/exe");
  while (folder.has_relative_path() && !std::filesystem::exists(folder / page))
    folder = folder.parent_path();
  std::ifstream file(folder / page);
  if (!file) SKIP("the build folder lies outside the sources");
  std::stringstream text;
  text << file.rdbuf();
  const std::string table = to_onnx::OperatorsAsMarkdown();
  INFO("The page must end with:\n" << table);
  CHECK(text.str().ends_with(table));
}

TEST_CASE("conversion to ONNX needs no schemas") {
  Module module = ValueOrFail(ParseText(R"(
    graph main(%x: f32[1, 5, 5, 2], %w: f32[2, 3, 3, 2]) {
      %a: f32[1, 3, 3, 2] = circle.CONV_2D(%x, %w) {stride_h = 2, stride_w = 2}
      %b: f32[1, 2, 2, 2] = circle.CONV_2D(%a, %w) {stride_h = 2, stride_w = 2}
      return %b
    })"));
  Pipeline pipeline({.check = Check::kModel});
  pipeline.Add(ConversionFor(module, pipeline.options().target));
  ValueOrFail(pipeline.Run(module));
  CHECK(module.main().outputs()[0].declared_type().ToString() ==
        "f32[1, 2, 2, 2]");
  CHECK_THAT(ToText(module), !ContainsSubstring("circle"));
}

}  // namespace
}  // namespace graphir
