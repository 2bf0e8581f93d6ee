"""`sortsweep predict`."""

from __future__ import annotations

import logging
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.files import write_atomically
from sortsweep.parts.scorers import SCORERS
from sortsweep.parts.tasks import pictures_to_items
from sortsweep.planning.snapshot import snapshot
from sortsweep.store.records import Record
from sortsweep.store.results import summarise
from sortsweep.studies.project import Project, load_project
from sortsweep.text import describe, plural
from sortsweep.tracking.lookup import run_named_by
from sortsweep.trained.loading import load_run

if TYPE_CHECKING:
    from sortsweep.trained.raw import RawScorer

log = logging.getLogger(__name__)
MAX_FILES = 4096  # they form one sequence, which a Transformer attends over whole


def main(options: Namespace) -> None:
    if len(options.files) > MAX_FILES:
        raise UserError(f"{len(options.files):,} files are more than the limit of {MAX_FILES:,}.")
    if options.out and options.out.resolve() in map(Path.resolve, options.files):
        raise UserError(f"--out would replace {options.out}, which is being read. Name another.")
    project = load_project(Path.cwd(), options.profile)
    run = _best_run(project, options.run) or run_named_by(project, options.run)
    record = project.store.find(run)
    lines = (_rows if record.kind == "ranking" else _images)(project, record, options.files)
    if options.out:
        write_atomically(options.out, b"".join(line.encode() for line in lines))
    else:
        sys.stdout.writelines(lines)


def _best_run(project: Project, name: str) -> str | None:
    """If `name` is a ranking study, the first seed of its cell that is best on validation."""
    path = project.folder / "sweeps" / f"{name}.yaml"
    if Path(name).name != name or not path.is_file():
        return None
    found = snapshot(project, [path])
    studies = [m for m in found.manifests if m.file == project.shown(path) and m.kind == "ranking"]
    results = [r for m in studies for r in summarise(m, found.records) if r.finished]
    kind = KINDS["ranking"]
    if len({(kind.data(r.cell.settings), kind.objective(r.cell.settings)) for r in results}) != 1:
        raise UserError(
            f"{name} stands for its best run only if it is a ranking study whose finished runs "
            f"share one data set and one selection. `sortsweep runs {name}` lists its runs."
        )
    metric = kind.objective(results[0].cell.settings)
    best = max(results, key=lambda result: result.means[metric])
    run = next(iter(best.finished.values())).run
    log.info("Using run %s (%s), the best on %s.", run[:12], describe(best.cell.axes), metric)
    return run


def _rows(project: Project, record: Record, files: list[Path]) -> Iterable[str]:
    from sortsweep.trained.predictions import predictions

    if len(files) > 1:
        raise UserError(f"A ranking model reads one file at a time, but was given {len(files)}.")
    assert record.data is not None
    scorer = cast("RawScorer", load_run(project, record.run, raw=True)[0])
    options = project.profile.data.get(record.data["name"], {})
    return predictions(files[0], scorer.predict, record.data["facts"], options)


def _images(project: Project, record: Record, files: list[Path]) -> Iterable[str]:
    scorer, _, item_shape = load_run(project, record.run)
    spec = SCORERS.get(record.settings["scorer"])
    if spec and spec.fixed_length and len(files) != record.settings["n"]:
        tiles, given = record.settings["n"], plural(len(files), "file")
        raise UserError(f"This model orders the {tiles} tiles of one image, but was given {given}.")
    facts = record.data["facts"] if record.data else None
    items = pictures_to_items(record.settings["task"], files, item_shape, facts)
    scores = scorer.requires_grad_(False)(items[None])[0].tolist()
    ordered = sorted(zip(scores, files, strict=True), key=lambda pair: pair[0])
    return [f"{file}\t{score:.6g}\n" for score, file in ordered]
