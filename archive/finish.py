"""Makes an archive of the binaries that stage.cmake has gathered."""

import argparse
import os
import shutil
import sys
import tarfile
from pathlib import Path

from bundle_wheel import least_glibc
from relocate import relocate
from wheel_licences import packages_in, write_licences

HERE = Path(__file__).resolve().parent
# Where the Toolkit's installer, its Debian packages and its wheels put their licence.
NVIDIA_LICENCES = (
    "EULA.txt",
    "share/doc/cuda-cudart-*/copyright",
    "dist-info/nvidia_cuda_runtime-*/licenses/*",
)


def nvidia_licence(cuda_runtime: Path) -> Path:
    """The terms of CUDA's runtime, which is linked statically."""
    if given := os.environ.get("GRAPHIR_CUDA_LICENCE"):
        return Path(given)
    for folder in cuda_runtime.resolve().parents:
        texts = [text for pattern in NVIDIA_LICENCES for text in folder.glob(pattern)]
        for package in packages_in(folder):
            if package.name.startswith("cuda-cudart-static"):
                texts += package.unpacked.glob("info/licenses/*")
        if texts:
            return texts[0]
    sys.exit(f"found no licence above {cuda_runtime}: name its file in GRAPHIR_CUDA_LICENCE")


def add_gpu_check(stage: Path, cuda_runtime: Path) -> None:
    shutil.copy(HERE / "check-gpu", stage)
    shutil.copy(HERE / "model_cells.awk", stage / "lib")
    shutil.copytree(HERE / "models", stage / "models")
    (stage / "licenses/cuda-runtime").mkdir()
    shutil.copyfile(nvidia_licence(cuda_runtime), stage / "licenses/cuda-runtime/LICENSE")


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def finish(arguments: argparse.Namespace) -> Path:
    stage: Path = arguments.stage
    binaries = sorted([*stage.glob("bin/*"), *stage.glob("lib/*")])
    libraries = [*map(Path, Path(f"{stage}.libraries").read_text().splitlines())]
    gnu_texts = Path(os.environ.get("GRAPHIR_GNU_TEXTS", "/usr/share/common-licenses"))
    write_licences(libraries, gnu_texts, stage / "licenses")

    readme = (HERE / "readme/command.md").read_text()
    if arguments.cuda_runtime:
        readme += "\n" + (HERE / "readme/cuda.md").read_text()
        add_gpu_check(stage, arguments.cuda_runtime)
    for binary in binaries:
        relocate(binary, arguments.build)
    needs = {"glibc": f"2.{least_glibc(binaries)}", "cuda": arguments.cuda_version}
    (stage / "README.md").write_text(readme.format_map(needs))

    archive: Path = arguments.folder / f"{stage.name}.tar.gz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    # Half an archive never gets the name of a whole one.
    partial = stage.with_name(archive.name)
    with tarfile.open(partial, "w:gz", compresslevel=6) as packed:
        packed.add(stage, stage.name, filter=without_owner)
    shutil.move(partial, archive)
    return archive


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", type=Path, help="what stage.cmake filled")
    parser.add_argument("folder", type=Path, help="where to write the archive")
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--cuda-runtime", type=Path, help="libcudart_static.a; adds check-gpu")
    parser.add_argument("--cuda-version", help="the Toolkit's major version")
    print(finish(parser.parse_args()))
