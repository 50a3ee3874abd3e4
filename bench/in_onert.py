"""Convert models to Circle, and compare their results in Samsung's onert with ONNX Runtime's.

Each NAME.onnx needs static shapes, and inputs in NAME.npz, as converters.py leaves them.
"""

import runpy
import tempfile
from pathlib import Path

import numpy as np
from converters import MODELS
from latency import inputs_of, session_of
from processes import ROOT, measure, parser_for
from tables import print_head, print_row


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    args = parser.parse_args()
    run_in_onert = runpy.run_path(str(ROOT / "test/command/onert_judge.py"))["run_in_onert"]

    print_head("Model", "Largest difference", "Largest result")
    for source in args.models:
        feeds = inputs_of(source)
        expected = session_of(source).run(None, feeds)[0]
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "model.circle")
            measure([args.graphir, "opt", source, "-o", result, "--target", "onert"])
            actual = run_in_onert(str(result), feeds.values())[0]
        difference, largest = np.abs(actual - expected).max(), np.abs(expected).max()
        print_row(MODELS.get(source.stem, source.stem), f"{difference:.1e}", f"{largest:.1f}")


if __name__ == "__main__":
    main()
