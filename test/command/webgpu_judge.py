"""Runs models on ONNX Runtime's WebGPU provider, on a software device with 8 storage buffers.

$VULKAN_PREFIX holds Mesa's lavapipe and the Vulkan loader; scripts/env.sh sets it.
"""

import ctypes
import os
from collections import Counter
from functools import cache
from pathlib import Path

import onnx.parser
import onnxruntime as ort
import onnxruntime_ep_webgpu as plugin


@cache
def device():
    prefix = Path(os.environ["VULKAN_PREFIX"])
    os.environ["VK_ICD_FILENAMES"] = str(next(prefix.glob("share/vulkan/icd.d/lvp*.json")))
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    ctypes.CDLL(str(prefix / "lib/libvulkan.so.1"), ctypes.RTLD_GLOBAL)
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    return next(each for each in ort.get_ep_devices() if each.ep_name == plugin.get_ep_name())


def new_session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices([device()], {"maxStorageBuffersPerShaderStage": "8"})
    return ort.InferenceSession(model.SerializeToString(), options, enable_fallback=False)


@cache
def first_session():
    """While one session lives, the others share its device, which takes 40 ms to open."""
    header = '<ir_version: 8, opset_import: ["": 13]>'
    return new_session(onnx.parser.parse_model(header + "g (float x) => (float y) {y = Neg(x)}"))


def session_of(model):
    first_session()
    return new_session(model)


def on_cpu(session):
    """Counts the operators that the provider left to the CPU."""
    return Counter(
        node.op_type
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name != plugin.get_ep_name()
        for node in part.get_nodes()
    )
