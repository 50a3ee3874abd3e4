"""Fail if a name that is local to a source file could capture a use in another of its folder.

Compiled as one file, the folder could then change its meaning without any error. clang-format puts
each declaration in a namespace at the start of a line, so patterns are enough to find them.
"""

import re
import sys
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

UNNAMED_NAMESPACE = re.compile(r"(?ms)^namespace \{$(.*?)^\}  // namespace$")
# Not aliases, which two files may both declare, enumerations, or members defined out of line.
DECLARATION = re.compile(
    r"(?m)^(?!using |template |static_assert|namespace |enum )\w[^\n(=;{\[]*?[ *&](\w+) ?[(=;{\[]"
)


def declared(text: str) -> set[str]:
    return set(DECLARATION.findall(text))


def clashes(sources: dict[Path, str], in_headers: set[str]) -> Iterator[str]:
    local = {
        path: declared("".join(UNNAMED_NAMESPACE.findall(text))) for path, text in sources.items()
    }
    for first, second in permutations(sources, 2):
        if first.parent != second.parent or first > second:
            continue
        for name in sorted(local[first] & local[second]):
            yield f"{first} and {second} both declare {name}"
        for name in sorted(local[first] & in_headers):
            if re.search(rf"[^.:>\w]{name}\(", sources[second]):
                yield f"{first} declares {name}, which could hide a header's from {second}"


def main() -> None:
    texts = {path: path.read_text() for path in map(Path, sys.argv[1:])}
    in_headers = declared("".join(text for path, text in texts.items() if path.suffix == ".h"))
    sources = {path: text for path, text in texts.items() if path.suffix == ".cc"}
    sys.exit("\n".join(clashes(sources, in_headers)) or None)


if __name__ == "__main__":
    main()
