"""Small models, and a way to run programs."""

import subprocess
from pathlib import Path

import graphir

ROOT = Path(__file__).resolve().parents[2]
MLP = ROOT / "examples/mlp.onnx"
GRU = ROOT / "examples/gru.tflite"


def model(body, inputs="%x: f32[n, 4]", opset=18):
    return graphir.parse(f"opset {opset}\ngraph main({inputs}) {{\n{body}\n}}")


def branching():
    return model(
        """
        %w = const f32[4] {1, 2, 3, 4}
        %a = Relu(%x)
        %y = If(%flag) {
          then_branch = graph then() {
            %difference = Sub(%a, %w)
            return %difference
          },
          else_branch = graph else() {
            %negated = Neg(%a)
            return %negated
          }}
        return %y""",
        "%x: f32[n, 4], %flag: bool[]",
    )


def ops(module):
    return [node.op for node in module.walk()]


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
