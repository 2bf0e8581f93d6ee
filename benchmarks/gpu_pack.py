"""Packs this checkout, its light dependencies and MNIST for a GPU machine with no network.

    python benchmarks/gpu_pack.py [--out FILE] [--python 3.12] [--machine x86_64]

That machine needs only Python and torch. Numba is left out: a GPU has no use for it, and with
its code generator it would fill the pack by itself.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from sortsweep.data.catalog import BUILT_IN
from sortsweep.data.datasets import mnist
from sortsweep.data.datasets.download import download
from sortsweep.data.source import Source, locate
from sortsweep.errors import UserError
from sortsweep.running.provenance import commit_of

ROOT = Path(__file__).resolve().parents[1]
NAME = "sortsweep-gpu"
MOST_BYTES = 64 * 2**20
LIGHT = [
    *("filelock", "joblib", "numpy", "orjson", "pillow", "pytest", "ruamel.yaml"),
    *("tabulate", "threadpoolctl", "tqdm"),
]
WITHOUT_THEIR_TORCH = ["diffsort"]
PROJECT = ["params.yaml", "sweeps/*.yaml", "tests/gpu/*.py", "docs/machines.md", "LICENSE"]


def add_dependencies(pack: Path, python: str, machine: str) -> None:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += ["--dest", pack / "wheels", "--constraint", ROOT / "constraints.txt"]
    command += ["--python-version", python]
    # pip takes each of these to mean that release of glibc alone.
    for glibc in ("2014", *(f"_2_{minor}" for minor in range(17, 29))):
        command += ["--platform", f"manylinux{glibc}_{machine}"]
    subprocess.run([*command, *LIGHT], check=True)
    subprocess.run([*command, "--no-deps", *WITHOUT_THEIR_TORCH], check=True)


def add_project(pack: Path, python: str, machine: str) -> None:
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", pack / "wheels"]
    subprocess.run(build, cwd=ROOT, check=True)
    for path in (path for pattern in PROJECT for path in ROOT.glob(pattern)):
        copy = pack / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    shutil.copyfile(ROOT / "benchmarks" / "gpu_pack_run.py", pack / "run.py")
    (pack / "pytest.ini").write_text("[pytest]\naddopts = -ra\n")
    facts = {"commit": commit_of(ROOT), "python": python, "machine": machine}
    (pack / "pack.json").write_text(json.dumps(facts))


def add_mnist(pack: Path) -> None:
    """From SORTSWEEP_DATA, or else from this checkout's downloads, which are fetched if need be."""
    source = locate("mnist", BUILT_IN["mnist"], {}, ROOT)
    download(source, mnist.MIRRORS, mnist.FILES)
    copy = Source("mnist", "download", pack / "data" / "downloads" / "mnist", {})
    copy.folder.mkdir(parents=True)
    for file in mnist.FILES:
        shutil.copyfile(source.require(file.name), copy.folder / file.name)
    download(copy, [], mnist.FILES)  # All are there, so this only checks them.


def write_archive(pack: Path, out: Path) -> int:
    archive = pack.with_name("archive")
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:  # nearly all is compressed already
        tar.add(pack, NAME)
    if (size := archive.stat().st_size) >= MOST_BYTES:
        raise UserError(f"The pack takes {size / 2**20:.1f} MiB, and must stay under 64.")
    out.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(archive, out)
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=ROOT / "dist" / f"{NAME}.tar.gz")
    parser.add_argument("--python", choices=["3.11", "3.12", "3.13", "3.14"], default="3.12")
    parser.add_argument("--machine", choices=["x86_64", "aarch64"], default="x86_64")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pack = Path(folder) / NAME
        try:
            add_mnist(pack)
            add_project(pack, options.python, options.machine)
            add_dependencies(pack, options.python, options.machine)
            size = write_archive(pack, options.out)
        except (UserError, subprocess.CalledProcessError) as error:
            sys.exit(f"No pack was written. {error}")
    print(f"Wrote {options.out}, {size / 2**20:.1f} MiB, from commit {commit_of(ROOT)}.")


if __name__ == "__main__":
    main()
