"""`sortsweep track`."""

from argparse import Namespace
from pathlib import Path

from sortsweep.project import load_project


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    from sortsweep import tracking

    logged, total = tracking.mirror(project)
    print(f"MLflow has {total:,} runs, {logged:,} of them new, in {tracking.shown_uri(project)}.")
