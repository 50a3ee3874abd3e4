"""Splits each Concat that has more inputs than a WebGPU shader may bind.

python concat_for_webgpu.py ../mlp.onnx web.onnx
"""

import sys

import graphir

source, destination = sys.argv[1:]
module, _ = graphir.optimize(source, target="webgpu", check="model")
print("Concat widths:", [len(node.inputs) for node in module.walk() if node.op == "Concat"])
module.save(destination)
