"""The GPU pack's run.py. It runs a module with the pack's wheels, and installs nothing.

python3 run.py                        # the same as: python3 run.py sortsweep checkup
python3 run.py pytest tests/gpu
"""

import importlib.util
import json
import os
import platform
import sys
import tempfile
import zipfile
from pathlib import Path

PACK = Path(__file__).resolve().parent


def unpacked(wheel: Path) -> Path:
    folder = PACK / "site" / wheel.stem
    if not folder.is_dir():
        folder.parent.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(draft)
        draft.rename(folder)
    return folder


def main() -> None:
    facts = json.loads((PACK / "pack.json").read_text())
    here = (".".join(platform.python_version_tuple()[:2]), platform.machine())
    if here != (facts["python"], facts["machine"]):
        sys.exit(
            f"This pack is for Python {facts['python']} on {facts['machine']}. For this one, "
            f"make it again with --python {here[0]} --machine {here[1]}."
        )
    if not importlib.util.find_spec("torch"):
        sys.exit(f"{sys.executable} has no torch. Use a Python that has torch 2.11 or later.")
    wheels = sorted((PACK / "wheels").glob("*.whl"))
    if importlib.util.find_spec("numpy"):  # The machine's own packages were built against it.
        wheels = [wheel for wheel in wheels if not wheel.name.startswith("numpy-")]
    paths = [*map(str, map(unpacked, wheels)), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["SORTSWEEP_COMMIT"] = facts["commit"] or ""
    command = sys.argv[1:] or ["sortsweep", "checkup"]
    if command[0].startswith("-"):
        command = ["sortsweep", "checkup", *command]
    if command[0] == "pytest":
        os.environ.setdefault("SORTSWEEP_DATA", str(PACK / "data" / "downloads"))
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # they may not suit the pack's pytest
    os.execv(sys.executable, [sys.executable, "-m", *command])


if __name__ == "__main__":
    main()
