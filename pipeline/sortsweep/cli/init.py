"""`sortsweep init`."""

import re
import shutil
import subprocess
from argparse import Namespace
from importlib import metadata
from pathlib import Path

from sortsweep.errors import UserError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the files in template/. A checkout holds them at its top.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
_BLANK = _PACKAGE / "cli" / "blank"

_DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n    autostage = true\n"
# Only what the commands write: data/ and reports/ may hold the user's own files too.
_IGNORED = """\
__pycache__/
/{store}/
/mlflow.db*
/dvc_plots/
/data/prepared/
/data/downloads/
/data/manifests/
/data/plugins/
# For each profile. `dvc metrics diff` compares the committed copies of metrics.json.
""" + "".join(
    f"/data/{name}.txt\n/reports/{name}/*\n!/reports/{name}/metrics.json\n"
    for name in ("quick", "cpu", "paper")
)


def main(options: Namespace) -> None:
    folder: Path = options.folder
    studies = _BLANK if options.blank else TEMPLATE
    sources = [studies / "params.yaml", *studies.glob("sweeps/*.yaml")]
    files = {str(path.relative_to(studies)): path.read_bytes() for path in sources}
    files["dvc.yaml"] = (TEMPLATE / "dvc.yaml").read_bytes()
    if options.blank:
        extras = {"README.md": (_BLANK / "README.md").read_bytes(), "requirements.txt": _pins()}
        files |= {name: text for name, text in extras.items() if not (folder / name).exists()}
    files[".dvc/config"] = _DVC_CONFIG.encode()
    files[".dvc/.gitignore"] = b"/config.local\n/tmp\n/cache\n"
    if taken := [name for name in files if (folder / name).exists()]:
        raise UserError(f"{folder / taken[0]} exists already. Nothing was written.")
    store = "runs"
    if any((folder / store).glob("*")) and not (folder / store / "manifests").is_dir():
        store = "sortsweep_runs"  # the user's own runs/, as TensorBoard makes one
        files["params.yaml"] = files["params.yaml"].replace(b": runs", f": {store}".encode(), 1)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n" * bool(ignored.tell()) + _IGNORED.format(store=store))
    if not _put_under_git(folder):
        (folder / ".dvc" / "config.local").write_text("[core]\n    no_scm = true\n")
    print(f"Wrote a project to {folder}. Run `dvc repro` there.")


def _pins() -> bytes:
    """sortsweep and the packages that it asks for, in the versions that are installed."""
    needed = (line for line in metadata.requires("sortsweep") or () if "extra ==" not in line)
    names = ["sortsweep", *(re.split(r"[^\w.-]", line)[0] for line in needed)]
    # A local part, as in 2.1.0+cpu, would tie the project to one kind of machine.
    return "".join(f"{n}=={metadata.version(n).partition('+')[0]}\n" for n in names).encode()


def _put_under_git(folder: Path) -> bool:
    """DVC needs a repository that does not ignore its files, or to be told that there is none."""
    if not shutil.which("git"):
        return False

    def git(*arguments: str) -> int:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True).returncode

    tracked_by_outer_repository = git("check-ignore", "--quiet", "dvc.yaml") == 1
    return tracked_by_outer_repository or git("init", "--quiet") == 0
