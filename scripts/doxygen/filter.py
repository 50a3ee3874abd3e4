"""Print a header with its plain `//` comments turned into Doxygen's.

The opening comment documents the file, and any other the declaration below it or on its line.
Indented lines are code. A comment such as `// Errors -----` opens a topic.
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

COMMENT = re.compile(r"\s*//(?! NOLINT)")
TRAILING_COMMENT = re.compile(r"(.*\S)  // (?!NOLINT|namespace|GRAPHIR_\w+_H_)(.*)")
HEADING = re.compile(r"(.*?) -{4,}")


def escaped(prose: str) -> str:
    """Only backticks are markup in the headers."""
    prose = re.sub(r'[\\@&$#<>%"]|-{2,3}', r"\\\g<0>", prose)
    return re.sub("`([^`]*)`", r"<tt>\1</tt>", prose)


def documentation(comment: list[str]) -> Iterator[str]:
    for is_code, lines in groupby(comment, lambda line: line.startswith("  ")):
        text = "\n".join(lines)
        text = f"@code\n{textwrap.dedent(text)}\n@endcode" if is_code else escaped(text)
        yield from (f"/// {line}" for line in text.split("\n"))


def filtered(header: str) -> Iterator[str]:
    in_topic = False
    runs = groupby(header.splitlines(), lambda line: bool(COMMENT.match(line)))
    for position, (is_comment, lines) in enumerate(runs):
        if not is_comment:
            for line in lines:
                trailing = TRAILING_COMMENT.fullmatch(line)
                yield f"{trailing[1]}  ///< {escaped(trailing[2])}" if trailing else line
            continue
        comment = [line.lstrip().removeprefix("//").removeprefix(" ") for line in lines]
        if heading := HEADING.fullmatch(comment[0]):
            if in_topic:
                yield "/// @}\n"
            yield f"/// @defgroup {heading[1].lower().replace(' ', '_')} {heading[1]}"
            yield from documentation(comment[1:])
            yield "/// @{"
            in_topic = True
        else:
            if position == 0:
                yield "/// @file"
            yield from documentation(comment)
    if in_topic:
        yield "/// @}"


if __name__ == "__main__":
    print("\n".join(filtered(Path(sys.argv[1]).read_text())))
