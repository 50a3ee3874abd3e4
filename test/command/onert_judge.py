"""Runs a Circle file in onert, through its C API."""

import ctypes
import importlib.util

import numpy as np

TYPES = ("float32", "int32", "uint8", "bool", "uint8", "int64", "int8", "int16")  # By NNFW_TYPE.


class TensorInfo(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("rank", ctypes.c_int32), ("dims", ctypes.c_int32 * 6))


def run_in_onert(path, feeds):
    (folder,) = importlib.util.find_spec("onert").submodule_search_locations
    library = ctypes.CDLL(f"{folder}/native/libonert.so")
    session = ctypes.c_void_p()
    assert library.nnfw_create_session(ctypes.byref(session)) == 0

    def call(name, *arguments):
        assert getattr(library, f"nnfw_{name}")(session, *arguments) == 0, f"nnfw_{name} failed"

    def info(side, index):
        call(f"{side}_tensorinfo", index, ctypes.byref(tensor := TensorInfo()))
        return tensor

    inputs = [np.array(feed, order="C") for feed in feeds]
    try:
        call("load_model_from_file", path.encode())
        call("set_available_backends", b"cpu")
        for index, array in enumerate(inputs):
            given = TensorInfo(info("input", index).type, array.ndim, array.shape)
            call("set_input_tensorinfo", index, ctypes.byref(given))
        call("prepare")
        call("output_size", ctypes.byref(count := ctypes.c_uint32()))
        stated = [info("output", index) for index in range(count.value)]
        outputs = [np.zeros(each.dims[: each.rank], TYPES[each.type]) for each in stated]
        for side, arrays in (("input", inputs), ("output", outputs)):
            for index, array in enumerate(arrays):
                data, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
                call(f"set_{side}", index, info(side, index).type, data, size)
        call("run")
    finally:
        library.nnfw_close_session(session)
    return outputs
