"""Frees programs and libraries from the folders that they were built in."""

from pathlib import Path

from build_folders import blank_out
from bundle_wheel import call


def relocate(binary: Path, build: Path) -> None:
    """`binary` is in bin/ or lib/. It will load from that lib/, and name no folder of the build."""
    binary.chmod(0o755)
    call("strip", "--strip-unneeded", "--remove-section=.comment", binary)
    # RPATH, unlike RUNPATH, outranks an LD_LIBRARY_PATH that has an older libstdc++.
    path = "$ORIGIN" if binary.parent.name == "lib" else "$ORIGIN/../lib"
    call("patchelf", "--force-rpath", "--set-rpath", path, binary)
    blank_out(binary, [build])
