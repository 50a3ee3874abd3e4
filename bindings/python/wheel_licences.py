"""Collects the licence texts of all that a wheel or an archive bundles, from conda's packages."""

import importlib.metadata
import json
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# conda packages of which only headers are used, so that no library stands for them.
COMPILED_IN = {"cli11", "flatbuffers", "nlohmann_json"}
# GCC's packages hold only the exception to their licence. libquadmath comes in libgcc's package,
# but under another licence.
GNU_TEXTS = {"GPL-3.0": "GPL-3", "libquadmath": "LGPL-2.1"}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str  # As an SPDX expression.
    files: frozenset[Path]
    unpacked: Path  # In conda's cache, which alone has the package's info/.


def packages_in(prefix: Path) -> list[Package]:
    records = [json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    return [
        Package(
            record["name"],
            record["version"],
            record.get("license", ""),
            frozenset(prefix / name for name in record["files"]),
            Path(record.get("extracted_package_dir", "")),
        )
        for record in records
    ]


def copy_texts(package: Package, libraries: set[Path], gnu: Path, folder: Path) -> None:
    sources = [package.unpacked / part / "licenses" for part in ("info", "share")]
    if not any(source.is_dir() for source in sources):
        sys.exit(
            f"{package.unpacked} has no licence of {package.name}: "
            "if conda's cache was cleaned, remove .deps/ and install it again"
        )
    for source in filter(Path.is_dir, sources):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    marks = package.licence, *(library.name for library in libraries)
    for start, name in GNU_TEXTS.items():
        if any(mark.startswith(start) for mark in marks):
            if not (gnu / name).is_file():
                sys.exit(f"{package.name} needs the text {name}: name its folder with --gnu-texts")
            shutil.copyfile(gnu / name, folder / name)


def copy_nanobinds_texts(folder: Path) -> None:
    files = {file.name: file for file in importlib.metadata.files("nanobind") or []}
    folder.mkdir()
    (folder / "LICENSE").write_text(files["LICENSE"].read_text())
    # The hash table within nanobind has its licence only in its opening comment.
    comment, end, _ = files["robin_map.h"].read_text().partition("*/\n")
    (folder / "LICENSE.robin_map").write_text(comment + end)


def write_licences(libraries: Iterable[Path], gnu: Path, folder: Path) -> None:
    """Fills `folder` with one folder for each package. Exits if a text is missing."""
    unclaimed = {library.resolve() for library in libraries}
    packages = packages_in(Path(sys.prefix).resolve())
    for package in packages:
        own = unclaimed & package.files
        unclaimed -= own
        if own or package.name in COMPILED_IN:
            copy_texts(package, own, gnu, folder / f"{package.name}-{package.version}")
    absent = COMPILED_IN - {package.name for package in packages}
    if unknown := sorted([*map(str, unclaimed), *absent]):
        sys.exit(f"no licence is known for {', '.join(unknown)}, which {sys.prefix} does not hold")
