#include <filesystem>
#include <random>
#include <string>

#include "graphir/io/model_file.h"
#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "test/unit/samples.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

Module ThroughOnnx(const Module& module) {
  return ValueOrFail(ImportOnnx(Buffer(ValueOrFail(ExportOnnx(module)))));
}

// Without the header, where export adds an IR version.
std::string GraphsOf(const Module& module) {
  const std::string text = ToText(module);
  return text.substr(text.find("graph "));
}

// Large enough to be mapped, and to be written from the mapping.
Module WithWeights(double first) {
  Module module = ParseOrFail(R"(graph main(%x: f32[20000]) {
    %v = const f32[] {0} %w = const f32[] {0}
    %a = Add(%x, %v) %y = Mul(%a, %w) return %y })");
  for (Value& weight : module.main().constants()) {
    weight.set_initializer(Tensor::FromDoubles(ElementType::kF32, {20000},
                                               std::vector(20000, first++)));
  }
  return module;
}

double LastOf(const std::string& path, std::string_view weight) {
  return ValueNamed(ValueOrFail(LoadOnnx(path)), weight)
      .initializer()
      ->DoubleAt(19999);
}

constexpr OnnxExportOptions kExternal = {.max_model_bytes = 0};

TEST_CASE("everything survives ONNX") {
  CHECK(ToText(ThroughOnnx(ParseOrFail(kEverything))) == kEverything);
}

TEST_CASE("imported tensors share the file's bytes") {
  const Buffer file(ValueOrFail(ExportOnnx(WithWeights(1))));
  const Module module = ValueOrFail(ImportOnnx(file));
  const std::string_view data = ValueNamed(module, "w").initializer()->bytes();
  CHECK(data.data() > file.bytes().data());
  CHECK(data.data() + data.size() < file.bytes().data() + file.size());
}

TEST_CASE("export keeps the interface, whatever is returned") {
  CHECK(GraphsOf(ThroughOnnx(ParseOrFail(R"(graph main(%x: f32[2]) {
          %y = Neg(%x)
          %a = Relu(%y)
          return %x as same, %a as y, %a as again
        })"))) == R"(graph main(%x: f32[2]) {
  %y_0 = Neg(%x)
  %y = Relu(%y_0)
  %same = Identity(%x)
  %again = Identity(%y)
  return %same: f32[2], %y: f32[2], %again: f32[2]
}
)");
}

TEST_CASE("export makes names unique wherever they are in reach") {
  CHECK(GraphsOf(ThroughOnnx(ParseOrFail(R"(graph main(%x: f32[], %c: bool[]) {
          %0 = Neg(%x) <name "n">
          %y = If(%c) {then_branch = graph a() { %x#1 = Neg(%x) return %x#1 },
                       else_branch = graph b() { return %0 }} <name "n">
          return %y
        })"))) == R"(graph main(%x: f32[], %c: bool[]) {
  %value_0 = Neg(%x) <name "n">
  %y = If(%c) {then_branch = graph a() {
    %x_1 = Neg(%x)
    return %x_1
  }, else_branch = graph b() {
    %value_2 = Identity(%value_0)
    return %value_2
  }} <name "n_0">
  return %y: f32[]
}
)");
}

TEST_CASE("export refuses to rename the interface") {
  const Module module =
      ParseOrFail("graph main(%x: f32[]) { %y = Neg(%x) return %y as x }");
  CHECK(ErrorOf(ExportOnnx(module)) == "two values must both be called \"x\"");
}

TEST_CASE("a function's constants become Constant nodes") {
  CHECK_THAT(ToText(ThroughOnnx(ParseOrFail(R"(
               graph main(%x: f32[]) { %y = local.F(%x) return %y }
               function local.F(%a: f32[]) { %b = Add(%a, 2) return %b })"))),
             ContainsSubstring("opset 20 (%a: f32[]) {\n  %value_0 = "
                               "Constant() {value = f32[] {2.0}}"));
}

TEST_CASE("a model over the size limit moves its weights to a side file") {
  const TemporaryFolder folder;
  REQUIRE(ErrorOf(SaveOnnx(WithWeights(1), folder / "m.onnx", kExternal)) ==
          "OK");
  CHECK(folder.List() == "m.onnx m.onnx.data");
  CHECK(std::filesystem::file_size(folder / "m.onnx") < 1024);
  CHECK(LastOf(folder / "m.onnx", "v") == 1);
  CHECK(LastOf(folder / "m.onnx", "w") == 2);
}

TEST_CASE("a model is saved over itself, with its weights in new places") {
  const TemporaryFolder folder;
  const OnnxExportOptions options = GENERATE(kExternal, OnnxExportOptions());
  REQUIRE(ErrorOf(SaveOnnx(WithWeights(1), folder / "m.onnx", options)) ==
          "OK");
  const std::string files = folder.List();
  const Module module = ValueOrFail(LoadOnnx(folder / "m.onnx"));
  ValueNamed(module, "v").set_initializer(Tensor::Scalar(ElementType::kF32, 5));
  REQUIRE(ErrorOf(SaveOnnx(module, folder / "m.onnx")) == "OK");
  CHECK(folder.List() == files);
  CHECK(LastOf(folder / "m.onnx", "w") == 2);
}

TEST_CASE("saving spares the side file of a renamed source") {
  const TemporaryFolder folder;
  REQUIRE(ErrorOf(SaveOnnx(WithWeights(1), folder / "m.onnx", kExternal)) ==
          "OK");
  std::filesystem::rename(folder / "m.onnx", folder / "old.onnx");
  const Module module = ValueOrFail(LoadOnnx(folder / "old.onnx"));
  ValueNamed(module, "v").set_initializer(Tensor::Scalar(ElementType::kF32, 5));
  REQUIRE(ErrorOf(SaveOnnx(module, folder / "m.onnx")) == "OK");
  CHECK(folder.List() == "m.onnx m.onnx.1.data m.onnx.data old.onnx");
  CHECK(LastOf(folder / "old.onnx", "v") == 1);
  CHECK(LastOf(folder / "m.onnx", "w") == 2);
}

TEST_CASE("bytes from memory cannot name side files") {
  const TemporaryFolder folder;
  REQUIRE(ErrorOf(SaveOnnx(WithWeights(1), folder / "m.onnx", kExternal)) ==
          "OK");
  CHECK_THAT(
      ErrorOf(ImportOnnx(ValueOrFail(Buffer::MapFile(folder / "m.onnx")))),
      ContainsSubstring("its folder is not known"));
}

TEST_CASE("the format is told from the content") {
  const TemporaryFolder folder;
  REQUIRE(ErrorOf(SaveFile(kEverything, folder / "text.onnx")) == "OK");
  REQUIRE(ErrorOf(SaveModel(ValueOrFail(LoadModel(folder / "text.onnx")),
                            folder / "m.ONNX")) == "OK");
  std::filesystem::rename(folder / "m.ONNX", folder / "binary.gir");
  CHECK(ToText(ValueOrFail(LoadModel(folder / "binary.gir"))) == kEverything);
}

TEST_CASE("damaged bytes are refused, or else export and import again") {
  const std::string whole = ValueOrFail(ExportOnnx(ParseOrFail(kEverything)));
  std::mt19937 random(5);
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(random());
    for (const std::string& bytes : {changed, whole.substr(0, at)}) {
      const absl::StatusOr<Module> module = ImportOnnx(Buffer(bytes));
      const absl::StatusOr<std::string> again =
          module.ok() ? ExportOnnx(*module) : module.status();
      if (again.ok()) {
        CHECK(ErrorOf(ImportOnnx(Buffer(*again))) == "OK");
      } else {
        ++refused;
      }
    }
  }
  CHECK(refused > std::ssize(whole));
}

}  // namespace
}  // namespace graphir
