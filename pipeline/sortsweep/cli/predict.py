"""`sortsweep predict`."""

from argparse import Namespace
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.parts.scorers import SCORERS
from sortsweep.parts.tasks import pictures_to_items
from sortsweep.studies.project import load_project
from sortsweep.text import plural
from sortsweep.tracking.lookup import run_named_by
from sortsweep.trained.loading import load_run

MAX_FILES = 4096  # they form one sequence, which a Transformer attends over whole


def main(options: Namespace) -> None:
    if len(options.files) > MAX_FILES:
        raise UserError(f"{len(options.files):,} files are more than the limit of {MAX_FILES:,}.")
    project = load_project(Path.cwd(), options.profile)
    scorer, record, item_shape = load_run(project, run_named_by(project, options.run))
    spec = SCORERS.get(record.settings["scorer"])
    if spec and spec.fixed_length and len(options.files) != record.settings["n"]:
        tiles, given = record.settings["n"], plural(len(options.files), "file")
        raise UserError(f"This model orders the {tiles} tiles of one image, but was given {given}.")
    facts = record.data["facts"] if record.data else None
    items = pictures_to_items(record.settings["task"], options.files, item_shape, facts)
    scores = scorer.requires_grad_(False)(items[None])[0].tolist()
    for score, file in sorted(zip(scores, options.files, strict=True), key=lambda pair: pair[0]):
        print(f"{file}\t{score:.6g}")
