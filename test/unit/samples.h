// A module that has one of everything, as the printer spells it.

#ifndef GRAPHIR_TEST_UNIT_SAMPLES_H_
#define GRAPHIR_TEST_UNIT_SAMPLES_H_

#include <string_view>

namespace graphir {

// This is also a stored file of version 1: later versions must still read it.
inline constexpr std::string_view kEverything = R"gir(gir 1
module {ir_version = 10, producer_name = "maker", model_version = 3} <doc "A model.", "licence" = "none">
opset 21
opset acme 2
opset local 1
opset "my-domain" 1

graph main(%x: f32[batch denotes "DATA_BATCH", "a b", ?, -1] denotes "IMAGE" <doc "In.">, %bias: f16[2] = f16[2] {0.1, -inf}, %s: sequence(map(i64, optional(f32[*]))), %o: opaque("acme", "Handle"), %p: sparse(f32[4])) <"stage" = "one"> {
  %w: i64[2] = const i64[2] {-9223372036854775808, 7} <doc "A weight.">
  %packed = const u4[3] base64 "IQM="
  %"odd \"name\"\n\xff" = const string[2] {"é", ""}
  %few = const sparse[2, 2] f64[1] {1e-300} at i64[1] {3}
  %a, _, %c: bool[] = acme.All(%x, _, %w) {i doc "An int." = -1, f = 1e-10, s = "", t = u64[] {18446744073709551615} <format "onnx.name" = "t">, tp = type ?[2], is = [1, 2], fs = [1.0, nan], ss = ["a"], ts = [bool[1] {true}], tps = [type ?, type f32[]], none = floats[], sp = sparse[1] f32[0] {} at i64[0] {}} <name "first", doc "A node.">
  %y = acme.Switch(%c) {cases = [graph one() {
    %t = Neg(%a)
    return %t
  }, graph two(%i: i32[]) {
    %t = local.F:"v2"(%i, %few) {k = 3}
    return %t
  }]}
  "my-domain"."Print"(%"odd \"name\"\n\xff", %packed)
  return %y: f32[2] <doc "Out.">, %bias: f16[2]
}

function local.F:"v2" parameters [k] defaults {alpha = 0.5, g = graph fallback() {
  return
}} opset 21 (%u: i32[], %v) <doc "A function."> {
  %r = LeakyRelu(%u) {alpha = @alpha: float}
  return %r
}
)gir";

}  // namespace graphir

#endif  // GRAPHIR_TEST_UNIT_SAMPLES_H_
