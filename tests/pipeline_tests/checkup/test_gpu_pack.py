"""The GPU pack, in an environment that has torch and what the pack would bring, and no more."""

import json
import platform
import runpy
import shutil
import sys
import tarfile
import venv
from importlib.metadata import distribution

from packaging.requirements import Requirement
from project_support import REPOSITORY, Folder

from sortsweep import cli
from sortsweep.running.provenance import commit_of

PYTHON = "{}.{}".format(*sys.version_info)


def link(name, site, *, with_dependencies=True):
    """Stands in for the wheels, which would need the network."""
    package = distribution(name)
    tops = {file.parts[0] for file in package.files} - {"..", "__pycache__"}
    missing = [top for top in tops if not (site / top).exists()]
    for top in missing:
        (site / top).symlink_to(package.locate_file(top))
    for need in map(Requirement, (missing and with_dependencies and package.requires) or []):
        if not need.marker or need.marker.evaluate({"extra": ""}):
            link(need.name, site)


def test_the_packs_record_names_its_commit_and_merges_by_copying(
    project, shared, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("SORTSWEEP_DATA", str(shared / "data"))
    script = runpy.run_path(REPOSITORY / "benchmarks" / "gpu_pack.py")
    script["add_mnist"](made := tmp_path / "made")
    script["add_project"](made, PYTHON, platform.machine())
    script["write_archive"](made, archive := tmp_path / "pack.tar.gz")
    monkeypatch.delenv("SORTSWEEP_DATA")

    venv.create(tmp_path / "bare", symlinks=True)
    site = tmp_path / "bare" / "lib" / f"python{PYTHON}" / "site-packages"
    for name in ["torch", *script["LIGHT"], *script["WITHOUT_THEIR_TORCH"]]:
        link(name, site, with_dependencies=name not in script["WITHOUT_THEIR_TORCH"])
    assert not {"ray", "dvc", "mlflow", "optuna", "numba"} & {path.name for path in site.iterdir()}
    # It lies in another git repository, whose commit its records must not take.
    with tarfile.open(archive) as tar:
        tar.extractall(project.root, filter="data")
    pack = Folder(project.root / script["NAME"])
    command = (tmp_path / "bare" / "bin" / "python", "run.py", "--device", "cpu")
    output = pack.run(*command, "--only", "kernels", "sorters", "cell", env={"PYTHONPATH": ""})

    assert "Numba is not installed" in output
    [(run, record)] = pack.records().items()
    assert record["commit"] == commit_of(REPOSITORY)
    assert json.loads((pack.root / "checkup.json").read_text())["commit"] == record["commit"]
    assert record["data"]["facts"]["train"] == 55_000

    shutil.copytree(pack.root / "runs", project.root / "runs", dirs_exist_ok=True)
    assert cli.main(["runs", "--all", "--json"]) == 0
    assert run in capsys.readouterr().out
