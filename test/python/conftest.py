"""The tests use the package that the target graphir_python assembles in build/python."""

import os
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "build/python"
sys.path.insert(0, str(PACKAGE))


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE), prepend=os.pathsep)
