#include "graphir/c_api.h"

#include <cstring>
#include <functional>
#include <set>
#include <thread>
#include <vector>

#include "graphir/pass/target.h"
#include "test/unit/testing.h"

namespace graphir {
namespace {

// Each makes the call once, and shows its message if the status is another.
#define CHECK_STATUS(call, expected)          \
  do {                                        \
    const graphir_status status = (call);     \
    INFO(#call ": " << graphir_last_error()); \
    CHECK(status == (expected));              \
  } while (false)
#define CHECK_DONE(call) CHECK_STATUS(call, GRAPHIR_OK)
#define CHECK_INVALID(call) CHECK_STATUS(call, GRAPHIR_INVALID_ARGUMENT)
#define CHECK_STALE(call) CHECK_STATUS(call, GRAPHIR_STALE_HANDLE)

constexpr std::string_view kSubtraction = R"(
  opset 18
  graph g(%x: f32[batch, 2]) {
    %w = const f32[2] {1.5, -2.0}
    %d = Sub(%x, %w)
    %y = LeakyRelu(%d) {alpha = 0.25}
    return %y
  })";

constexpr std::string_view kTwoBranches = R"(
  opset 18
  graph g(%c: bool[], %x: f32[2]) {
    %y = If(%c) {
      then_branch = graph a() { %inner = Neg(%x)  return %inner },
      else_branch = graph b() { %other = Abs(%x)  return %other }}
    return %y
  })";

std::string Take(graphir_buffer buffer) {
  std::string text(buffer.data, buffer.size);
  CHECK(buffer.data[buffer.size] == '\0');
  CHECK_DONE(graphir_buffer_release(buffer));
  return text;
}

template <typename Info, typename Handle>
Info Ask(graphir_status (*get)(Handle, Info*), Handle handle) {
  Info info{sizeof info};
  CHECK_DONE(get(handle, &info));
  return info;
}

template <typename Item, typename Handle>
Item Ask(graphir_status (*get)(Handle, size_t, Item*), Handle handle,
         size_t index) {
  Item item{};
  CHECK_DONE(get(handle, index, &item));
  return item;
}

struct CModule {
  CModule() = default;
  explicit CModule(std::string_view bytes) {
    CHECK_DONE(graphir_module_from_bytes(bytes.data(), bytes.size(), nullptr,
                                         &handle));
  }
  CModule(const CModule&) = delete;
  ~CModule() { graphir_module_release(handle); }

  graphir_module_info info() const {
    return Ask(graphir_module_get_info, handle);
  }
  graphir_node first_node() const {
    return Ask(graphir_graph_get_info, info().main).first_node;
  }
  // Those of the main graph, in order.
  std::string operators() const {
    std::string text;
    for (graphir_node node = first_node(); !GRAPHIR_IS_NULL(node);) {
      const graphir_node_info each = Ask(graphir_node_get_info, node);
      text += (text.empty() ? "" : " ") + std::string(each.op);
      node = each.next;
    }
    return text;
  }

  graphir_module handle = {};
};

using CPass = std::function<graphir_status(graphir_rewrite, graphir_node)>;

// One call of graphir_optimize. `pass` is called "mine", and sees only the
// nodes of `op`.
struct CRun {
  CRun(const CModule& source, graphir_optimize_options options,
       std::string_view op = "", const CPass& pass = {}) {
    CPass filtered = [&](graphir_rewrite rewrite,
                         graphir_node node) -> graphir_status {
      return Ask(graphir_node_get_info, node).op == op ? pass(rewrite, node)
                                                       : GRAPHIR_OK;
    };
    const graphir_pass mine = {
        "mine",
        [](graphir_rewrite rewrite, graphir_node node, void* function) {
          return (*static_cast<CPass*>(function))(rewrite, node);
        },
        &filtered};
    options.struct_size = sizeof options;
    options.own_passes = &mine;
    options.num_own_passes = pass ? 1 : 0;
    graphir_report report{};
    status = graphir_optimize(source.handle, &options, &result.handle, &report);
    if (status != GRAPHIR_OK) {
      text = graphir_last_error();
      return;
    }
    totals = Ask(graphir_report_get_info, report);
    graphir_buffer buffer{};
    CHECK_DONE(graphir_report_to_text(report, &buffer));
    text = Take(buffer);
    CHECK_DONE(graphir_report_to_json(report, &buffer));
    json = Take(buffer);
    if (options.draw) {
      CHECK_DONE(graphir_report_to_html(report, &buffer));
      html = Take(buffer);
    }
    CHECK_DONE(graphir_report_release(report));
    CHECK_STALE(graphir_report_to_text(report, &buffer));
  }

  graphir_status status;
  CModule result;
  graphir_report_info totals = {};
  std::string text;  // The report's, or the error's.
  std::string json;
  std::string html;
};

graphir_status EmitOne(graphir_rewrite rewrite, const char* op,
                       const std::vector<graphir_value>& inputs,
                       graphir_value& result,
                       const std::vector<graphir_attribute>& attributes = {}) {
  const graphir_node_spec spec = {
      sizeof spec,       nullptr,          op, inputs.data(), inputs.size(),
      attributes.data(), attributes.size()};
  return graphir_rewrite_emit(rewrite, &spec, &result, 1);
}

// Replaces x - w by x + w * factor.
CPass SubToAdd(float factor) {
  return [factor](graphir_rewrite rewrite, graphir_node node) {
    const graphir_tensor tensor = {GRAPHIR_F32, 0, nullptr, &factor,
                                   sizeof factor};
    graphir_value value{};
    CHECK_DONE(graphir_rewrite_constant(rewrite, &tensor, &value));
    CHECK_DONE(EmitOne(rewrite, "Mul",
                       {Ask(graphir_node_get_input, node, 1), value}, value));
    CHECK_DONE(EmitOne(rewrite, "Add",
                       {Ask(graphir_node_get_input, node, 0), value}, value));
    return graphir_rewrite_replace(
        rewrite, Ask(graphir_node_get_output, node, 0), value);
  };
}

TEST_CASE("C API: a walk shows types, weights, attributes and uses") {
  const CModule model(kSubtraction);
  CHECK(model.operators() == "Sub LeakyRelu");
  const graphir_node sub = model.first_node();
  const graphir_node_info node = Ask(graphir_node_get_info, sub);
  CHECK(node.opset == 18);
  CHECK(node.num_inputs == 2);

  const graphir_value d = Ask(graphir_node_get_output, sub, 0);
  const graphir_value_info value = Ask(graphir_value_get_info, d);
  CHECK(value.type == std::string("f32[batch, 2]"));
  CHECK(value.element_type == GRAPHIR_F32);
  CHECK(GRAPHIR_IS_SAME(value.producer, sub));
  REQUIRE(value.rank == 2);
  CHECK(std::vector(value.dims, value.dims + 2) == std::vector<int64_t>{-1, 2});
  CHECK(value.symbols[0] == std::string("batch"));
  CHECK(Ask(graphir_value_get_info, d).dims == value.dims);

  graphir_tensor weights{};
  CHECK_STATUS(graphir_value_get_constant(d, &weights), GRAPHIR_NOT_FOUND);
  CHECK_DONE(graphir_value_get_constant(Ask(graphir_node_get_input, sub, 1),
                                        &weights));
  constexpr float kWeights[] = {1.5, -2};
  REQUIRE(weights.num_bytes == 8);
  CHECK(std::string_view(static_cast<const char*>(weights.data), 8) ==
        std::string_view(reinterpret_cast<const char*>(kWeights), 8));

  graphir_node user{};
  size_t count = 0;
  CHECK_DONE(graphir_value_get_users(d, &user, 1, &count));
  CHECK(count == 1);
  CHECK(GRAPHIR_IS_SAME(user, node.next));
  graphir_attribute alpha{};
  CHECK_STATUS(graphir_node_find_attribute(user, "beta", &alpha),
               GRAPHIR_NOT_FOUND);
  CHECK_DONE(graphir_node_find_attribute(user, "alpha", &alpha));
  REQUIRE(alpha.kind == GRAPHIR_ATTRIBUTE_FLOAT);
  CHECK(*static_cast<const float*>(alpha.items) == 0.25);

  const char* name = "";
  graphir_value y{};
  CHECK_DONE(graphir_graph_get_output(model.info().main, 0, &y, &name));
  CHECK(name == std::string("y"));
  CHECK(GRAPHIR_IS_SAME(y, Ask(graphir_node_get_output, user, 0)));
}

TEST_CASE("C API: a walk shows Constant nodes, defaults and quantisation") {
  const CModule model(R"(
    opset 18
    graph g(%x: f32[2] = f32[2] {1.0, 2.0}) {
      %scale = Constant() {value_float = 0.5}
      %zero = const u8[] {3}
      %q = QuantizeLinear(%x, %scale, %zero)
      return %q
    })");
  const graphir_value x = Ask(graphir_graph_get_input, model.info().main, 0);
  const graphir_value scale =
      Ask(graphir_node_get_output, model.first_node(), 0);
  graphir_tensor tensor{};
  CHECK_STATUS(graphir_value_get_constant(x, &tensor), GRAPHIR_NOT_FOUND);
  CHECK_STATUS(graphir_value_get_default(scale, &tensor), GRAPHIR_NOT_FOUND);
  CHECK_DONE(graphir_value_get_default(x, &tensor));
  CHECK(tensor.num_bytes == 8);
  CHECK_DONE(graphir_value_get_constant(scale, &tensor));
  float number = 0;
  std::memcpy(&number, tensor.data, sizeof number);
  CHECK(number == 0.5);

  graphir_value q{};
  CHECK_DONE(graphir_graph_get_output(model.info().main, 0, &q, nullptr));
  graphir_quantization view = Ask(graphir_value_get_quantization, q);
  REQUIRE(view.num_scales == 1);
  CHECK(view.scales[0] == 0.5);
  CHECK(view.zero_points[0] == 3);
  CHECK_STATUS(graphir_value_get_quantization(x, &view), GRAPHIR_NOT_FOUND);
}

TEST_CASE("C API: a model converts, and goes through bytes") {
  const std::string target = GENERATE("onnx", "circle", "tflite");
  const CModule model(kSubtraction);
  const int64_t dims[] = {3, -1};
  const graphir_input_shape shape = {"x", 2, dims};
  const CRun run(model, {.target = target.c_str(),
                         .input_shapes = &shape,
                         .num_input_shapes = 1});
  graphir_buffer buffer{};
  CHECK_DONE(graphir_module_to_bytes(run.result.handle, &buffer));
  const CModule again(Take(buffer));
  CHECK(again.info().format == target);
  CHECK_DONE(graphir_module_to_text(again.handle, &buffer));
  CHECK_THAT(Take(buffer), ContainsSubstring("%x: f32[3, 2]"));
  CHECK_INVALID(graphir_module_save(
      again.handle, target == "circle" ? "m.tflite" : "m.circle", nullptr));
  CHECK_THAT(graphir_last_error(),
             ContainsSubstring("optimise it for a target"));
}

TEST_CASE("C API: a right pass is applied to a copy, and a wrong one refused") {
  const CModule model(kSubtraction);
  const CRun right(model, {.passes = "none"}, "Sub", SubToAdd(-1));
  CHECK(right.result.operators() == "Mul Add LeakyRelu");
  CHECK(right.totals.rewrites == 1);
  CHECK(right.totals.passed_checks == 1);
  CHECK_THAT(right.json, ContainsSubstring("\"mine\""));
  CHECK(model.operators() == "Sub LeakyRelu");

  const CRun wrong(model, {.passes = "none", .draw = true}, "Sub", SubToAdd(1));
  CHECK_THAT(wrong.html, ContainsSubstring("Counterexamples"));
  CHECK(wrong.result.operators() == "Sub LeakyRelu");
  CHECK(wrong.totals.failed_checks == 1);
  CHECK(wrong.totals.refused_sites == 1);

  const CRun unchecked(model, {.passes = "none", .check = GRAPHIR_CHECK_OFF},
                       "Sub", SubToAdd(1));
  bool equal = false;
  graphir_buffer text{};
  CHECK_DONE(graphir_verify(model.handle, right.result.handle, nullptr, &equal,
                            nullptr));
  CHECK(equal);
  CHECK_DONE(graphir_verify(model.handle, unchecked.result.handle, nullptr,
                            &equal, &text));
  CHECK(!equal);
  CHECK_THAT(Take(text), ContainsSubstring("y"));

  const CRun lossy(model, {.passes = "none", .check = GRAPHIR_CHECK_OFF}, "Sub",
                   SubToAdd(-1.001F));
  const float numbers[] = {4, 5};
  const int64_t dims[] = {1, 2};
  const graphir_named_tensor x = {
      "x", {GRAPHIR_F32, 2, dims, numbers, sizeof numbers}};
  for (const double tolerance : {0.0, 0.01}) {
    const graphir_verify_options options = {.struct_size = sizeof options,
                                            .inputs = &x,
                                            .num_inputs = 1,
                                            .tolerance = tolerance};
    CHECK_DONE(graphir_verify(model.handle, lossy.result.handle, &options,
                              &equal, nullptr));
    CHECK(equal == (tolerance > 0));
  }
  CHECK(CRun(model, {.inputs = &x, .num_inputs = 1}).status ==
        GRAPHIR_INVALID_ARGUMENT);
  CHECK(
      CRun(model, {.check = GRAPHIR_CHECK_MODEL, .inputs = &x, .num_inputs = 1})
          .status == GRAPHIR_OK);
}

TEST_CASE("C API: rules and passes run where the list names them, or first") {
  const CModule model(kSubtraction);
  const char* rules =
      "rules 1 rule sub(a: float, b: float) { match a - b  replace a + Neg(b) "
      "}";
  CHECK(CRun(model, {.passes = "none", .rules = rules}, "Sub", SubToAdd(-1))
            .result.operators() == "Neg Add LeakyRelu");
  const CRun listed(model, {.passes = "mine,rules", .rules = rules}, "Sub",
                    SubToAdd(-1));
  CHECK(listed.text.find("\nmine") < listed.text.find("\nrules"));
  const char* disabled = "sub";
  CHECK(CRun(model, {.passes = "none",
                     .rules = rules,
                     .disabled_rules = &disabled,
                     .num_disabled_rules = 1})
            .result.operators() == "Sub LeakyRelu");
}

TEST_CASE("C API: a target's part is a function, and a model of its own") {
  const CModule model(kSubtraction);
  const CRun run(
      model,
      {.target_json =
           R"({"version": 1, "name": "npu", "format": "onnx", "operators": {"Sub": {}}})",
       .partition = true});
  CHECK(run.result.operators() == "part_0 LeakyRelu");
  const graphir_graph body =
      Ask(graphir_node_get_info, run.result.first_node()).callee;
  CHECK(GRAPHIR_IS_SAME(body,
                        Ask(graphir_module_get_graph, run.result.handle, 1)));
  CModule part;
  CHECK_DONE(graphir_module_extract_part(
      run.result.handle, Ask(graphir_graph_get_info, body).name, &part.handle));
  CHECK(part.operators() == "Sub");
}

TEST_CASE("C API: a pass may refuse a site, or end the run") {
  const CModule model(kSubtraction);
  const auto run = [&](const CPass& pass) {
    return CRun(model, {.passes = "none"}, "LeakyRelu", pass);
  };
  CHECK_THAT(run([](graphir_rewrite rewrite, graphir_node) {
               return graphir_rewrite_refuse(rewrite, "needs luck");
             }).text,
             ContainsSubstring("1 mine site needs luck"));
  const CRun refused = run([](graphir_rewrite rewrite, graphir_node node) {
    graphir_value value = Ask(graphir_node_get_input, node, 0);
    return EmitOne(rewrite, "Gelu", {value}, value);
  });
  CHECK(refused.status == GRAPHIR_OK);
  CHECK_THAT(refused.text, ContainsSubstring("needs opset 20"));

  const CRun failed = run(
      [](auto...) { return graphir_set_error(GRAPHIR_NOT_FOUND, "no table"); });
  CHECK(failed.status == GRAPHIR_NOT_FOUND);
  CHECK_THAT(failed.text,
             ContainsSubstring("LeakyRelu") && ContainsSubstring("no table"));
  CHECK(GRAPHIR_IS_NULL(failed.result.handle));
  CHECK_THAT(run([](auto...) { return 77; }).text,
             ContainsSubstring("status 77"));
}

TEST_CASE("C API: an operator without a kernel is written only if allowed") {
  const bool allow = GENERATE(false, true);
  const CRun run(
      CModule(kSubtraction),
      {.target_json =
           R"({"version": 1, "name": "npu", "format": "onnx", "operators": {"npu.Leaky": {}}})",
       .passes = "none"},
      "LeakyRelu", [&](graphir_rewrite rewrite, graphir_node node) {
        const int64_t tiles[] = {2, 4};
        const char* modes[] = {"fast", "wide"};
        const graphir_tensor table = {GRAPHIR_I64, 1, tiles, tiles,
                                      sizeof tiles};
        const graphir_attribute attributes[] = {
            Ask(graphir_node_get_attribute, node, 0),
            {"tiles", GRAPHIR_ATTRIBUTE_INTS, tiles, 2},
            {"modes", GRAPHIR_ATTRIBUTE_STRINGS,
             static_cast<const void*>(modes), 2},
            {"table", GRAPHIR_ATTRIBUTE_TENSOR, &table, 1}};
        graphir_value value = Ask(graphir_node_get_input, node, 0);
        const graphir_node_spec spec = {sizeof spec, "npu", "Leaky", &value, 1,
                                        attributes,  4};
        CHECK_DONE(graphir_rewrite_emit(rewrite, &spec, &value, 1));
        CHECK_DONE(graphir_rewrite_cover(rewrite, node));
        if (allow) CHECK_DONE(graphir_rewrite_allow_unchecked(rewrite));
        return graphir_rewrite_replace(
            rewrite, Ask(graphir_node_get_output, node, 0), value);
      });
  REQUIRE(run.result.operators() == (allow ? "Sub Leaky" : "Sub LeakyRelu"));
  if (!allow) return;
  const graphir_node node =
      Ask(graphir_node_get_info, run.result.first_node()).next;
  const auto items = [&](size_t index) {
    return Ask(graphir_node_get_attribute, node, index).items;
  };
  CHECK(*static_cast<const float*>(items(0)) == 0.25);
  CHECK(static_cast<const int64_t*>(items(1))[1] == 4);
  CHECK(static_cast<const char* const*>(items(2))[1] == std::string("wide"));
  CHECK(static_cast<const graphir_tensor*>(items(3))->num_bytes == 16);
}

TEST_CASE("C API: a rewrite takes only what is in its reach") {
  const CModule model(kTwoBranches);
  const graphir_value foreign =
      Ask(graphir_graph_get_input, model.info().main, 1);
  graphir_rewrite kept_rewrite{};
  graphir_node kept_node{};
  const CRun run(
      model, {.passes = "none"}, "If",
      [&](graphir_rewrite rewrite, graphir_node node) {
        kept_rewrite = rewrite;
        kept_node = node;
        const graphir_attribute branch =
            Ask(graphir_node_get_attribute, node, 0);
        CHECK(branch.kind == GRAPHIR_ATTRIBUTE_GRAPH);
        const graphir_node neg =
            Ask(graphir_graph_get_info,
                *static_cast<const graphir_graph*>(branch.items))
                .first_node;
        const graphir_value x = Ask(graphir_node_get_input, neg, 0);
        const graphir_value inner = Ask(graphir_node_get_output, neg, 0);
        const graphir_value y = Ask(graphir_node_get_output, node, 0);
        graphir_value value{};
        CHECK_INVALID(EmitOne(rewrite, "Neg", {inner}, value));
        CHECK_INVALID(EmitOne(rewrite, "Neg", {foreign}, value));
        CHECK_INVALID(EmitOne(rewrite, "Neg", {x}, value, {branch}));
        CHECK_INVALID(EmitOne(rewrite, "Neg", {x}, value,
                              {{"a", GRAPHIR_ATTRIBUTE_INT, nullptr, 1}}));
        CHECK_INVALID(EmitOne(rewrite, nullptr, {x}, value));
        CHECK_INVALID(graphir_rewrite_emit(rewrite, nullptr, &value, 1));
        CHECK_INVALID(graphir_rewrite_replace(rewrite, y, inner));
        CHECK_INVALID(graphir_rewrite_replace(rewrite, inner, x));
        CHECK_INVALID(graphir_rewrite_replace(rewrite, x, y));
        CHECK_INVALID(graphir_rewrite_replace(rewrite, y, {}));
        CHECK_INVALID(graphir_rewrite_cover(rewrite, neg));
        for (const graphir_tensor& tensor :
             {graphir_tensor{99},
              {GRAPHIR_F32},
              {GRAPHIR_F32, 1},
              {GRAPHIR_F32, 0, nullptr, nullptr, 4}})
          CHECK_INVALID(graphir_rewrite_constant(rewrite, &tensor, &value));

        graphir_status elsewhere = GRAPHIR_OK;
        std::thread([&] {
          elsewhere = graphir_rewrite_cover(rewrite, node);
        }).join();
        CHECK(elsewhere == GRAPHIR_STALE_HANDLE);
        return graphir_module_release(
            model.handle);  // The run has its own share.
      });
  CHECK(run.result.operators() == "If");
  graphir_node_info info{sizeof info};
  CHECK_STALE(graphir_node_get_info(kept_node, &info));
  CHECK_STALE(graphir_rewrite_allow_unchecked(kept_rewrite));
}

TEST_CASE("C API: no malformed node gets past a target's lowering") {
  // One for each site. An x is an input that is given, and a dash one that is
  // omitted.
  constexpr std::string_view kInputs[] = {"",    "-",  "-x",       "x",
                                          "x-x", "xx", "xxxxxxxxx"};
  const CModule model(R"(
    opset 24
    graph g(%x: f32[1, 2, 2]) {
      %a = Sub(%x, %x)  %b = Sub(%a, %x)  %c = Sub(%b, %x)  %d = Sub(%c, %x)
      %e = Sub(%d, %x)  %f = Sub(%e, %x)  %y = Sub(%f, %x)
      return %y
    })");
  for (const Target& target : BuiltinTargets()) {
    const graphir_optimize_options options = {.target = target.name.c_str(),
                                              .passes = "none"};
    const CRun own(model, options);
    REQUIRE(own.status == GRAPHIR_OK);
    for (const auto& [op, lowering] : target.lowerings) {
      if (op.name() == "Constant") continue;
      size_t site = 0;
      const auto emit = [&](graphir_rewrite rewrite, graphir_node node) {
        const std::string_view inputs = kInputs[site++ % std::size(kInputs)];
        CAPTURE(target.name, op.name(), inputs);
        const graphir_value x = Ask(graphir_node_get_input, node, 0);
        std::vector<graphir_value> values;
        for (const char input : inputs)
          values.push_back(input == 'x' ? x : graphir_value{});
        const graphir_node_spec spec = {sizeof spec, op.domain().c_str(),
                                        op.name().c_str(), values.data(),
                                        values.size()};
        graphir_value result{};
        const graphir_status status =
            graphir_rewrite_emit(rewrite, &spec, &result, 1);
        // Those with a first input may be right, and must only not crash.
        if (status != GRAPHIR_OK || inputs.starts_with('x')) return status;
        return graphir_rewrite_replace(
            rewrite, Ask(graphir_node_get_output, node, 0), result);
      };
      const CRun run(own.result, options,
                     target.format == "onnx" ? "Sub" : "SUB", emit);
      CHECK(run.status == GRAPHIR_OK);
      CHECK(run.totals.rewrites == 0);
      CHECK(site == std::size(kInputs));
    }
  }
}

TEST_CASE("C API: null and stale handles are errors") {
  graphir_module module{};
  graphir_graph graph{};
  graphir_node node{};
  graphir_value value{};
  const bool is_stale = GENERATE(false, true);
  if (is_stale) {
    const CModule model(kSubtraction);
    module = model.handle;
    graph = model.info().main;
    node = model.first_node();
    value = Ask(graphir_node_get_input, node, 1);
  }
  const CModule successor(kSubtraction);  // It may take the same memory.

  graphir_module_info module_info{sizeof module_info};
  graphir_graph_info graph_info{sizeof graph_info};
  graphir_node_info node_info{sizeof node_info};
  graphir_value_info value_info{sizeof value_info};
  graphir_quantization quantization{sizeof quantization};
  graphir_buffer buffer{};
  graphir_tensor tensor{};
  graphir_attribute attribute{};
  size_t count = 0;
  bool equal = false;
  const std::set<graphir_status> statuses = {
      graphir_module_save(module, "m.onnx", nullptr),
      graphir_module_to_bytes(module, &buffer),
      graphir_module_to_text(module, &buffer),
      graphir_module_extract_part(module, "part_0", &module),
      graphir_module_get_info(module, &module_info),
      graphir_module_get_graph(module, 0, &graph),
      graphir_optimize(module, nullptr, &module, nullptr),
      graphir_verify(successor.handle, module, nullptr, &equal, nullptr),
      graphir_graph_get_info(graph, &graph_info),
      graphir_graph_get_input(graph, 0, &value),
      graphir_graph_get_output(graph, 0, &value, nullptr),
      graphir_node_get_info(node, &node_info),
      graphir_node_get_input(node, 0, &value),
      graphir_node_get_output(node, 0, &value),
      graphir_node_get_attribute(node, 0, &attribute),
      graphir_node_find_attribute(node, "alpha", &attribute),
      graphir_value_get_info(value, &value_info),
      graphir_value_get_constant(value, &tensor),
      graphir_value_get_default(value, &tensor),
      graphir_value_get_quantization(value, &quantization),
      graphir_value_get_users(value, nullptr, 0, &count)};
  CHECK(statuses == std::set<graphir_status>{is_stale
                                                 ? GRAPHIR_STALE_HANDLE
                                                 : GRAPHIR_INVALID_ARGUMENT});
  CHECK_STATUS(graphir_module_release(module),
               is_stale ? GRAPHIR_STALE_HANDLE : GRAPHIR_OK);
  CHECK_STALE(graphir_report_release({successor.handle.id}));
}

TEST_CASE("C API: null pointers, bad indices and bad options are errors") {
  const CModule model(kSubtraction);
  const graphir_graph graph = model.info().main;
  const graphir_node node = model.first_node();
  graphir_value value = Ask(graphir_node_get_input, node, 1);
  graphir_module module{};
  size_t count = 0;
  const std::set<graphir_status> statuses = {
      graphir_module_load(nullptr, nullptr, &module),
      graphir_module_load("m.onnx", nullptr, nullptr),
      graphir_module_from_bytes(nullptr, 1, nullptr, &module),
      graphir_module_from_bytes(nullptr, 0, nullptr, &module),
      graphir_module_from_bytes("\xff\xff", 2, nullptr, &module),
      graphir_module_save(model.handle, nullptr, nullptr),
      graphir_module_to_bytes(model.handle, nullptr),
      graphir_module_to_text(model.handle, nullptr),
      graphir_module_extract_part(model.handle, nullptr, &module),
      graphir_module_get_info(model.handle, nullptr),
      graphir_module_get_graph(model.handle, 0, nullptr),
      graphir_optimize(model.handle, nullptr, nullptr, nullptr),
      graphir_verify(model.handle, model.handle, nullptr, nullptr, nullptr),
      graphir_graph_get_input(graph, 1, &value),
      graphir_graph_get_output(graph, 0, nullptr, nullptr),
      graphir_node_get_input(node, 2, &value),
      graphir_node_get_output(node, 0, nullptr),
      graphir_node_find_attribute(node, nullptr, nullptr),
      graphir_value_get_constant(value, nullptr),
      graphir_value_get_users(value, nullptr, 1, &count),
      graphir_value_get_users(value, nullptr, 0, nullptr),
      CRun(model, {.target = "onnx", .target_json = "{}"}).status,
      CRun(model, {.opset = -1}).status,
      CRun(model, {.num_input_shapes = 1}).status,
      CRun(model, {.passes = "dcee"}).status,
      CRun(model, {.num_rule_files = 1}).status,
      CRun(model, {.rules = "rule"}).status,
      CRun(model, {.check = 9}).status};
  CHECK(statuses == std::set<graphir_status>{GRAPHIR_INVALID_ARGUMENT});
  CHECK(GRAPHIR_IS_NULL(module));
  CHECK_STATUS(graphir_module_load("missing.onnx", nullptr, &module),
               GRAPHIR_NOT_FOUND);

  const graphir_limit limit = {"rank", 1};
  const graphir_load_options options = {sizeof options, &limit, 1};
  CHECK_STATUS(graphir_module_from_bytes(
                   kSubtraction.data(), kSubtraction.size(), &options, &module),
               GRAPHIR_EXHAUSTED);
}

TEST_CASE("C API: structs of older and newer headers work") {
  const CModule model(kSubtraction);
  graphir_module_info older = {offsetof(graphir_module_info, num_graphs)};
  older.num_graphs = 77;
  CHECK_DONE(graphir_module_get_info(model.handle, &older));
  CHECK(older.format == std::string("onnx"));
  CHECK(older.num_graphs == 77);
  older.struct_size = 0;
  CHECK_INVALID(graphir_module_get_info(model.handle, &older));

  struct {
    graphir_verify_options known;
    int64_t later;
  } newer = {{sizeof newer}, 0};
  bool equal = false;
  CHECK_DONE(graphir_verify(model.handle, model.handle, &newer.known, &equal,
                            nullptr));
  newer.later = 1;
  CHECK_STATUS(
      graphir_verify(model.handle, model.handle, &newer.known, &equal, nullptr),
      GRAPHIR_UNSUPPORTED);
}

}  // namespace
}  // namespace graphir
