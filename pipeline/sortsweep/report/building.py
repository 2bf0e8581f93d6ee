"""Assemble the report and write its files."""

import gc
from collections.abc import Mapping, Sequence
from pathlib import Path

from sortsweep.files import write_atomically
from sortsweep.planning.snapshot import Snapshot
from sortsweep.report import summary
from sortsweep.report.campaign import Campaign, load_campaign
from sortsweep.report.document import Block, Figure, Section, Table, file_stem
from sortsweep.report.dvc_files import dvc_files
from sortsweep.report.entries import CELL_COLUMNS
from sortsweep.report.latex import latex, latex_document
from sortsweep.report.markdown import markdown
from sortsweep.report.page import page
from sortsweep.report.plotting import report_style
from sortsweep.report.sections import KIND_REPORTS
from sortsweep.report.sections.overview import general, provenance, searches, verdicts
from sortsweep.report.sections.overview.opening import opening
from sortsweep.report.summary import Summary
from sortsweep.report.table_csv import table_csv
from sortsweep.store.rows import csv_text, runs_csv

# The files of the last build. Only these are ever removed, so a user's own are safe.
_LISTING = ".files"


def build(
    snapshot: Snapshot,
    out: Path,
    *,
    shipped: Summary | None = None,
    mlflow: Mapping[str, str] | None = None,
) -> Path:
    """Write the report of a profile's studies into `out`, and return the path of its page.

    Args:
        shipped: The conclusions to show beside the report's own.
        mlflow: The address of each run that MLflow has.
    """
    campaign = load_campaign(snapshot)
    # Drawing makes much garbage, and each collection would walk every point of every curve.
    gc.freeze()
    try:
        _replace_files(out, _files(campaign, shipped, mlflow or {}))
    finally:
        gc.unfreeze()
    return out / "index.html"


def _files(
    campaign: Campaign, shipped: Summary | None, mlflow: Mapping[str, str]
) -> dict[str, str | bytes]:
    with report_style():
        parts = [contribute(campaign) for contribute in KIND_REPORTS.values()]
        unlisted = [s for s in campaign.studies if s.manifest.kind not in KIND_REPORTS]
        parts.append(general.contribute(unlisted))
        claims = [claim for part in parts for claim in part.claims]
        cells = [cell for part in parts for cell in part.cells]
        first_screen = opening(campaign, claims, cells, shipped)
        tuning = searches.section(campaign)
    origins = [verdicts.coverage(campaign, cells), *provenance.tables(campaign)]
    sections = [
        verdicts.summary(claims, shipped),
        *(section for part in parts for section in part.sections),
        tuning,
        verdicts.evidence(claims),
        Section("Coverage and provenance", origins),
    ]
    sections = [section for section in sections if section.blocks]
    blocks = [first_screen.figure, *(block for section in sections for block in section.blocks)]
    experiments = [s.manifest for s in campaign.studies if s.manifest.kind != "figures"]
    files: dict[str, str | bytes] = {
        **_block_files(blocks),
        **dvc_files(campaign, claims),
        "runs.csv": runs_csv(experiments, campaign.records),
        "cells.csv": csv_text(CELL_COLUMNS, cells),
        summary.FILE: summary.summary_json(first_screen, claims),
    }
    return files | {"index.html": page(campaign, first_screen, sections, files, mlflow)}


def _block_files(blocks: Sequence[Block | None]) -> dict[str, str | bytes]:
    tables = [block for block in blocks if isinstance(block, Table)]
    files: dict[str, str | bytes] = {"tables/all.tex": latex_document(tables)}
    for table in tables:
        for suffix, write in {"md": markdown, "tex": latex, "csv": table_csv}.items():
            files[f"tables/{file_stem(table.name)}.{suffix}"] = write(table)
    for figure in blocks:
        if isinstance(figure, Figure):
            files[f"figures/{file_stem(figure.name)}.png"] = figure.png
            files[f"figures/{file_stem(figure.name)}.pdf"] = figure.pdf
    return files


def _replace_files(out: Path, files: Mapping[str, str | bytes]) -> None:
    listing = out / _LISTING
    earlier = set(listing.read_text(errors="replace").splitlines()) if listing.is_file() else set()
    for name, content in files.items():
        path, data = out / name, content.encode() if isinstance(content, str) else content
        if not path.is_file() or path.read_bytes() != data:
            write_atomically(path, data)
    for folder in ("tables", "figures", "plots"):
        for path in (out / folder).glob("*"):
            name = f"{folder}/{path.name}"
            if name in earlier and name not in files:
                path.unlink()
    (out / "figures").mkdir(exist_ok=True)  # DVC expects it, also when nothing was drawn
    write_atomically(listing, "".join(f"{name}\n" for name in sorted(files)).encode())
