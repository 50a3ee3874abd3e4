"""Compression from Python: calibration inputs, progress and its interruption."""

import graphir
import numpy as np
import pytest

WEIGHTS = ", ".join(f"{number:.3f}" for number in np.random.default_rng(0).normal(size=64))
DENSE = f"""gir 1
opset "" 21
graph g(%x: f32[1, 8]) {{
  %w = const f32[8, 8] {{{WEIGHTS}}}
  %y = MatMul(%x, %w)
  return %y
}}"""
RUNS = {"x": np.random.default_rng(1).normal(size=(3, 1, 8)).astype("f")}


def test_it_calibrates_on_stacked_runs_and_shows_each():
    steps = []
    module, report = graphir.optimize(
        graphir.parse(DENSE),
        "quantize",
        inputs=RUNS,
        check="off",
        progress=lambda *step: steps.append(step),
    )
    assert ("quantize", "calibrating, run 3 of 3") in steps
    assert report.counters["quantize.dynamic"] == 1
    assert graphir.verify(graphir.parse(DENSE), module, RUNS, min_cosine=0.999)
    assert not graphir.verify(graphir.parse(DENSE), module, RUNS)


def test_an_exception_from_progress_ends_the_pass():
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        graphir.optimize(graphir.parse(DENSE), "to-float16", inputs=RUNS, progress=interrupt)


def test_advice_names_the_keyword():
    with pytest.raises(graphir.Error, match="pass inputs="):
        graphir.optimize(graphir.parse(DENSE), "quantize{mode=static}")
