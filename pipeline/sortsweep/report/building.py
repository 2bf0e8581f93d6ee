"""Assemble the report and write its files."""

import gc
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.files import write_if_changed
from sortsweep.planning.notices import notices
from sortsweep.planning.snapshot import Snapshot
from sortsweep.report import findings
from sortsweep.report.dvc_files import dvc_files
from sortsweep.report.findings import Conclusions
from sortsweep.report.rendering.document import Content, Figure, Table, file_stem
from sortsweep.report.rendering.latex import latex, latex_document
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.rendering.page import page
from sortsweep.report.rendering.plotting import report_style
from sortsweep.report.rendering.table_csv import table_csv
from sortsweep.report.results import ProfileResults, load_results
from sortsweep.report.sections import of_every_kind
from sortsweep.report.sections.contribution import CELL_COLUMNS
from sortsweep.report.sections.overview import provenance, searches, verdicts
from sortsweep.report.sections.overview.opening import opening
from sortsweep.report.sections.overview.own_opening import own_opening
from sortsweep.store.rows import csv_text, runs_csv

# The files of the last build. Only these are ever removed, so a user's own are safe.
_LISTING = ".files"


def build(
    snapshot: Snapshot,
    out: Path,
    *,
    shipped: Conclusions | None = None,
    mlflow: Mapping[str, str] | None = None,
    is_ours: bool = True,
) -> Path:
    """Write the report of a profile's studies into `out`, and return the path of its page.

    Args:
        shipped: The conclusions to show beside the report's own.
        mlflow: The address of each run that MLflow has.
        is_ours: False for a folder that the user named, where only a report's files may go.
    """
    profile = load_results(snapshot)
    # The shipped results have no project to be checked against.
    told = [] if snapshot.is_bare_store and not shipped else notices(snapshot.manifests)
    # Drawing makes much garbage, and each collection would walk every point of every curve.
    gc.freeze()
    try:
        _replace_files(out, _files(profile, told, shipped, mlflow or {}), is_ours)
    finally:
        gc.unfreeze()
    return out / "index.html"


def _files(
    profile: ProfileResults,
    told: Sequence[str],
    shipped: Conclusions | None,
    mlflow: Mapping[str, str],
) -> dict[str, str | bytes]:
    results = (result for study in profile.studies for result in study.results)
    with report_style(str(result.cell.settings.get("method", "error_free")) for result in results):
        found = of_every_kind(profile)
        if profile.reruns_the_papers:
            claims, first_screen = (
                found.claims,
                opening(profile, found.claims, found.cells, shipped),
            )
        else:
            claims, first_screen = [], own_opening(profile)
        sections = [
            verdicts.summary(claims, shipped),
            *found.sections,
            searches.section(profile),
            verdicts.evidence(claims),
            provenance.section(profile, found.cells),
        ]
    sections = sorted((each for each in sections if each.contents), key=lambda s: not s.is_main)
    contents = [first_screen.figure, *(each for section in sections for each in section.contents)]
    experiments = [s.manifest for s in profile.studies if s.manifest.kind != "figures"]
    files: dict[str, str | bytes] = {
        **_content_files(contents),
        **dvc_files(profile, claims),
        "runs.csv": runs_csv(experiments, profile.records),
        "cells.csv": csv_text(CELL_COLUMNS, found.cells),
        findings.FILE: findings.conclusions_json(first_screen, claims),
    }
    return files | {"index.html": page(profile, first_screen, told, sections, files, mlflow)}


def _content_files(contents: Sequence[Content | None]) -> dict[str, str | bytes]:
    tables = [each for each in contents if isinstance(each, Table)]
    files: dict[str, str | bytes] = {"tables/all.tex": latex_document(tables)}
    for table in tables:
        for suffix, write in {"md": markdown, "tex": latex, "csv": table_csv}.items():
            files[f"tables/{file_stem(table.name)}.{suffix}"] = write(table)
    for figure in contents:
        if isinstance(figure, Figure):
            files[f"figures/{file_stem(figure.name)}.png"] = figure.png
            files[f"figures/{file_stem(figure.name)}.pdf"] = figure.pdf
    return files


def _replace_files(out: Path, files: Mapping[str, str | bytes], is_ours: bool) -> None:
    listing = out / _LISTING
    earlier = set(listing.read_text(errors="replace").splitlines()) if listing.is_file() else set()
    if not is_ours and (taken := [n for n in files if n not in earlier and (out / n).exists()]):
        raise UserError(f"The report would replace {out / taken[0]}. Name another folder.")
    # First, so that the files of a build that is cut short are known as a report's.
    write_if_changed(listing, _lines(earlier | files.keys()))
    for name, content in files.items():
        write_if_changed(out / name, content.encode() if isinstance(content, str) else content)
    for folder in ("tables", "figures", "plots"):
        for path in (out / folder).glob("*"):
            name = f"{folder}/{path.name}"
            if name in earlier and name not in files:
                path.unlink()
    (out / "figures").mkdir(exist_ok=True)  # DVC expects it, also when nothing was drawn
    write_if_changed(listing, _lines(files))


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(names)).encode()
