"""What every public header must be."""

import re
from functools import cache

import pytest
from harness import GRAPHIR, ROOT
from hosts import call

TEXTS = {
    str(path.relative_to(ROOT / "include")): path.read_text()
    for path in sorted(ROOT.glob("include/**/*.h"))
}
STATUS_OR = "absl/status/statusor.h"
COMPILE = "clang++-22", "-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror"


def includes_of(header):
    """Without their quotes, but with their angle brackets."""
    return [name.strip('"') for name in re.findall(r"#\s*include\s*(\S+)", TEXTS.get(header, ""))]


@cache
def reaches_status_or(header):
    return header == STATUS_OR or any(map(reaches_status_or, includes_of(header)))


@pytest.fixture(scope="module")
def status_or(tmp_path_factory):
    """Precompiled, as it takes far longer to parse than all of graphir's headers do."""
    source = tmp_path_factory.mktemp("precompiled") / "status_or.h"
    source.write_text(f"#include <{STATUS_OR}>\n")
    result = source.with_suffix(".pch")
    call(*COMPILE, "-fpch-instantiate-templates", "-c", "-xc++-header", source, "-o", result)
    return result


@pytest.mark.parametrize("header", TEXTS)
def test_it_compiles_alone_under_a_hosts_warnings(header, status_or):
    flags = [f"-I{ROOT}/include", f"-I{GRAPHIR.parents[1]}/include"]
    if reaches_status_or(header):
        flags += ["-include-pch", status_or]
    call(*COMPILE, *flags, "-fsyntax-only", "-xc++", "-", input=f'#include "{header}"\n' * 2)


def test_they_include_only_the_standard_library_status_and_each_other():
    allowed = {*TEXTS, "graphir/version.h", "absl/status/status.h", STATUS_OR}
    allowed |= {"graphir/support/same_abseil.h", "<stdbool.h>", "<stddef.h>", "<stdint.h>"}
    for header in TEXTS:
        for name in includes_of(header):
            assert re.fullmatch("<[a-z_]+>", name) or name in allowed, header


def test_they_export_what_they_declare():
    exporting = r"(?s)#pragma GCC visibility push\(default\)\n.*?#pragma GCC visibility pop\n"
    for header, text in TEXTS.items():
        assert not re.search("(?m)^namespace", re.sub(exporting, "", text)), header


def test_friends_are_exported():
    """The pragma does not reach them in GCC, so their definitions need an attribute."""
    friends = re.findall(
        r"friend [^;(]* (\S+)\((?:const )?(\w+)[^{=;]*\);", "".join(TEXTS.values())
    )
    assert ("operator==", "Type") in friends
    symbols = call("readelf", "-sWC", *GRAPHIR.parents[1].glob("lib/libgraphir_*"))
    exported = "\n".join(re.findall(r"GLOBAL +DEFAULT +\d+ (.*)", symbols))
    for function, first in friends:
        assert re.search(rf"::{re.escape(function)}\S*\(graphir::[\w:]*{first}\b", exported), first
