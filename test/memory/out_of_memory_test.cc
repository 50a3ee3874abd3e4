// Fails one allocation after another while a model is loaded, transformed and
// exported. It replaces `operator new`, so it is a program of its own.

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>

#include "catch2/catch_test_macros.hpp"
#include "catch2/generators/catch_generators.hpp"
#include "graphir/circle/export.h"
#include "graphir/circle/import.h"
#include "graphir/eval/compare.h"
#include "graphir/eval/inputs.h"
#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/convert.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"

namespace {

int64_t num_allocations = 0;
int64_t failing_allocation = -1;

// They are not exception-safe, as docs/safety.md says.
bool IsInProtobuf(const void* caller) {
  Dl_info info;
  if (dladdr(caller, &info) == 0) return false;
  const std::string_view library = info.dli_fname;
  return library.find("libonnx") != std::string_view::npos ||
         library.find("libprotobuf") != std::string_view::npos;
}

}  // namespace

void* operator new(size_t size) {
  const bool fails = num_allocations++ == failing_allocation &&
                     !IsInProtobuf(__builtin_return_address(0));
  void* block = fails ? nullptr : std::malloc(size);
  if (!block) throw std::bad_alloc();
  return block;
}
// A sanitizer's own would not match the `operator delete` here.
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace graphir {
namespace {

constexpr std::string_view kModel = R"(
  graph main(%x: f32[2, 4], %c: bool[]) {
    %scaled = Div(%x, 1.4142135)
    %erf = Erf(%scaled)
    %gate = Add(%erf, 1.0)
    %half = Mul(%x, 0.5)
    %gelu = Mul(%half, %gate)
    %dead = Neg(%gelu)
    %row = Add(f32[4] {1, 2, 3, 4}, 1.0)
    %sum = local.Shift(%gelu, %row)
    %y = If(%c) {then_branch = graph yes() { %a = Abs(%sum) return %a },
                 else_branch = graph no() { %b = Tanh(%sum) return %b }}
    return %y
  }
  function local.Shift(%a, %b) { %c = Add(%a, %b) return %c })";

absl::StatusOr<Module> Import(const Buffer& file, bool is_onnx) {
  return is_onnx ? ImportOnnx(file) : ImportCircle(file);
}

struct Job {
  Buffer file;
  bool from_onnx;
  bool to_onnx;
  Pipeline pipeline;

  // Nothing but calls that return a status.
  absl::StatusOr<std::string> Run() const {
    GRAPHIR_ASSIGN_OR_RETURN(Module module, Import(file, from_onnx));
    GRAPHIR_RETURN_IF_ERROR(pipeline.Run(module).status());
    return to_onnx ? ExportOnnx(module) : ExportCircle(module);
  }
};

Job JobFor(const Buffer& file, bool from_onnx, bool to_onnx) {
  const Target target = to_onnx ? OnnxRuntimeTarget() : TfliteTarget();
  Pipeline pipeline({.target = target});
  pipeline.Add(ConversionFor(Import(file, from_onnx).value(), target))
      .Add(BuiltinPasses().Parse("default", target).value());
  return {file, from_onnx, to_onnx, pipeline};
}

TEST_CASE("a failed allocation gives an error or a right model") {
  const char* wanted = std::getenv("GRAPHIR_FAILED_ALLOCATIONS");
  const int64_t num_trials = wanted ? std::stoll(wanted) : 25;
  const bool from_onnx = GENERATE(true, false);
  const bool to_onnx = GENERATE(true, false);
  Module source = ParseText(kModel).value();
  Buffer file(ExportOnnx(source).value());
  if (!from_onnx) file = Buffer(JobFor(file, true, false).Run().value());
  const Job job = JobFor(file, from_onnx, to_onnx);
  // This also fills the tables that are made on first use.
  const std::string whole = job.Run().value();
  const Module expected = Import(Buffer(whole), to_onnx).value();
  const auto inputs = GenerateInputs(expected).value();
  const int64_t before = num_allocations;
  REQUIRE(job.Run().value() == whole);
  const int64_t count = num_allocations - before;

  int64_t num_errors = 0;
  for (int64_t n = 0; n < count; n += 1 + count / num_trials) {
    CAPTURE(from_onnx, to_onnx, n);
    failing_allocation = num_allocations + n;
    const absl::StatusOr<std::string> result = job.Run();
    failing_allocation = -1;
    num_errors += result.ok() ? 0 : 1;
    if (!result.ok() || *result == whole) continue;
    // A check or a fold that runs out of memory is left out.
    const Module other = Import(Buffer(*result), to_onnx).value();
    CHECK(Compare(expected, other, inputs).value().equal());
  }
  CHECK(num_errors > 0);
  CHECK(job.Run().value() == whole);
}

}  // namespace
}  // namespace graphir
