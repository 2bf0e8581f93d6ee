"""`sortsweep data`."""

from argparse import Namespace
from pathlib import Path

from sortsweep.files import write_atomically
from sortsweep.planning import datasets
from sortsweep.studies import Where, load_studies
from sortsweep.studies.project import load_project


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    studies, everything = load_studies(project, options.studies), Where({})
    found = datasets.gather(
        project, studies, everything, "local" if options.defer_downloads else "all"
    )
    lines = []
    for need in datasets.needs(studies, everything):
        if need in found:
            shortfall = found[need].facts.get("shortfall")
            state = f"ready, {found[need].digest[:12]}" + (f" ({shortfall})" if shortfall else "")
        else:
            state = "downloaded when a run needs it"
        lines.append(f"{need.name}: {state}\n")
    listing = "".join(dict.fromkeys(lines))
    print(listing, end="")
    # DVC orders the stages by this file.
    write_atomically(project.root / "data" / f"{project.profile.name}.txt", listing.encode())
