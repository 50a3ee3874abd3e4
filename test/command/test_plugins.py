"""Plugins that go wrong. test_package.py builds a real one."""

import os
import re
import subprocess
from pathlib import Path

from harness import refusal


def cause(body, version="", digest="", size=0):
    Path("plugin.cc").write_text(f"""
        void Absent();
        static void Load() {{ {body}; }}
        extern "C" {{
        struct Entry {{ const char *version, *digest; void (*load)(); long size; }}
            graphir_plugin = {{"{version}", "{digest}", Load, {size}}}; }}""")
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-shared", "-fPIC", "plugin.cc", "-o", "plugin.so"], check=True)
    return refusal("passes", "--plugin", "plugin.so")


def test_a_plugin_that_throws_anything_is_refused():
    own = re.search(r"this is (\S+) \((\w+)\)", cause("")).groups()
    size = re.search(r"and (\d+) here", cause("", *own))[1]
    assert "threw an exception" in cause("throw 1", *own, size)


def test_a_missing_symbol_suggests_another_version():
    assert re.search("undefined symbol.*was it built for graphir", cause("Absent()"))
