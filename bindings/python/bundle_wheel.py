"""Makes a wheel that was built in the dependency environment work outside it.

    python bindings/python/bundle_wheel.py WHEEL FOLDER

It copies in every library that the wheel needs but glibc and libgcc_s, under names that clash
with no other copy. auditwheel does the same, but will not bundle libstdc++, and conda-forge's
libraries need a newer one than most systems have. Their licences go into .dist-info/licenses.
"""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_folders import blank_out
from elftools.elf.elffile import ELFFile
from wheel_licences import copy_nanobinds_texts, write_licences

# A process can have only one unwinder, so libgcc_s is the system's too.
SYSTEM = re.compile(r"(lib(c|m|dl|rt|pthread|util|gcc_s)|ld-linux.*)\.so")
STB_WEAK, STB_GNU_UNIQUE = 2, 10


def call(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binary: Path) -> dict[str, Path]:
    """By the names that they are asked for, directly or not."""
    found = dict(re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", call("ldd", binary), re.M))
    if missing := [name for name, path in found.items() if path == "not found"]:
        sys.exit(f"{binary.name} needs {', '.join(missing)}: run this where the wheel was built")
    return {name: Path(path) for name, path in found.items() if not SYSTEM.match(name)}


def private_name(library: Path) -> str:
    digest = hashlib.sha256(library.read_bytes()).hexdigest()[:8]
    return library.resolve().name.replace(".so", f"-graphir-{digest}.so", 1)


def unshare_symbols(binary: Path) -> None:
    """Makes GNU's unique symbols weak.

    The loader merges those across the whole process, whatever their library is called. Two
    copies of libstdc++ would share half of their locale tables, and crash.
    """
    with binary.open("r+b") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        assert table is not None
        symbols = bytearray(table.data())
        # In a 64-bit symbol, the binding is the high half of the fifth byte.
        for at in range(4, len(symbols), table["sh_entsize"]):
            if symbols[at] >> 4 == STB_GNU_UNIQUE:
                symbols[at] = STB_WEAK << 4 | symbols[at] & 0xF
        file.seek(table["sh_offset"])
        file.write(symbols)


def relink(binary: Path, names: dict[str, str], folder: Path) -> None:
    unshare_symbols(binary)
    edits = [word for pair in names.items() for word in ("--replace-needed", *pair)]
    if binary.parent == folder:
        edits += ["--set-soname", binary.name]
    call("patchelf", *edits, binary)
    path = folder.relative_to(binary.parent, walk_up=True)
    call("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{path}", binary)


def least_glibc(binaries: list[Path]) -> int:
    """The minor version; manylinux's tags start at 2.17 on most machines."""
    versions = call("readelf", "--version-info", *binaries)
    return max(17, *map(int, re.findall(r"Name: GLIBC_2\.(\d+)", versions)))


def bundle(wheel: Path, destination: Path, gnu_texts: Path) -> Path:
    tool = sys.executable, "-m", "wheel"
    with tempfile.TemporaryDirectory() as scratch:
        call(*tool, "unpack", wheel, "--dest", scratch)
        [root] = Path(scratch).iterdir()
        binaries = [*root.glob("graphir/*.so"), root / "graphir/bin/graphir"]
        libraries = {name: path for each in binaries for name, path in libraries_of(each).items()}
        names = {name: private_name(path) for name, path in libraries.items()}
        folder = root / "graphir.libs"
        folder.mkdir()
        for name, path in libraries.items():
            binaries.append(shutil.copyfile(path, folder / names[name]))
        call("strip", "--strip-unneeded", "--remove-section=.comment", *binaries)
        platform = f"manylinux_2_{least_glibc(binaries)}_"
        for binary in dict.fromkeys(binaries):
            relink(binary, names, folder)
            blank_out(binary)

        [metadata] = root.glob("*.dist-info/WHEEL")
        metadata.write_text(metadata.read_text().replace("-linux_", f"-{platform}"))
        write_licences(libraries.values(), gnu_texts, metadata.parent / "licenses")
        copy_nanobinds_texts(metadata.parent / "licenses/nanobind")
        destination.mkdir(parents=True, exist_ok=True)
        call(*tool, "pack", root, "--dest-dir", destination)
    return destination / wheel.name.replace("-linux_", f"-{platform}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Bundles the libraries that a wheel needs.")
    parser.add_argument("wheel", type=Path, help="what `pip wheel` wrote")
    parser.add_argument("folder", type=Path, help="where to write the new wheel")
    parser.add_argument(
        "--gnu-texts",
        type=Path,
        default="/usr/share/common-licenses",
        help="a folder with the files GPL-3 and LGPL-2.1 (default: %(default)s)",
    )
    arguments = parser.parse_args()
    print(bundle(arguments.wheel, arguments.folder, arguments.gnu_texts))
