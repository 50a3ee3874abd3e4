"""Modules, and handles to their graphs, nodes and values."""

from __future__ import annotations

import html
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from numpy.typing import ArrayLike, DTypeLike

from . import _core, _data
from ._data import Array, TensorType
from ._errors import Error
from ._limits import Limits, limits_from_native, limits_to_native

if TYPE_CHECKING:
    import onnx

type FilePath = str | os.PathLike[str]
type Format = Literal["onnx", "circle", "tflite"]
type Source = Module | FilePath | bytes | bytearray | memoryview | onnx.ModelProto

_FORMATS = {"onnx": "ONNX", "circle": "Circle", "tflite": "TFLite"}
# A notebook draws each result unasked, and Graphviz can take minutes over a large graph.
_MOST_NODES_DRAWN = 300


def path_to_native(path: FilePath) -> str:
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError("embedded null byte")
    return text


def _listed(names: Sequence[str], most: int = 4) -> str:
    rest = [f"and {len(names) - most} more"] if len(names) > most else []
    return ", ".join([*names[:most], *rest])


class _Handle[Native: (_core.Value, _core.Node, _core.Graph)]:
    """Keeps its module alive, but not the thing that it stands for."""

    __slots__ = ("_native",)
    _native: Native

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} comes from a Module")

    @classmethod
    def _wrap(cls, native: Native) -> Self:
        handle = cls.__new__(cls)
        handle._native = native
        return handle

    @classmethod
    def _unwrap(cls, handle: object) -> Native:
        if not isinstance(handle, cls):
            raise TypeError(f"expected a {cls.__name__}, found {handle!r}")
        return handle._native

    @property
    def erased(self) -> bool:
        """If so, any other use but comparing, hashing and printing raises StaleHandleError."""
        return not self._native.exists()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._native.key() == other._native.key()

    def __hash__(self) -> int:
        return hash(self._native.key())

    def __repr__(self) -> str:
        try:
            return f"<{type(self).__name__} {self._native.describe()}>"
        except Error:
            return f"<stale {type(self).__name__}>"


class _Member[Native: (_core.Value, _core.Node)](_Handle[Native]):
    __slots__ = ()

    @property
    def name(self) -> str:
        """A label, which may be empty or repeated. Saving makes names unique.

        Renaming an input of an entry graph changes the model's interface. Renaming a value that
        is returned does not: see Graph.output_names.
        """
        return self._native.name()

    @name.setter
    def name(self, name: str) -> None:
        self._native.rename(name)

    @property
    def graph(self) -> Graph:
        """The graph that holds it."""
        return Graph._wrap(self._native.graph())


class Value(_Member[_core.Value]):
    """An input of a graph, a constant, or an output of a node."""

    __slots__ = ()

    @property
    def type(self) -> TensorType:
        """What inference has established. Both parts are None for what is not a tensor."""
        return _data.type_from_native(self._native.type())

    @property
    def declared_type(self) -> TensorType:
        """What the file says, and will say when it is saved.

        It is binding for the inputs of an entry graph. Set it too where inference cannot tell: on
        the results of a new Circle node, or of an unknown operator.
        """
        return _data.type_from_native(self._native.declared_type())

    @declared_type.setter
    def declared_type(self, type_: TensorType) -> None:
        self._native.declare(_data.type_to_native(type_))

    @property
    def data(self) -> Array | None:
        """The read-only data if it is constant. The default of an input is not."""
        tensor = self._native.data()
        return None if tensor is None else _data.tensor_from_native(tensor)

    @property
    def producer(self) -> Node | None:
        """The node that computes it; None for inputs and constants."""
        node = self._native.producer()
        return None if node is None else Node._wrap(node)

    @property
    def users(self) -> tuple[Node, ...]:
        """Each node that reads it, once, in nested regions too. Graph outputs are not listed."""
        nodes = (Node._wrap(node) for node in reversed(self._native.users()) if node is not None)
        return tuple(dict.fromkeys(nodes))

    def replace_uses(self, other: Value) -> None:
        """Puts `other` wherever this is used, except in the node that computes `other`."""
        self._native.replace_uses(Value._unwrap(other))


def _values(natives: Iterable[_core.Value | None]) -> tuple[Any, ...]:
    return tuple(None if native is None else Value._wrap(native) for native in natives)


def _native_or_none(value: Value | None) -> _core.Value | None:
    return None if value is None else Value._unwrap(value)


def from_native(item: object) -> Any:
    """An attribute, or what a rule has bound."""
    if isinstance(item, _core.Graph):
        return Graph._wrap(item)
    if isinstance(item, _core.Value):
        return Value._wrap(item)
    if isinstance(item, _core.Node):
        return Node._wrap(item)
    return list(map(from_native, item)) if isinstance(item, list) else _data.from_native(item)


class Node(_Member[_core.Node]):
    """One application of an operator."""

    __slots__ = ()

    @property
    def op(self) -> str:
        """The operator, after its domain if it has one: "Add", "com.microsoft.Gelu".

        One with an overload, or a dot in its own name, is quoted as in .gir text. add_node and
        `op[...]` take either form.
        """
        return self._native.op()

    # `Value | Any` spares callers a test for None where the operator has nothing optional.
    @property
    def inputs(self) -> tuple[Value | Any, ...]:
        """None stands for an omitted optional input."""
        return _values(self._native.inputs())

    @property
    def outputs(self) -> tuple[Value | Any, ...]:
        """None stands for an omitted optional output."""
        return _values(self._native.outputs())

    @property
    def attributes(self) -> Mapping[str, Any]:
        """A snapshot, without defaults, of numbers, strings, arrays, graphs and lists.

        A graph is a region, or the body of a function that the attribute refers to.
        An attribute of any other kind, such as a function's parameter, shows as None.
        """
        items = self._native.attributes().items()
        return MappingProxyType({name: from_native(value) for name, value in items})

    def set_input(self, index: int, value: Value | None) -> None:
        """An index past the end adds omitted inputs up to it."""
        if index < 0:
            raise IndexError("the index of an input cannot be negative")
        self._native.set_input(index, _native_or_none(value))

    def set_attribute(self, name: str, value: object) -> None:
        """`value` is an int, a float, a str, a list of one of those, or an array.

        It keeps its kind, so write 1.0 where the operator wants a float.
        """
        self._native.set_attribute(name, _data.attribute_to_native(name, value))

    def remove_attribute(self, name: str) -> None:
        """Does nothing if it is absent."""
        self._native.remove_attribute(name)

    def erase(self) -> None:
        """Erases the node with its outputs and regions. The outputs must be unused."""
        self._native.erase()


class Graph(_Handle[_core.Graph]):
    """An entry graph, the body of a function, or a region of a node.

    Its collections are snapshots, so it is safe to edit while looping over one.
    """

    __slots__ = ()

    @property
    def name(self) -> str:
        """A label, which may be empty."""
        return self._native.name()

    @property
    def parent(self) -> Node | None:
        """The node that it is a region of."""
        node = self._native.parent()
        return None if node is None else Node._wrap(node)

    @property
    def inputs(self) -> tuple[Value, ...]:
        """In order, those with a default too."""
        return _values(self._native.inputs())

    @property
    def constants(self) -> tuple[Value, ...]:
        """The initializers that are not inputs."""
        return _values(self._native.constants())

    @property
    def nodes(self) -> tuple[Node, ...]:
        """In the order they run, without those in regions."""
        return tuple(map(Node._wrap, self._native.nodes()))

    @property
    def outputs(self) -> tuple[Value, ...]:
        """The values that it returns."""
        return _values(value for _, value in self._native.outputs())

    @property
    def output_names(self) -> tuple[str, ...]:
        """An output keeps its name, whichever value comes to be returned."""
        return tuple(name for name, _ in self._native.outputs())

    def opset(self, domain: str = "") -> int | None:
        """The version of `domain` that its nodes are written in, if that is imported."""
        return self._native.opset(domain)

    def add_input(
        self, name: str, dtype: DTypeLike, shape: Iterable[int | str | None] | None
    ) -> Value:
        """A size is a number, a symbol, or None if unknown."""
        type_ = _data.type_to_native(TensorType(dtype, shape))
        return Value._wrap(self._native.add_input(name, type_))

    def add_constant(self, data: ArrayLike, *, name: str = "") -> Value:
        """Copies the data."""
        return Value._wrap(self._native.add_constant(_data.tensor_to_native(data), name))

    def add_node(
        self,
        op: str,
        inputs: Iterable[Value | None],
        attributes: Mapping[str, object] | None = None,
        *,
        num_outputs: int = 1,
        before: Node | None = None,
    ) -> Node:
        """Adds a node at the end, or before another. It is not held to its specification."""
        native = self._native.add_node(
            op,
            [_native_or_none(value) for value in inputs],
            _data.attributes_to_native(attributes or {}),
            num_outputs,
            None if before is None else Node._unwrap(before),
        )
        return Node._wrap(native)

    def add_output(self, name: str, value: Value) -> None:
        """Returns `value` too, under a name that no other output has."""
        self._native.add_output(Value._unwrap(value), name)

    def remove_output(self, name: str) -> None:
        """The nodes that computed it stay, until the pass `dce` runs."""
        names = self.output_names
        if name not in names:
            raise Error(f"the graph has no output called {name!r}")
        self._native.remove_output(names.index(name))


class Module:
    """A whole model. `Module(opset=20)` is an empty ONNX one; see also load and parse."""

    __slots__ = ("_native",)

    def __init__(self, *, opset: int) -> None:
        self._native = _core.Model.create(opset)

    @classmethod
    def _wrap(cls, native: _core.Model) -> Self:
        module = cls.__new__(cls)
        module._native = native
        return module

    @property
    def format(self) -> Format:
        """The format that it was read from, or optimised for."""
        return cast("Format", self._native.format())

    @property
    def limits(self) -> Limits:
        """What optimize, run and verify hold it to. A copy has the same; a file does not keep them.

        To change one: `module.limits = dataclasses.replace(module.limits, run_steps=1000)`.
        """
        return limits_from_native(self._native.limits())

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._native.set_limits(limits_to_native(limits))

    @property
    def main(self) -> Graph:
        """The first entry graph."""
        return self.entry_graphs[0]

    @property
    def entry_graphs(self) -> tuple[Graph, ...]:
        """An ONNX model has one, and a Circle model may have several."""
        return tuple(map(Graph._wrap, self._native.entry_graphs()))

    @property
    def functions(self) -> Mapping[str, Graph]:
        """The bodies of ONNX's local functions, or Circle's called subgraphs, by operator."""
        return MappingProxyType({op: Graph._wrap(body) for op, body in self._native.functions()})

    def walk(self) -> Iterator[Node]:
        """Each node of each graph, after those in its regions.

        Nodes that are added meanwhile are not visited, nor are those that are erased.
        """
        return (Node._wrap(node) for node in self._native.walk() if node.exists())

    def import_domain(self, domain: str, version: int) -> None:
        """Allows nodes of `domain`. One that is imported already cannot change its version."""
        self._native.import_domain(domain, version)

    def copy(self) -> Module:
        """An independent module that shares the weights."""
        return Module._wrap(self._native.copy())

    def __copy__(self) -> Module:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Module:
        return self.copy()

    def save(self, path: FilePath, *, side_file: bool | None = None) -> None:
        """Writes .onnx, .circle, .tflite or .gir. A failure leaves what was at `path`.

        It converts nothing: between ONNX and the other two, optimize does, for a `target`.
        A TFLite module that is written as Circle avoids what ONE's runtimes compute wrongly.

        `side_file` puts an ONNX model's weights into a side file, or into the model. By default
        they stay where they were.
        """
        text = path_to_native(path)
        choice = None if side_file is None else bool(side_file)
        self._written_as(text.rpartition(".")[2].lower())._native.save(text, choice)

    def to_bytes(self, format: Format | None = None) -> bytes:
        """The model's file, by default in its own format; see save. ONNX fails above 2 GB."""
        if format is not None and format not in _FORMATS:
            raise ValueError(f"format must be 'onnx', 'circle' or 'tflite', not {format!r}")
        return self._written_as(format or self.format)._native.to_bytes(format or self.format)

    def _written_as(self, format: str) -> Module:
        if format in _FORMATS and (format == "onnx") != (self.format == "onnx"):
            raise Error(
                f"the module is {_FORMATS[self.format]}; to write {_FORMATS[format]}, convert it "
                f'first with graphir.optimize(module, target="{format}")'
            )
        if (self.format, format) != ("tflite", "circle"):
            return self
        from ._commands import finished_for  # It imports this file.

        return finished_for(self, "circle")

    def to_proto(self) -> onnx.ModelProto:
        """Needs the package `onnx`."""
        import onnx

        return onnx.load_model_from_string(self.to_bytes("onnx"))

    def to_text(self) -> str:
        """The .gir text, which parse reads back. str() leaves out large tensors and metadata."""
        return self._native.to_text(True)

    def to_dot(self) -> str:
        """A drawing for Graphviz."""
        return self._native.to_dot()

    def to_svg(self) -> str:
        """That drawing, laid out. Needs Graphviz's `dot` on the PATH."""
        return self._native.to_svg()

    def summary(self) -> str:
        """The interface, the opsets, and each operator's nodes, arithmetic and bytes."""
        return self._native.summary()

    def __str__(self) -> str:
        shown = self._native.copy()
        shown.strip_metadata()
        return shown.to_text(False)

    def __repr__(self) -> str:
        try:
            main, count = self.main, self._native.num_nodes()
            inputs = _listed([value.name for value in main.inputs])
            opset = f", opset {main.opset()}" if self.format == "onnx" else ""
            nodes = f"{count} node{'' if count == 1 else 's'}"
            outputs = _listed(main.output_names)
            return f"<Module {self.format}{opset}, {nodes}: ({inputs}) -> ({outputs})>"
        except Error:
            return "<unusable Module>"

    def _repr_html_(self) -> str:
        """For notebooks: the drawing, or else the summary and why there is none."""
        title = f"<pre>{html.escape(repr(self))}</pre>"
        reason = f"it has over {_MOST_NODES_DRAWN} nodes; to_svg() draws it anyway"
        if self._native.num_nodes() <= _MOST_NODES_DRAWN:
            try:
                return f'{title}<div style="max-height: 40em; overflow: auto">{self.to_svg()}</div>'
            except Error as error:
                reason = str(error)
        return f"{title}<pre>{html.escape(self.summary())}\nNot drawn: {html.escape(reason)}</pre>"


def _native_limits(limits: Limits | None) -> _core.Limits:
    return _core.Limits() if limits is None else limits_to_native(limits)


def load(source: Source, *, limits: Limits | None = None) -> Module:
    """A new module from a path, a file's bytes, an onnx.ModelProto or another module.

    The format is told from the content. A large file is mapped and not read: while the module
    or its arrays live, the file may be deleted or renamed over, but not written in place.
    If it is, the module raises Error from then on. To avoid that, give the file's bytes.

    `limits` hold while it is read, and become the module's.
    """
    if isinstance(source, Module):
        copy = source.copy()
        if limits is not None:
            copy.limits = limits
        return copy
    if isinstance(source, str | os.PathLike):
        return Module._wrap(_core.Model.load(path_to_native(source), _native_limits(limits)))
    if isinstance(source, bytes | bytearray | memoryview):
        return Module._wrap(_core.Model.from_bytes(bytes(source), _native_limits(limits)))
    # Whoever has a ModelProto has imported onnx.
    if isinstance(source, getattr(sys.modules.get("onnx"), "ModelProto", ())):
        return load(source.SerializeToString(), limits=limits)
    raise TypeError(
        f"expected a path, bytes, an onnx.ModelProto or a Module, found {type(source).__name__}"
    )


def parse(text: str, *, limits: Limits | None = None) -> Module:
    """A module from its .gir text. `limits` are as for load."""
    return Module._wrap(_core.Model.parse(text, _native_limits(limits)))
