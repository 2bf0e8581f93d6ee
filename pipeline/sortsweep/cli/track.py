"""`sortsweep track`."""

from argparse import Namespace
from pathlib import Path

from sortsweep.studies.project import load_project
from sortsweep.tracking.address import address_of
from sortsweep.tracking.follower import follow
from sortsweep.tracking.mirror import mirror


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    if options.follow:
        follow(project)
        return
    counts = mirror(project)
    total = sum(counts.by_study.values())
    logged = f"{counts.logged_now:,} of them logged just now"
    print(f"MLflow has {total:,} runs, {logged}, in {address_of(project)}.")
