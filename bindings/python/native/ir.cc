// Errors, types, tensors, attributes and handles.

#include <exception>
#include <variant>

#include "bindings/python/native/bindings.h"
#include "graphir/ops/views.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/variant.h"

namespace graphir::python {
namespace {

using Bytes = nb::ndarray<nb::numpy, const uint8_t, nb::ndim<1>, nb::c_contig,
                          nb::device::cpu>;
using Size = std::optional<std::variant<int64_t, std::string>>;
using Sizes = std::optional<std::vector<Size>>;

template <typename T, typename... Types>
constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);

void Raise(const char* kind, const std::exception& error) {
  const nb::module_ errors = nb::module_::import_("graphir._errors");
  const nb::object message = errors.attr("in_python_terms")(
      nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace"));
  PyErr_SetObject(nb::getattr(errors, kind).ptr(), message.ptr());
}

void Translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const StaleHandleError& error) {
    Raise("StaleHandleError", error);
  } catch (const Error& error) {
    Raise("Error", error);
  }
}

ElementType ElementNamed(const std::string& name) {
  return ElementTypeFromName(name).value_or(ElementType::kUnknown);
}

Type MakeType(const std::string& element, const Sizes& sizes) {
  if (!sizes && ElementNamed(element) == ElementType::kUnknown) return {};
  if (!sizes) return Type::UnrankedTensor(ElementNamed(element));
  std::vector<Dim> dims;
  for (const Size& size : *sizes) {
    if (!size) {
      dims.emplace_back();
    } else if (const auto* symbol = std::get_if<std::string>(&*size)) {
      dims.push_back(Dim::Symbol(*symbol));
    } else {
      dims.emplace_back(std::get<int64_t>(*size));
    }
  }
  return Type::Tensor(ElementNamed(element), std::move(dims));
}

Sizes SizesOf(const Type& type) {
  if (!type.rank()) return std::nullopt;
  std::vector<Size> sizes;
  for (const Dim dim : type.dims()) {
    Size& size = sizes.emplace_back();
    if (dim.is_static()) size = dim.size();
    if (dim.is_symbol()) size = std::string(dim.symbol());
  }
  return sizes;
}

void BindData(nb::module_& module) {
  nb::class_<Type>(module, "Type")
      .def_static("make", &MakeType)
      .def("element",
           [](const Type& type) {
             return std::string(ToString(type.element_type()));
           })
      .def("sizes", &SizesOf);

  nb::class_<Tensor>(module, "Tensor")
      .def_static("from_bytes",
                  [](const std::string& element, std::vector<int64_t> dims,
                     const Bytes& data) {
                    std::string bytes(data.data(), data.data() + data.size());
                    return Unwrap(Tensor::FromBytes(ElementNamed(element),
                                                    std::move(dims),
                                                    Buffer(std::move(bytes))));
                  })
      .def_static("from_strings",
                  [](std::vector<int64_t> dims, std::vector<std::string> data) {
                    return Unwrap(
                        Tensor::FromStrings(std::move(dims), std::move(data)));
                  })
      .def("type", [](const Tensor& tensor) { return tensor.type(); })
      .def("dims", &Tensor::dims)
      .def("strings", &Tensor::strings)
      .def(
          "data",
          [](const Tensor& tensor) {
            return Bytes(tensor.bytes().data(), {tensor.bytes().size()});
          },
          nb::rv_policy::reference_internal);
}

std::vector<std::optional<ValueHandle>> HandlesOf(
    const Handle& owner, std::span<Value* const> values) {
  std::vector<std::optional<ValueHandle>> handles(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i]) handles[i].emplace(owner.model(), *values[i]);
  }
  return handles;
}

std::optional<NodeHandle> HandleOf(const Handle& owner, const Node* node) {
  if (!node) return std::nullopt;
  return NodeHandle(owner.model(), *node);
}

Dict AttributesOf(const NodeHandle& node) {
  const Module& module = node.model()->Read();
  Dict attributes;
  for (const auto& [name, value, doc] : node.Get().attributes()) {
    if (value.get_if<Tensor>()) node.model()->RequireFilesIntact();
    nb::list graphs;
    const auto add = [&](const Graph& graph) {
      graphs.append(GraphHandle(node.model(), graph));
    };
    if (const auto* region = value.get_if<Graph*>()) add(**region);
    if (const auto* regions = value.get_if<std::vector<Graph*>>()) {
      for (const Graph* region : *regions) add(*region);
    }
    for (const FunctionRef& callee : value.functions())
      add(module.FindFunction(callee.op)->body());
    const bool is_one = value.get_if<Graph*>() || value.get_if<FunctionRef>();
    attributes[nb::cast(name)] = is_one            ? nb::object(graphs[0])
                                 : !graphs.empty() ? nb::object(graphs)
                                                   : AttributeToPython(value);
  }
  return attributes;
}

template <typename H>
nb::class_<H> BindHandle(nb::module_& module, const char* name) {
  nb::class_<H> handle(module, name);
  handle.def("key", [](const H& self) { return self.key(); })
      .def("exists", [](const H& self) { return self.Find() != nullptr; })
      .def("name", [](const H& self) { return self.Get().name(); });
  return handle;
}

void BindValue(nb::class_<ValueHandle> value) {
  using Self = const ValueHandle&;
  value.def("describe", [](Self self) { return Describe(self.Get()); })
      .def("graph",
           [](Self self) {
             return GraphHandle(self.model(), self.Get().graph());
           })
      .def("type",
           [](Self self) {
             self.model()->Typed();
             return self.Get().type();
           })
      .def("data",
           [](Self self) {
             std::optional<Tensor> data = ViewConstant(self.Get());
             if (data) self.model()->RequireFilesIntact();
             return data;
           })
      .def("producer",
           [](Self self) { return HandleOf(self, self.Get().producer()); })
      .def("users",
           [](Self self) {
             std::vector<std::optional<NodeHandle>> users;
             for (const Use& use : self.Get().uses())
               users.push_back(HandleOf(self, use.user()));
             return users;
           })
      .def("rename", &Rename)
      .def("declared_type",
           [](Self self) {
             self.model()->Typed();
             return self.Get().declared_type();
           })
      .def("declare", &Declare)
      .def("replace_uses", &ReplaceUses);
}

void BindNode(nb::class_<NodeHandle> node) {
  using Self = const NodeHandle&;
  node.def("describe", [](Self self) { return Describe(self.Get()); })
      .def("op", [](Self self) { return Spell(self.Get().op()); })
      .def("graph",
           [](Self self) {
             return GraphHandle(self.model(), self.Get().graph());
           })
      .def("inputs",
           [](Self self) { return HandlesOf(self, self.Get().inputs()); })
      .def("outputs",
           [](Self self) { return HandlesOf(self, self.Get().outputs()); })
      .def("attributes", &AttributesOf)
      .def("rename",
           [](Self self, std::string name) {
             self.model()->Edit();
             self.Get().set_name(std::move(name));
           })
      .def("set_input", &SetInput)
      .def("set_attribute",
           [](Self self, const std::string& name, nb::handle value) {
             SetAttribute(self, name, AttributeFromPython(value));
           })
      .def("remove_attribute",
           [](Self self, const std::string& name) {
             SetAttribute(self, name, std::nullopt);
           })
      .def("erase", &Erase);
}

void BindGraph(nb::class_<GraphHandle> graph) {
  using Self = const GraphHandle&;
  graph.def("describe", [](Self self) { return self.Get().name(); })
      .def("parent",
           [](Self self) { return HandleOf(self, self.Get().parent()); })
      .def("opset",
           [](Self self, const std::string& domain) {
             return self.Get().opset(domain);
           })
      .def("inputs",
           [](Self self) { return HandlesOf(self, self.Get().inputs()); })
      .def("constants",
           [](Self self) {
             std::vector<ValueHandle> constants;
             for (Value& constant : self.Get().constants())
               constants.emplace_back(self.model(), constant);
             return constants;
           })
      .def("nodes",
           [](Self self) {
             std::vector<NodeHandle> nodes;
             for (const Node& node : self.Get().nodes())
               nodes.emplace_back(self.model(), node);
             return nodes;
           })
      .def("outputs",
           [](Self self) {
             std::vector<std::pair<std::string, ValueHandle>> outputs;
             for (const GraphOutput& output : self.Get().outputs()) {
               outputs.emplace_back(output.name(),
                                    ValueHandle(self.model(), output.value()));
             }
             return outputs;
           })
      .def("add_input", &AddInput)
      .def("add_constant",
           [](Self self, const Tensor& data, std::string name) {
             self.model()->Edit();
             return ValueHandle(self.model(),
                                self.Get().AddConstant(data, std::move(name)));
           })
      .def("add_node",
           [](Self self, const std::string& op,
              const std::vector<std::optional<ValueHandle>>& inputs,
              const Dict& attributes, size_t num_outputs,
              const std::optional<NodeHandle>& before) {
             return AddNode(self, op, inputs, AttributesFromPython(attributes),
                            num_outputs, before);
           })
      .def("add_output", &AddOutput)
      .def("remove_output", &RemoveOutput);
}

}  // namespace

Attribute AttributeFromPython(nb::handle value) {
  if (nb::isinstance<Tensor>(value)) return nb::cast<Tensor>(value);
  if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  const auto items = nb::cast<nb::list>(value);
  if (items.empty() || nb::isinstance<nb::int_>(items[0]))
    return nb::cast<std::vector<int64_t>>(items);
  if (nb::isinstance<nb::float_>(items[0]))
    return nb::cast<std::vector<float>>(items);
  return nb::cast<std::vector<std::string>>(items);
}

Attributes AttributesFromPython(const Dict& attributes) {
  Attributes converted;
  for (const auto [name, value] : attributes)
    converted.Set(nb::cast<std::string>(name), AttributeFromPython(value));
  return converted;
}

nb::object AttributeToPython(const Attribute& attribute) {
  const auto convert = []<typename T>(const T& value) -> nb::object {
    if constexpr (kIsOneOf<T, int64_t, float, std::string, Tensor,
                           std::vector<int64_t>, std::vector<float>,
                           std::vector<std::string>>) {
      return nb::cast(value, nb::rv_policy::copy);
    } else {
      return nb::none();
    }
  };
  return std::visit(convert, attribute.variant());
}

void BindIr(nb::module_& module) {
  // Handles in globals or tracebacks rightly outlive the module.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(Translate);
  module.def("version", [] { return std::string(GRAPHIR_VERSION); });
  BindData(module);
  BindValue(BindHandle<ValueHandle>(module, "Value"));
  BindNode(BindHandle<NodeHandle>(module, "Node"));
  BindGraph(BindHandle<GraphHandle>(module, "Graph"));
}

}  // namespace graphir::python

NB_MODULE(_core, module) {
  graphir::python::BindIr(module);
  graphir::python::BindModel(module);
  graphir::python::BindPatterns(module);
  graphir::python::BindJob(module);
}
