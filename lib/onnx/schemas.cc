// Puts libonnx's operator schemas behind the operator registry.

#include <algorithm>
#include <exception>
#include <limits>
#include <new>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/support/status.h"
#include "lib/onnx/decoder.h"
#include "lib/onnx/encoder.h"
#include "lib/onnx/node_cache.h"
#include "lib/onnx/proto_arena.h"
#include "lib/onnx/schema_trust.h"
#include "lib/onnx/type_proto.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "onnx/defs/schema.h"

namespace graphir {
namespace {

// Shapes, axes and scales are short. Longer constants are weights, which
// inference must not read; and libonnx would turn the length of a longer
// "shape" into as many dimensions.
constexpr int64_t kMostShapeElements = 1024;

const onnx::OpSchema* FindSchema(const Node& node) {
  const Op op = node.op();
  const int64_t version = node.graph().opset(op.domain()).value_or(0);
  if (version < 1 || version > std::numeric_limits<int>::max()) return nullptr;
  if (!op.domain().empty() && !op.domain().starts_with("ai.onnx"))
    return nullptr;
  return onnx::OpSchemaRegistry::Schema(op.name(), static_cast<int>(version),
                                        op.domain());
}

// Whether it has no region, and no attribute that a function's caller supplies.
bool IsSelfContained(const Node& node) {
  return node.regions().empty() && !node.attributes().HasParameter();
}

bool HasElementType(const Value* input) {
  return !input || input->type().element_type() != ElementType::kUnknown;
}

// libonnx reports an invalid node by throwing.
absl::Status CallLibOnnx(absl::FunctionRef<void()> call) try {
  call();
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  return Invalid(error.what());
}

template <typename Proto>
void EncodeInto(Proto& proto, absl::FunctionRef<void(Encoder&)> encode) {
  WireWriter out;
  Encoder encoder(out);
  encode(encoder);
  if (!proto.ParseFromString(out.ToString())) proto.Clear();
}

// One node, as libonnx wants to see it.
class NodeContext final : public onnx::InferenceContext {
 public:
  // With Trust::kRank, libonnx sees neither sizes nor constant data.
  NodeContext(const Node& node, Trust trust)
      : node_(node), trust_(trust), proto_(arena_.New<onnx::NodeProto>()) {
    proto_.set_op_type(node.op().name());
    for (const Value* input : node.inputs()) {
      proto_.add_input(input ? "input" : "");
      inputs_.push_back(&arena_.New<onnx::TypeProto>());
      const bool is_shape = RoleOf(node, inputs_.size() - 1) == Role::kShape;
      if (input) SetInputType(*inputs_.back(), input->type(), is_shape);
    }
    for (const Value* output : node.outputs()) {
      proto_.add_output(output ? "output" : "");
      outputs_.push_back(&arena_.New<onnx::TypeProto>());
    }
    for (const NamedAttribute& attribute : node.attributes()) {
      EncodeInto(*proto_.add_attribute(), [&](Encoder& encoder) {
        encoder.EncodeAttribute(attribute, [](const Graph&) {});
      });
    }
  }

  const onnx::NodeProto& proto() const { return proto_; }
  std::vector<onnx::TypeProto> InputTypes() const {
    std::vector<onnx::TypeProto> types;
    types.reserve(inputs_.size());
    for (const onnx::TypeProto* type : inputs_) types.push_back(*type);
    return types;
  }

  bool was_asked_for_data() const { return was_asked_for_data_; }

  Type OutputType(size_t index) const {
    int axis = 0;
    return TypeFromProto(*outputs_[index])
        .value_or(Type())
        .MapDims([&](Dim dim) {
          if (trust_ == Trust::kRank ||
              (trust_ == Trust::kBatchAndChannels && ++axis > 2))
            return Dim();
          size_t which = 0;
          if (!dim.is_symbol()) return dim;
          return absl::SimpleAtoi(dim.symbol(), &which) &&
                         which < symbolic_.size()
                     ? symbolic_[which]
                     : Dim();
        });
  }

  const onnx::AttributeProto* getAttribute(
      const std::string& name) const override {
    for (const auto& attribute : proto_.attribute()) {
      if (attribute.name() == name) return &attribute;
    }
    return nullptr;
  }

  size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override {
    const onnx::TypeProto* type = inputs_.at(index);
    return node_.input(index) ? type : nullptr;
  }

  const onnx::TensorProto* getInputData(size_t index) const override {
    was_asked_for_data_ = true;
    const Value* input = node_.input(index);
    const auto is_long = [](Dim dim) {
      return dim.size() > kMostShapeElements;
    };
    if (!input || trust_ == Trust::kRank ||
        std::ranges::any_of(input->type().dims(), is_long))
      return nullptr;
    const std::optional<Tensor> data = ViewKnown(*input);
    // Rules read the first element without asking whether there is one.
    if (!data || data->num_elements() == 0 ||
        data->num_elements() > kMostShapeElements)
      return nullptr;
    auto& tensor = arena_.New<onnx::TensorProto>();
    EncodeInto(tensor, [&](Encoder& encoder) { encoder.EncodeTensor(*data); });
    return &tensor;
  }

  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override {
    return outputs_.at(index);
  }

  onnx::GraphInferencer* getGraphAttributeInferencer(
      const std::string&) override {
    return nullptr;
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t) const override {
    return nullptr;
  }
  const onnx::TensorShapeProto* getSymbolicInput(size_t) const override {
    return nullptr;
  }

 private:
  // libonnx has no formulas, so each symbolic size is passed as a symbol that
  // is named by its index in symbolic_.
  void SetInputType(onnx::TypeProto& proto, const Type& type, bool is_shape) {
    if (type.is_tensor() && type.element_type() == ElementType::kUnknown)
      return;
    TypeToProto(type.MapDims([&](Dim dim) {
      if (trust_ == Trust::kRank) return Dim();
      if (!dim.is_symbolic()) return dim;
      const auto [it, added] = indices_.try_emplace(dim, symbolic_.size());
      if (added) symbolic_.push_back(dim);
      return Dim::Symbol(absl::StrCat(it->second));
    }),
                proto);
    if (!type.is_tensor()) return;
    for (int axis = 0; axis < std::ssize(type.dims()); ++axis) {
      const int64_t size = type.dims()[axis].size();
      const bool long_shape = type.rank() == 1 && size > kMostShapeElements &&
                              (is_shape || IsInteger(type.element_type()));
      if (size < 0 ? type.dims()[axis].has_size() : long_shape) {
        proto.mutable_tensor_type()
            ->mutable_shape()
            ->mutable_dim(axis)
            ->Clear();
      }
    }
  }

  const Node& node_;
  const Trust trust_;
  mutable ProtoArena arena_;
  onnx::NodeProto& proto_;
  std::vector<onnx::TypeProto*> inputs_;
  std::vector<onnx::TypeProto*> outputs_;
  std::vector<Dim> symbolic_;
  HashMap<Dim, size_t> indices_;  // In symbolic_.
  mutable bool was_asked_for_data_ = false;
};

bool BuildDefinition(const onnx::OpSchema& schema, const Node& node,
                     onnx::FunctionProto& function) {
  const auto opset =
      static_cast<int>(node.graph().opset(node.op().domain()).value_or(0));
  bool built = false;
  const absl::Status status = CallLibOnnx([&] {
    if (schema.HasContextDependentFunction()) {
      const NodeContext context(node, Trust::kSizes);
      const onnx::FunctionBodyBuildContextImpl given(context.proto(),
                                                     context.InputTypes());
      built = schema.BuildContextDependentFunction(given, function, opset);
    } else if (const onnx::FunctionProto* fixed = schema.GetFunction(opset)) {
      function = *fixed;
      built = true;
    }
  });
  if (!status.ok() || !built) return false;
  // A body may leave the outputs that the node omits undefined.
  for (int i = 0; i < function.output_size() && function.input_size() > 0;
       ++i) {
    if (!node.output(i)) function.set_output(i, function.input(0));
  }
  for (const auto& [name, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type())
      *function.add_attribute_proto() = attribute.default_value;
  }
  return true;
}

class LibOnnxSchemas final : public OpSchemas {
 public:
  void InferTypes(TypeContext& context) const override {
    const Node& node = context.node();
    if (!IsSelfContained(node) || !CheckSafeToInfer(node).ok()) return;
    thread_local NodeCache<std::vector<Type>> inferred;
    if (const std::vector<Type>* types = inferred.Find(node)) {
      for (size_t i = 0; i < types->size(); ++i)
        context.set_result(i, (*types)[i]);
      return;
    }
    const onnx::OpSchema* schema = FindSchema(node);
    if (!schema) return;
    const Trust trust = TrustInShapeOf(node);
    if (trust == Trust::kNothing) return;
    NodeContext onnx_context(node, trust);
    const absl::Status status = CallLibOnnx([&] {
      // The inference functions assume a node that has passed Verify.
      schema->Verify(onnx_context.proto());
      schema->GetTypeAndShapeInferenceFunction()(onnx_context);
    });
    std::vector<Type> types;
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      Type type = onnx_context.OutputType(i);
      if (!status.ok()) {
        type = type.is_tensor() ? Type::UnrankedTensor(type.element_type())
                                : Type();
      }
      context.set_result(i, types.emplace_back(std::move(type)));
    }
    if (!onnx_context.was_asked_for_data())
      inferred.Insert(node, std::move(types));
  }

  absl::Status Validate(const Node& node) const override {
    if (!IsSelfContained(node)) return absl::OkStatus();
    const absl::Status safe = CheckSafeToInfer(node);
    thread_local NodeCache<absl::Status> validated;
    if (const absl::Status* status = safe.ok() ? validated.Find(node) : nullptr)
      return *status;
    const onnx::OpSchema* schema = FindSchema(node);
    if (!schema) return absl::OkStatus();
    GRAPHIR_RETURN_IF_ERROR(safe);
    // Operators with rules of their own have their sizes checked here too.
    const OpInfo* info = OpRegistry::Builtin().Find(node.op());
    const Trust trust =
        info && info->infer_types ? Trust::kSizes : TrustInShapeOf(node);
    NodeContext context(node, trust);
    NodeContext shapes(node, trust);
    absl::Status status = CallLibOnnx([&] {
      schema->Verify(context.proto());
      // Many inference functions throw on a valid node if an element type is
      // unknown.
      if (std::ranges::all_of(node.inputs(), HasElementType))
        schema->GetTypeAndShapeInferenceFunction()(shapes);
      schema->CheckInputOutputType(context);
    });
    if (!shapes.was_asked_for_data()) validated.Insert(node, status);
    return status;
  }

  std::optional<Attribute> DefaultAttribute(
      const Node& node, std::string_view name) const override {
    const onnx::OpSchema* schema = FindSchema(node);
    if (!schema) return std::nullopt;
    const auto it = schema->attributes().find(std::string(name));
    if (it == schema->attributes().end()) return std::nullopt;
    const Buffer bytes(it->second.default_value.SerializeAsString());
    SideFiles none("");
    auto attribute = Decoder(bytes, none)
                         .DecodeAttribute(bytes.bytes(), [](std::string_view) {
                           return nullptr;
                         });
    if (!attribute.ok()) return std::nullopt;
    return std::move(attribute->value);
  }

  std::optional<Module> Define(const Node& node) const override {
    const onnx::OpSchema* schema = FindSchema(node);
    if (!schema || !IsSelfContained(node)) return std::nullopt;
    ProtoArena arena;
    auto& model = arena.New<onnx::ModelProto>();
    model.set_ir_version(onnx::IR_VERSION);
    model.mutable_graph();
    if (!BuildDefinition(*schema, node, *model.add_functions()))
      return std::nullopt;
    absl::StatusOr<Module> module =
        ImportOnnx(Buffer(model.SerializeAsString()), {.infer_types = false});
    if (!module.ok()) return std::nullopt;
    return *std::move(module);
  }
};

}  // namespace

std::shared_ptr<const OpRegistry> OnnxOpRegistry() {
  static const absl::NoDestructor<std::shared_ptr<const OpRegistry>> kRegistry(
      [] {
        auto registry = std::make_shared<OpRegistry>(OpRegistry::Builtin());
        registry->set_schemas(std::make_shared<LibOnnxSchemas>());
        return registry;
      }());
  return *kRegistry;
}

}  // namespace graphir
