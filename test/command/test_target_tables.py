"""Each built-in table is what its runtime does today, and the manual lists it.

When a runtime's release changes that, run `python test/command/probe.py NAME`.
"""

import probe
import pytest


@pytest.mark.parametrize("name", ["onnxruntime", "webgpu"])
def test_a_table_is_what_the_runtime_has(name):
    assert probe.probe(name) == probe.stored(name)


def test_the_manual_lists_the_tables():
    assert probe.PAGE.read_text() == probe.page()
