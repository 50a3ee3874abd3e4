"""Fuses GELU for ONNX Runtime, with no file in between.

python gelu_for_onnxruntime.py ../mlp.onnx
"""

import sys

import graphir
import numpy as np
import onnx
import onnxruntime

model = onnx.load(sys.argv[1])
module, report = graphir.optimize(model, target="onnxruntime")
print(report)

inputs = {"x": np.random.default_rng(0).standard_normal((3, 4), np.float32)}
[fused] = onnxruntime.InferenceSession(module.to_bytes()).run(None, inputs)
np.testing.assert_allclose(fused, graphir.run(model, inputs)["features"], atol=1e-5)
