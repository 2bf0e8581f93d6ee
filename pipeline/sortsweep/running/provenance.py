"""The commit that a run came from."""

import os
import subprocess
from pathlib import Path


def commit_of(folder: Path) -> str | None:
    """The project's commit, with `-dirty` if tracked files differ. None outside git.

    A copy that has left its repository, such as the GPU pack, names it in SORTSWEEP_COMMIT.
    """
    if named := os.environ.get("SORTSWEEP_COMMIT"):
        return named
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        described = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return described.stdout.strip() or None
