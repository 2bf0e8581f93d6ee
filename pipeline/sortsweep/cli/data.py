"""`sortsweep data`."""

from argparse import Namespace
from pathlib import Path

from sortsweep import data
from sortsweep.data.summary import summarise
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
    descriptions = [
        summarise(found[need], brief=data.is_built_in(need.name, need.form))
        if need in found
        else f"{need.name}: it will be downloaded when a run needs it\n"
        for need in datasets.needs(studies, everything)
    ]
    listing = "".join(dict.fromkeys(descriptions))
    print(listing, end="")
    # DVC orders the stages by this file.
    write_atomically(project.folder / "data" / f"{project.profile.name}.txt", listing.encode())
