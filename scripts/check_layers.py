"""Fail if a source file reaches past its layer. docs/architecture.md describes the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may include those before it.
LAYERS = ["support", "ir", "ivit", "ops", "text", "eval", "check", "edit", "pass", "pattern"]
# The public names of the built-in formats and targets, at the paths that the manual gives.
EXEMPT = {
    "include/graphir/ops/circle.h",
    "include/graphir/ops/circle_tensors.h",
    "include/graphir/pass/target.h",
}
# The public headers of `check` lie with the evaluator's.
ALSO_IN_CHECK = {"graphir/eval/compare.h", "graphir/eval/inputs.h"}

COMMENT_OR_STRING = re.compile(r"""//.*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')""")
INCLUDE = re.compile(r'#include "((?:lib|graphir|passes)/[^"]*)"')
SPECIFIC = re.compile(
    r"(?i:circle|tflite|litert|onert|onnx_?runtime|webgpu|com\.microsoft)|\bort::"
    r"|fuse-|Fuse[A-Z]"
    r'|"[^"]*(?<![\w-])--[a-z]'
)


def layer_of(path: str) -> str:
    if path.removeprefix("include/") in ALSO_IN_CHECK:
        return "check"
    return re.sub(r"^(include/)?(graphir|lib)/", "", path).split("/")[0]


def faults(path: str, code: str) -> Iterator[str]:
    layer = layer_of(path)
    for header in INCLUDE.findall(code):
        if layer == "passes":
            # So that a host's pass can do whatever a built-in one does.
            is_allowed = not header.startswith("lib/") or header == "lib/support/hash_tables.h"
        elif layer in LAYERS:
            below = LAYERS[: LAYERS.index(layer) + 1]
            is_allowed = layer_of(header) in [*below, "version.h"]
        elif layer == "driver":
            is_allowed = not header.startswith("passes/")
        else:
            is_allowed = not header.startswith(("passes/", "graphir/passes/"))
        if not is_allowed:
            yield f"may not include {header}"
    if layer in LAYERS[1:] and path not in EXEMPT:
        for line in code.splitlines():
            if SPECIFIC.search(line):
                yield f"names a format, runtime, fusion or flag: {line.strip()}"


def main() -> None:
    # A comment may cite a runtime as the reason for what the code does.
    codes = {
        path: COMMENT_OR_STRING.sub(lambda match: match[1] or "", Path(path).read_text())
        for path in sys.argv[1:]
    }
    found = [f"{path}: {fault}" for path, code in codes.items() for fault in faults(path, code)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
