"""Frees programs and libraries from the folders that they were built in."""

import re
from collections.abc import Iterable
from pathlib import Path

from bundle_wheel import call
from elftools.elf.elffile import ELFFile

# Where conda-forge builds a package, what its flags call the installed one, and its compiler's
# folder.
CONDA_FOLDERS = (
    rb"/home/conda/feedstock_root(?:/[\w./-]+?/work)?",
    rb"/usr/local/src/conda(?:-prefix)?",
    rb"x86_64-conda-linux-gnu(?:-\w+)?",
)
STRING_SECTIONS = {".rodata", ".data", ".dynstr"}


def blank_out(binary: Path, folders: Iterable[Path]) -> None:
    """Overwrites each mention of a folder with as many slashes, so that nothing moves.

    Most are in the file names of assertions, which prebuilt libraries have too. The others are
    defaults such as OpenSSL's folder, which thus becomes one that only root can make.
    """
    # One folder may lie in another.
    names = sorted(map(bytes, folders), key=len, reverse=True)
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


def relocate(binary: Path, folders: Iterable[Path]) -> None:
    """`binary` is in bin/ or lib/. It will load from that lib/, and name none of `folders`."""
    binary.chmod(0o755)
    call("strip", "--strip-unneeded", "--remove-section=.comment", binary)
    # RPATH, unlike RUNPATH, outranks an LD_LIBRARY_PATH that has an older libstdc++.
    path = "$ORIGIN" if binary.parent.name == "lib" else "$ORIGIN/../lib"
    call("patchelf", "--force-rpath", "--set-rpath", path, binary)
    blank_out(binary, folders)
