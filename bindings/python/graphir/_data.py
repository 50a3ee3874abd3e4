"""Arrays, types and attributes, to and from their native forms."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core

type Array = NDArray[Any]
type Shape = tuple[int | str | None, ...]

_NUMPY_NAMES = {
    "bool": "bool",
    "string": "object",
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2": "float8_e5m2",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
    "f6e2m3": "float6_e2m3fn",
    "f6e3m2": "float6_e3m2fn",
    "f4e2m1": "float4_e2m1fn",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    **{f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
}
_DTYPES = {
    element: np.dtype(getattr(ml_dtypes, name, name)) for element, name in _NUMPY_NAMES.items()
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}
# NumPy gives each of these a byte, where graphir packs them.
_PACKED_BITS = {"i2": 2, "u2": 2, "i4": 4, "u4": 4, "f4e2m1": 4, "f6e2m3": 6, "f6e3m2": 6}


def element_of(dtype: DTypeLike) -> str:
    given = np.dtype(dtype)
    if given.kind in "OSUT":
        return "string"
    element = _ELEMENTS.get(given.newbyteorder("="))
    if element is None:
        raise TypeError(f"a tensor cannot hold {given}")
    return element


def is_float(dtype: np.dtype[Any]) -> bool:
    """Whether graphir computes with it. Narrower floats are only stored."""
    return element_of(dtype) in ("f16", "bf16", "f32", "f64")


@dataclass(frozen=True, init=False)
class TensorType:
    """An element type and a shape. A size is a number or a symbol, and None is unknown."""

    dtype: np.dtype[Any] | None
    shape: Shape | None

    def __init__(
        self, dtype: DTypeLike | None, shape: Iterable[int | str | None] | None = None
    ) -> None:
        if isinstance(shape, str):
            raise TypeError(f"a shape is a list of sizes, such as [{shape!r}]")
        sizes = None if shape is None else tuple(map(_size, shape))
        object.__setattr__(self, "dtype", None if dtype is None else _DTYPES[element_of(dtype)])
        object.__setattr__(self, "shape", sizes)


def _size(size: int | str | None) -> int | str | None:
    if size is None or isinstance(size, str):
        return size
    if not 0 <= operator.index(size) < 2**63:
        raise ValueError(f"{size} is not a size; None stands for an unknown one")
    return operator.index(size)


def type_to_native(type_: TensorType) -> _core.Type:
    if not isinstance(type_, TensorType):
        raise TypeError(f"expected a TensorType, found {type_!r}")
    return _core.Type.make("?" if type_.dtype is None else element_of(type_.dtype), type_.shape)


def type_from_native(native: _core.Type) -> TensorType:
    return TensorType(_DTYPES.get(native.element()), native.sizes())


def _text(item: object) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    if not isinstance(item, str):
        raise TypeError(f"a tensor cannot hold {type(item).__name__}")
    return item


def tensor_to_native(data: ArrayLike) -> _core.Tensor:
    """Copies the data."""
    array = np.asarray(data)
    element = element_of(array.dtype)
    if element == "string":
        return _core.Tensor.from_strings(array.shape, [_text(item) for item in array.flat])
    raw = np.ascontiguousarray(array, _DTYPES[element]).reshape(-1).view(np.uint8)
    if bits := _PACKED_BITS.get(element):
        unpacked = np.unpackbits(raw[:, None], axis=1, count=bits, bitorder="little")
        raw = np.packbits(unpacked, bitorder="little")
    return _core.Tensor.from_bytes(element, array.shape, raw)


def tensor_from_native(tensor: _core.Tensor) -> Array:
    """A read-only array, which shares the data where it can."""
    element, shape = tensor.type().element(), tensor.dims()
    flat: Array
    if element == "string":
        flat = np.array(tensor.strings(), object)
    elif 0 in shape:
        flat = np.empty(0, _DTYPES[element])
    elif bits := _PACKED_BITS.get(element):
        unpacked = np.unpackbits(tensor.data(), count=bits * math.prod(shape), bitorder="little")
        flat = np.packbits(unpacked.reshape(-1, bits), 1, bitorder="little").view(_DTYPES[element])
    else:
        flat = tensor.data().view(_DTYPES[element])
    array = flat.reshape(shape)
    array.flags.writeable = False
    return array


def datum_to_native(datum: object) -> object:
    """A list is a sequence of tensors, and None an empty optional."""
    if datum is None:
        return None
    if not isinstance(datum, list):
        return tensor_to_native(np.asarray(datum))
    if not all(isinstance(item, np.ndarray) for item in datum):
        raise TypeError("a list stands for a sequence of arrays; give a tensor as an array")
    return [tensor_to_native(item) for item in datum]


def from_native(item: object, *, copy: bool = False) -> Any:
    """Turns the tensors in a datum or an attribute into arrays."""
    if isinstance(item, _core.Tensor):
        array = tensor_from_native(item)
        return array.copy() if copy else array
    return [from_native(each, copy=copy) for each in item] if isinstance(item, list) else item


def attribute_to_native(name: str, value: object) -> object:
    if isinstance(value, np.ndarray):
        return tensor_to_native(value)
    if not isinstance(value, list | tuple):
        return _plain(name, value)
    items = [_plain(name, item) for item in value]
    kinds = set(map(type, items))
    if kinds == {int, float}:
        return [float(item) for item in items]
    if len(kinds) > 1:
        raise TypeError(f"attribute {name} mixes text and numbers")
    return items


def _plain(name: str, value: object) -> int | float | str:
    if isinstance(value, int | np.integer | np.bool):
        if not -(2**63) <= int(value) < 2**63:
            raise OverflowError(f"attribute {name} does not fit 64 bits")
        return int(value)
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            if math.isfinite(value) and np.isinf(np.float32(value)):
                raise OverflowError(f"attribute {name} does not fit float32")
        return float(value)
    if isinstance(value, str | bytes):
        return str(_text(value))
    raise TypeError(f"attribute {name} cannot be {type(value).__name__}")


def attributes_to_native(attributes: Mapping[str, object]) -> dict[str, object]:
    return {_text(name): attribute_to_native(name, value) for name, value in attributes.items()}
