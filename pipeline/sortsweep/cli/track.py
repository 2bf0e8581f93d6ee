"""`sortsweep track`."""

from argparse import Namespace
from pathlib import Path

from sortsweep.studies.project import load_project
from sortsweep.tracking.address import address_of
from sortsweep.tracking.follower import follow
from sortsweep.tracking.mirror import mirror
from sortsweep.trained.export import export


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    if options.follow:
        follow(project, export)
        return
    summary = mirror(project, export)
    total = sum(summary.runs.values())
    logged = f"{summary.logged:,} of them logged just now"
    print(f"MLflow has {total:,} runs, {logged}, in {address_of(project)}.")
