// graphir for C, and for any language or toolchain that can call C. Link with
// -lgraphir. docs/c-api.md is the introduction.
//
//   graphir_module model, result;
//   graphir_optimize_options options = {.struct_size = sizeof options,
//                                       .target = "onnxruntime"};
//   if (graphir_module_load("in.onnx", NULL, &model) ||
//       graphir_optimize(model, &options, &result, NULL) ||
//       graphir_module_save(result, "out.onnx", NULL))
//     fprintf(stderr, "%s\n", graphir_last_error());
//
// Errors. A function that can fail returns a status, and writes its results
// only if that is GRAPHIR_OK. None aborts or throws. A null pointer or handle
// is an error unless its parameter is called optional, or its count is 0.
//
// Handles. They are passed by value, and their members are private. One of all
// zeros is null. You release modules, reports and buffers. Graphs, nodes and
// values are borrowed: they last as long as the module, or the call of a pass,
// that they came from, and so do the pointers that describe them. A handle that
// has outlived its object gives GRAPHIR_STALE_HANDLE. What you pass in is
// copied if it is needed after the call.
//
// Structs. Set `struct_size` to the struct's size, and leave zero in each
// option whose default suits you. Later releases add members only at the end,
// so a compiled program goes on working with them.
//
// Threads. A module never changes, so any threads may use it at once. The
// handles that a pass is given are for its own thread.

#ifndef GRAPHIR_C_API_H_
#define GRAPHIR_C_API_H_

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

// The release of the library that is loaded, such as "0.1.0".
const char* graphir_version(void);

// Errors ----------------------------------------------------------------------

// Later releases may add to this enumeration, and to the others.
typedef int32_t graphir_status;
enum {
  GRAPHIR_OK = 0,
  // For a cause that has no status of its own.
  GRAPHIR_FAILED = 1,
  // Also for a malformed model, rule, target or pass list.
  GRAPHIR_INVALID_ARGUMENT = 2,
  GRAPHIR_STALE_HANDLE = 3,
  GRAPHIR_NOT_FOUND = 4,
  // graphir cannot run or convert an operator.
  GRAPHIR_UNSUPPORTED = 5,
  // Memory has run out, or the model has passed a limit.
  GRAPHIR_EXHAUSTED = 6,
  // A pass has failed GRAPHIR_CHECK_MODEL.
  GRAPHIR_OUTPUTS_DIFFER = 7,
  // The target cannot take a node; see graphir_rewrite_emit.
  GRAPHIR_REFUSED = 8,
};

// The message of this thread's last error, or "". It lasts until the next one.
const char* graphir_last_error(void);

// Makes `message` this thread's last error, and returns `status`. It lets a
// pass say why it fails. `message` is optional.
graphir_status graphir_set_error(graphir_status status, const char* message);

// Handles ---------------------------------------------------------------------

typedef struct graphir_module {
  uint64_t id;
} graphir_module;

typedef struct graphir_report {
  uint64_t id;
} graphir_report;

typedef struct graphir_rewrite {
  uint64_t id;
} graphir_rewrite;

typedef struct graphir_graph {
  uint64_t id;
  void* object;
} graphir_graph;

typedef struct graphir_node {
  uint64_t id;
  void* object;
} graphir_node;

typedef struct graphir_value {
  uint64_t id;
  void* object;
} graphir_value;

// For any handle.
#define GRAPHIR_IS_NULL(handle) ((handle).id == 0)
// For two graphs, two nodes or two values.
#define GRAPHIR_IS_SAME(a, b) ((a).id == (b).id && (a).object == (b).object)

// Bytes or text. A zero byte, which `size` does not count, follows the data.
typedef struct graphir_buffer {
  uint64_t id;
  const char* data;
  size_t size;
} graphir_buffer;

// A null handle is no error to these.
graphir_status graphir_module_release(graphir_module module);
graphir_status graphir_report_release(graphir_report report);
graphir_status graphir_buffer_release(graphir_buffer buffer);

// Tensors ---------------------------------------------------------------------

// Numbered as ONNX's TensorProto.DataType, whose other numbers may occur too.
typedef int32_t graphir_element_type;
enum {
  GRAPHIR_UNKNOWN_ELEMENT = 0,
  GRAPHIR_F32 = 1,
  GRAPHIR_U8 = 2,
  GRAPHIR_I8 = 3,
  GRAPHIR_U16 = 4,
  GRAPHIR_I16 = 5,
  GRAPHIR_I32 = 6,
  GRAPHIR_I64 = 7,
  GRAPHIR_STRING = 8,
  GRAPHIR_BOOL = 9,
  GRAPHIR_F16 = 10,
  GRAPHIR_F64 = 11,
  GRAPHIR_U32 = 12,
  GRAPHIR_U64 = 13,
  GRAPHIR_BF16 = 16,
  GRAPHIR_U4 = 21,
  GRAPHIR_I4 = 22,
};

// Elements are row-major and little-endian, and those narrower than a byte are
// packed from the low bits up. Weights lie in the mapped file, so `data` may be
// unaligned: read it with memcpy.
typedef struct graphir_tensor {
  graphir_element_type element_type;
  size_t rank;
  const int64_t* dims;
  const void* data;
  size_t num_bytes;
} graphir_tensor;

typedef struct graphir_named_tensor {
  const char* name;
  graphir_tensor tensor;
} graphir_named_tensor;

// A shape for an input. A size of -1 stays as the model declares it.
typedef struct graphir_input_shape {
  const char* name;
  size_t rank;
  const int64_t* dims;
} graphir_input_shape;

// Loading and saving ----------------------------------------------------------

// One of the limits in docs/safety.md, such as {"run-steps", 1000}.
typedef struct graphir_limit {
  const char* name;
  int64_t value;
} graphir_limit;

typedef struct graphir_load_options {
  size_t struct_size;
  const graphir_limit* limits;
  size_t num_limits;
} graphir_load_options;

// Reads ONNX, Circle, TFLite or .gir text, which it tells by the content. The
// file is mapped: while this module or one made from it lives, the file may be
// deleted or saved over by graphir, but not written in place. `options` is
// optional, here and below.
graphir_status graphir_module_load(const char* path,
                                   const graphir_load_options* options,
                                   graphir_module* module);
// The same from memory. An ONNX model with side files is refused.
graphir_status graphir_module_from_bytes(const void* data, size_t size,
                                         const graphir_load_options* options,
                                         graphir_module* module);

typedef int32_t graphir_side_file;
enum {
  GRAPHIR_SIDE_FILE_AS_LOADED = 0,
  GRAPHIR_SIDE_FILE_ALWAYS = 1,
  GRAPHIR_SIDE_FILE_NEVER = 2,
};

typedef struct graphir_save_options {
  size_t struct_size;
  // Where the weights of an ONNX model go.
  graphir_side_file side_file;
} graphir_save_options;

// `path` must end in .gir, or in the extension of the module's format: to
// convert it, optimise it for another target. A failure leaves the old file.
graphir_status graphir_module_save(graphir_module module, const char* path,
                                   const graphir_save_options* options);
// The file of the module's format. ONNX fails above 2 GB.
graphir_status graphir_module_to_bytes(graphir_module module,
                                       graphir_buffer* bytes);
// The .gir text, with all weights.
graphir_status graphir_module_to_text(graphir_module module,
                                      graphir_buffer* text);

// Walking the graph -----------------------------------------------------------
//
// An index that is not below its count is an error. Each call is O(1).

typedef struct graphir_module_info {
  size_t struct_size;
  const char* format;  // "onnx", "circle" or "tflite".
  graphir_graph main;
  size_t num_graphs;
} graphir_module_info;

graphir_status graphir_module_get_info(graphir_module module,
                                       graphir_module_info* info);
// The entry graphs, `main` first, and then the bodies of the functions.
graphir_status graphir_module_get_graph(graphir_module module, size_t index,
                                        graphir_graph* graph);

typedef struct graphir_graph_info {
  size_t struct_size;
  const char* name;  // For the body of a function, that function's.
  size_t num_inputs;
  size_t num_outputs;
  size_t num_nodes;
  graphir_node first_node;  // Null if there is none.
} graphir_graph_info;

graphir_status graphir_graph_get_info(graphir_graph graph,
                                      graphir_graph_info* info);
graphir_status graphir_graph_get_input(graphir_graph graph, size_t index,
                                       graphir_value* value);
// An output has a name of its own, which need not be its value's. `name` is
// optional.
graphir_status graphir_graph_get_output(graphir_graph graph, size_t index,
                                        graphir_value* value,
                                        const char** name);

typedef struct graphir_node_info {
  size_t struct_size;
  const char* domain;  // "" for standard ONNX, "circle" for Circle and TFLite.
  const char* op;
  int64_t opset;     // The version of that domain, or 0 if it has none.
  const char* name;  // It may be empty or repeated.
  // Small, and unique among the module's nodes: an index for your tables.
  size_t number;
  size_t num_inputs;
  size_t num_outputs;
  size_t num_attributes;
  // The node that runs after it, or null at the end of its graph.
  graphir_node next;
  // If it calls a function, as it does for a part: the body. Else null.
  graphir_graph callee;
} graphir_node_info;

graphir_status graphir_node_get_info(graphir_node node,
                                     graphir_node_info* info);
// An omitted input or output gives a null value.
graphir_status graphir_node_get_input(graphir_node node, size_t index,
                                      graphir_value* value);
graphir_status graphir_node_get_output(graphir_node node, size_t index,
                                       graphir_value* value);

// Each comment has the type of the attribute's items.
typedef int32_t graphir_attribute_kind;
enum {
  GRAPHIR_ATTRIBUTE_OTHER = 0,    // None; the .gir text shows it.
  GRAPHIR_ATTRIBUTE_INT = 1,      // int64_t
  GRAPHIR_ATTRIBUTE_INTS = 2,     // int64_t
  GRAPHIR_ATTRIBUTE_FLOAT = 3,    // float
  GRAPHIR_ATTRIBUTE_FLOATS = 4,   // float
  GRAPHIR_ATTRIBUTE_STRING = 5,   // const char*
  GRAPHIR_ATTRIBUTE_STRINGS = 6,  // const char*
  GRAPHIR_ATTRIBUTE_TENSOR = 7,   // graphir_tensor
  GRAPHIR_ATTRIBUTE_GRAPH = 8,    // graphir_graph: a region or a function
  GRAPHIR_ATTRIBUTE_GRAPHS = 9,   // graphir_graph
};

typedef struct graphir_attribute {
  const char* name;
  graphir_attribute_kind kind;
  const void* items;
  size_t count;  // 1 unless the kind is a plural, or OTHER.
} graphir_attribute;

graphir_status graphir_node_get_attribute(graphir_node node, size_t index,
                                          graphir_attribute* attribute);
// Gives GRAPHIR_NOT_FOUND if the node leaves it to its default. Linear in the
// node's attributes.
graphir_status graphir_node_find_attribute(graphir_node node, const char* name,
                                           graphir_attribute* attribute);

typedef int32_t graphir_value_kind;
enum {
  GRAPHIR_VALUE_INPUT = 0,
  GRAPHIR_VALUE_CONSTANT = 1,
  GRAPHIR_VALUE_RESULT = 2,
};

typedef struct graphir_value_info {
  size_t struct_size;
  graphir_value_kind kind;
  const char* name;  // It may be empty or repeated.
  // Small, and unique among the module's values: an index for your tables.
  size_t number;
  graphir_node producer;  // Null unless it is a result.
  size_t index;  // Among the producer's outputs, or the graph's inputs.

  // What inference has established. For what is no tensor, such as a sequence,
  // only the text says anything.
  const char* type;  // "f32[batch, 8]"
  graphir_element_type element_type;
  int64_t rank;                // -1 if it is unknown.
  const int64_t* dims;         // -1 for each size that is not fixed.
  const char* const* symbols;  // The name of each size, or "".
} graphir_value_info;

graphir_status graphir_value_get_info(graphir_value value,
                                      graphir_value_info* info);

// The data of a constant, or of a Constant node. It gives GRAPHIR_NOT_FOUND for
// any other value, and GRAPHIR_UNSUPPORTED for strings and ONNX's sparse
// tensors. No data is read or copied.
graphir_status graphir_value_get_constant(graphir_value value,
                                          graphir_tensor* tensor);
// The same for an input's default, which whoever runs the model may override.
graphir_status graphir_value_get_default(graphir_value value,
                                         graphir_tensor* tensor);

// An element q stands for `scale * (q - zero_point)`. Each array has one item
// for the whole tensor, or one for each place on `axis`.
typedef struct graphir_quantization {
  size_t struct_size;
  const double* scales;
  size_t num_scales;
  const int64_t* zero_points;
  size_t num_zero_points;
  int64_t axis;  // It may count from the end.
} graphir_quantization;

// For a Circle or TFLite tensor, or the result of a QuantizeLinear. It gives
// GRAPHIR_NOT_FOUND if that is not quantised, and GRAPHIR_UNSUPPORTED if the
// formula above does not hold, as for blocks.
graphir_status graphir_value_get_quantization(
    graphir_value value, graphir_quantization* quantization);

// Sets `count` to the number of its uses, and writes the nodes of the first
// `capacity`. The node is null where a graph returns it. Linear in the uses.
graphir_status graphir_value_get_users(graphir_value value, graphir_node* users,
                                       size_t capacity, size_t* count);

// Your own passes -------------------------------------------------------------

// It is called for each node, in all graphs and in order, and describes a
// change at that node to `rewrite`. When it returns GRAPHIR_OK, graphir checks
// the change numerically, and makes it or reports why not. GRAPHIR_REFUSED
// leaves the node as it is. Any other status ends graphir_optimize, which
// returns it. The callback must return: it may not longjmp.
typedef graphir_status (*graphir_pass_callback)(graphir_rewrite rewrite,
                                                graphir_node node,
                                                void* user_data);

typedef struct graphir_pass {
  const char* name;  // For the pass list and the report.
  graphir_pass_callback callback;
  void* user_data;
} graphir_pass;

graphir_status graphir_rewrite_constant(graphir_rewrite rewrite,
                                        const graphir_tensor* tensor,
                                        graphir_value* value);

typedef struct graphir_node_spec {
  size_t struct_size;
  const char* domain;  // By default standard ONNX, as opset 27 defines it.
  const char* op;
  // New values, or any that are in reach of the node. Null omits one.
  const graphir_value* inputs;
  size_t num_inputs;
  // Of any kind but GRAPH, GRAPHS and OTHER.
  const graphir_attribute* attributes;
  size_t num_attributes;
} graphir_node_spec;

// Asks the target for an operation with `num_outputs` results. The target
// writes what it has for that, so one pass serves ONNX, Circle and TFLite. If
// it has nothing, this gives GRAPHIR_REFUSED, and the report has the reason.
graphir_status graphir_rewrite_emit(graphir_rewrite rewrite,
                                    const graphir_node_spec* spec,
                                    graphir_value* outputs, size_t num_outputs);

// `with` takes over all uses of `old`, which must be a result in the node's
// graph. What that leaves dead is erased.
graphir_status graphir_rewrite_replace(graphir_rewrite rewrite,
                                       graphir_value old, graphir_value with);
// Says that the change also stands for `node`, of the same graph. The check
// runs only the covered nodes, so cover each that the change relies on. The
// producer of a replaced value is covered already.
graphir_status graphir_rewrite_cover(graphir_rewrite rewrite,
                                     graphir_node node);
// Leaves the node as it is. In the report, `reason` follows "1 NAME site".
graphir_status graphir_rewrite_refuse(graphir_rewrite rewrite,
                                      const char* reason);
// Lets the change be made if it cannot be checked, as when graphir cannot
// compute an operator of yours. One that fails its check is still refused.
graphir_status graphir_rewrite_allow_unchecked(graphir_rewrite rewrite);

// Optimising ------------------------------------------------------------------

// What is searched for a counterexample. This is testing, not proof.
typedef int32_t graphir_check;
enum {
  GRAPHIR_CHECK_REWRITES = 0,
  // Also the whole model, after each pass that changed it.
  GRAPHIR_CHECK_MODEL = 1,
  GRAPHIR_CHECK_OFF = 2,
};

// docs/command.md says more of each, under the like option of `graphir opt`.
typedef struct graphir_optimize_options {
  size_t struct_size;

  // A built-in target, or the path of a target file. By default it is the
  // module's format. A target of another format converts the model.
  const char* target;
  const char* target_json;  // In place of that, the text of a target file.
  int64_t opset;            // Raises the opset to at least this.
  int64_t max_opset;        // Lowers the opset to at most this.
  // Moves what the target runs into functions, and leaves the rest.
  bool partition;
  const graphir_input_shape* input_shapes;
  size_t num_input_shapes;

  // A pass list, such as "fuse-gelu,dce"; by default "default". It may name
  // your own passes, and "rules". Those that it does not name run before it.
  const char* passes;
  const graphir_pass* own_passes;
  size_t num_own_passes;
  // The pass "rules" applies those of the files, and those of the text.
  const char* const* rule_files;
  size_t num_rule_files;
  const char* rules;
  const char* const* disabled_rules;
  size_t num_disabled_rules;

  graphir_check check;
  bool allow_unchecked;
  // For GRAPHIR_CHECK_MODEL, and to calibrate a pass such as "quantize".
  const graphir_named_tensor* inputs;
  size_t num_inputs;
  uint64_t seed;
  bool explain;  // Reports near misses.
  bool draw;     // Keeps drawings for graphir_report_to_html.
} graphir_optimize_options;

// Runs the passes on a copy of `module`, which shares its weights. Either may
// be released first. `report` is optional.
graphir_status graphir_optimize(graphir_module module,
                                const graphir_optimize_options* options,
                                graphir_module* result, graphir_report* report);

// A model of its own for a part that `partition` has made, such as "part_0".
graphir_status graphir_module_extract_part(graphir_module module,
                                           const char* name,
                                           graphir_module* part);

typedef struct graphir_report_info {
  size_t struct_size;
  int64_t rewrites;
  int64_t refused_sites;
  int64_t passed_checks;
  int64_t failed_checks;  // Those rewrites were not made.
  int64_t unchecked;
  // If so, the result is not equivalent to the source.
  bool approximated;
} graphir_report_info;

graphir_status graphir_report_get_info(graphir_report report,
                                       graphir_report_info* info);
// The summary that the command prints.
graphir_status graphir_report_to_text(graphir_report report,
                                      graphir_buffer* text);
// All of it, in the format that docs/command.md describes.
graphir_status graphir_report_to_json(graphir_report report,
                                      graphir_buffer* json);
// A page that needs no other file. It runs Graphviz's `dot`, if there is one.
graphir_status graphir_report_to_html(graphir_report report,
                                      graphir_buffer* html);

// Verifying -------------------------------------------------------------------

typedef struct graphir_verify_options {
  size_t struct_size;
  // Without any, inputs are made up, in these shapes where they are given.
  const graphir_named_tensor* inputs;
  size_t num_inputs;
  const graphir_input_shape* input_shapes;
  size_t num_input_shapes;
  uint64_t seed;
  // For a second model that is lossy: the least cosine of each output, and the
  // largest error as a fraction of its largest magnitude. 0 sets no bound.
  double min_cosine;
  double tolerance;
} graphir_verify_options;

// Looks for inputs on which `second` does not give the answer of `first`.
// Finding some is no error, but a model that cannot be run is. `text` is
// optional, and gets each output's error and any counterexample.
graphir_status graphir_verify(graphir_module first, graphir_module second,
                              const graphir_verify_options* options,
                              bool* equal, graphir_buffer* text);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#endif  // GRAPHIR_C_API_H_
