"""`sortsweep track`."""

from argparse import Namespace
from pathlib import Path

from sortsweep.studies.project import load_project


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    from sortsweep.tracking import mirror

    logged, total = mirror.mirror(project)
    print(f"MLflow has {total:,} runs, {logged:,} of them new, in {mirror.shown_uri(project)}.")
