"""A throwaway project, driven through the command line as a user would."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def sortsweep(root: Path, *arguments: object, cores: set[int] | None = None) -> float:
    """Run a command, on `cores` if given, and return its seconds."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "sortsweep", *map(str, arguments)],
        cwd=root,
        check=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )
    return time.perf_counter() - start


@contextmanager
def scratch_project(**studies: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        sortsweep(root, "init", ".")
        for name, text in studies.items():
            (root / "sweeps" / f"{name}.yaml").write_text(text)
        if studies:
            sortsweep(root, "data", *studies)
        yield root
