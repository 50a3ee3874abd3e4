// What the parts of `graphir._core` share. That module is private: the package
// checks and converts arguments, and gives the API its shape.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_BINDINGS_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_BINDINGS_H_

#include <string>

#include "bindings/python/native/edits.h"
#include "nanobind/nanobind.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/shared_ptr.h"
#include "nanobind/stl/vector.h"

// Names in a model need not be UTF-8, so they travel as file names do.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, uint32_t, cleanup_list*) noexcept {
    if (!isinstance<str>(source)) return false;
    const auto encoded = steal<bytes>(
        PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(encoded.c_str(), encoded.size());
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy,
                         cleanup_list*) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text),
                                "surrogateescape");
  }
};

namespace graphir::python {

namespace nb = nanobind;

using Dict = nb::typed<nb::dict, nb::str, nb::object>;
using Callback = nb::typed<nb::callable, nb::object(...)>;

// From an int, a float, a str, a Tensor, or a list of one of the first three.
Attribute AttributeFromPython(nb::handle value);
Attributes AttributesFromPython(const Dict& attributes);

// None for the kinds that Python cannot give, regions among them.
nb::object AttributeToPython(const Attribute& attribute);

void BindIr(nb::module_& module);
void BindModel(nb::module_& module);
void BindPatterns(nb::module_& module);
void BindJob(nb::module_& module);

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_BINDINGS_H_
