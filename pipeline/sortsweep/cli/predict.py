"""`sortsweep predict`."""

from __future__ import annotations

import logging
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sortsweep.cli.output import CSV, Output
from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.parts.scorers import SCORERS
from sortsweep.parts.tasks import pictures_to_items
from sortsweep.planning.snapshot import snapshot, why_out_of_date
from sortsweep.store.records import Record
from sortsweep.store.results import summarise_cell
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
    project = load_project(Path.cwd(), options.profile)
    out = options.out and Output(options.out, project, (*CSV, ".tsv"), options.files)
    record = _best_run(project, options.run)
    record = record or project.store.find(run_named_by(project, options.run))
    if change := why_out_of_date(project, record):
        log.warning("Warning: run %s is out of date, because %s.", record.run[:12], change)
    if record.kind == "ranking":
        lines = _rows(project, record, options.files, str(options.out).lower().endswith(".tsv"))
    else:
        lines = _images(project, record, options.files)
    if out:
        out.write(b"".join(line.encode() for line in lines))
    else:
        sys.stdout.writelines(lines)


def _best_run(project: Project, name: str) -> Record | None:
    """If `name` is a ranking study, the first seed of its cell that is best on validation."""
    path = project.folder / "sweeps" / f"{name}.yaml"
    if Path(name).name != name or not path.is_file():
        return None
    found, kind = snapshot(project, [path]), KINDS["ranking"]
    studies = [m for m in found.manifests if m.file == project.shown(path) and m.kind == "ranking"]
    cells = [cell for study in studies for cell in study.cells]
    if not any(run in found.records for cell in cells for run in cell.runs):
        cells = [replace(cell, runs=[cell.earlier_run]) for cell in cells if cell.earlier_run]
    records = {run: record for cell in cells for run in cell.runs if (record := found.read[run])}
    results = [r for cell in cells if (r := summarise_cell(cell, kind.replicate, records)).finished]
    firsts = [next(iter(result.finished.values())) for result in results]
    if len({(kind.data(first.settings), kind.objective(first.settings)) for first in firsts}) != 1:
        raise UserError(
            f"{name} stands for its best run only if it is a ranking study whose finished runs "
            f"share one data set and one selection. `sortsweep runs {name}` lists its runs."
            if results or not studies
            else f"{name} has no finished run. `sortsweep run {name}` trains it."
        )
    metric = kind.objective(firsts[0].settings)
    best, run = max(zip(results, firsts, strict=True), key=lambda pair: pair[0].means[metric])
    log.info("Using run %s (%s), the best on %s.", run.run[:12], describe(best.cell.axes), metric)
    return run


def _rows(project: Project, record: Record, files: list[Path], as_tsv: bool) -> Iterable[str]:
    from sortsweep.trained.predictions import predictions

    if len(files) > 1:
        raise UserError(f"A ranking model reads one file at a time, but was given {len(files)}.")
    assert record.data is not None
    scorer = cast("RawScorer", load_run(project, record.run, raw=True)[0])
    options = record.data["facts"] | project.profile.data.get(record.data["name"], {})
    return predictions(files[0], scorer, options, as_tsv)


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
