"""Takes the names of the folders that a binary was built in out of it."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from elftools.elf.elffile import ELFFile

# Where conda-forge builds a package, what its flags call the installed one, and its compiler's
# folder.
CONDA_FOLDERS = (
    rb"/home/conda/feedstock_root(?:/[\w./-]+?/work)?",
    rb"/usr/local/src/conda(?:-prefix)?",
    rb"x86_64-conda-linux-gnu(?:-\w+)?",
)
STRING_SECTIONS = {".rodata", ".data", ".dynstr"}


def blank_out(binary: Path, others: Iterable[Path] = ()) -> None:
    """Overwrites each mention of the checkout, of conda's folders and of `others` with as many
    slashes, so that nothing moves.

    Most are in the file names of assertions, which prebuilt libraries have too. The others are
    defaults such as OpenSSL's folder, which thus becomes one that only root can make.
    """
    folders = [Path(__file__).absolute().parents[2], Path(sys.prefix), *others]
    # The compiler may have been given a folder through a link, or not. One may lie in another.
    names = sorted(map(bytes, {*folders, *map(Path.resolve, folders)}), key=len, reverse=True)
    patterns = [name + rb"(?![\w-])" for name in [*map(re.escape, names), *CONDA_FOLDERS]]
    with binary.open("r+b") as file:
        # Only in strings: machine code could spell a short name by chance.
        for section in ELFFile(file).iter_sections():
            if section.name not in STRING_SECTIONS:
                continue
            data = section.data()
            for pattern in patterns:
                data = re.sub(pattern, lambda found: b"/" * len(found[0]), data)
            file.seek(section["sh_offset"])
            file.write(data)
