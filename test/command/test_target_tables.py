"""Each built-in table is what its runtime does today, and the manual links to it.

When a runtime's release changes that, run `python test/command/probe.py NAME`.
"""

import probe
import pytest
from harness import ROOT


@pytest.mark.parametrize("name", ["onnxruntime", "webgpu"])
def test_a_table_is_what_the_runtime_has(name):
    assert probe.probe(name) == probe.stored(name)


@pytest.mark.parametrize("name", probe.TABLES)
def test_the_manual_links_to_a_table(name):
    link = f"[`{name}`](../{probe.TABLES[name].relative_to(ROOT)})"
    assert link in (ROOT / "docs/backends.md").read_text()
