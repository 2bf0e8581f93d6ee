"""`sortsweep show`."""

import csv
import math
import textwrap
from argparse import Namespace

from sortsweep.cli.init import TEMPLATE
from sortsweep.cli.source import snapshot_for
from sortsweep.experiments.catalog import KINDS
from sortsweep.parts.tasks import task_type
from sortsweep.planning.snapshot import Snapshot
from sortsweep.report.evidence.published import published_values
from sortsweep.store.records import Record
from sortsweep.text import describe, duration, plural, setting_text, terminal_table

_IDENTITY = ("task", "n", "method", "scorer", "outliers", "regularizer", "attention")
_MOST_POINTS = 12


def main(options: Namespace) -> None:
    found = snapshot_for(options)
    record = found.read.store.find(options.run)
    cells = [cell for manifest in found.manifests for cell in manifest.cells]
    trials = {trial.run for cell in cells if cell.search for trial in cell.search.trials}
    if record.run in trials.difference(*(cell.runs for cell in cells)):
        record = record.as_tuning_run()
    reason = f": {record.details['reason']}" if "reason" in record.details else ""
    settings = " ".join(f"{key}={setting_text(value)}" for key, value in record.settings.items())
    sections = {
        f"Run {record.run} ({record.outcome}{reason})": _paragraphs(_places(record, found)),
        "Settings": _paragraphs([settings]),
        "Scores": _scores(record),
        "Curve": _curve(record),
        "Where it came from": _paragraphs(_origin(record)),
    }
    print("\n\n".join(f"{title}\n{text}" for title, text in sections.items() if text))


def _paragraphs(texts: list[str]) -> str:
    return "\n".join(textwrap.indent(textwrap.fill(text, 98), "  ") for text in texts)


def _places(record: Record, found: Snapshot) -> list[str]:
    places = []
    for manifest in found.manifests:
        for cell in manifest.cells:
            tuning = [trial.run for trial in cell.search.trials] if cell.search else []
            if record.run in cell.runs or record.run in tuning:
                role = "final" if record.run in cell.runs else "tuning"
                name = f"{manifest.study} {describe(cell.axes)}".strip()
                doubt = f" That could not be checked, because {cell.unchecked}."
                places.append(f"It is a {role} run of {name}." + doubt * bool(cell.unchecked))
            elif record.run == cell.earlier_run and cell.out_of_date:
                places.append(f"It is out of date in {manifest.study}: {cell.out_of_date}.")
    return places or [f"No study of the {found.profile} profile has this run now."]


def _scores(record: Record) -> str:
    shipped, published = _shipped(record), _published(record)
    metrics = task_type(record.settings).metrics if record.kind == "sorting" else ()
    columns = {metric.test: metric.label for metric in metrics}
    rows = [
        [
            name,
            _number(value),
            _number(float(text)) if (text := shipped.get(columns.get(name, name))) else "–",
            setting_text(published.get(name)),
        ]
        for name, value in record.metrics.items()
    ]
    notes = []
    if shipped:
        seeds = plural(int(shipped["seeds"]), KINDS[record.kind].replicate)
        other = _differences(record, shipped)
        settings = f"these other settings: {', '.join(other)}" if other else "the same settings"
        notes.append(f"Shipped is our mean over {seeds} in {shipped['study']}, with {settings}.")
    if published:
        notes.append("Published is the paper's value for its full protocol. We did not measure it.")
    table = terminal_table(["metric", "this run", "shipped", "published"], rows, 1)
    return "\n".join(filter(None, [table, _paragraphs(notes)])) if rows else ""


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else setting_text(value)


def _shipped(record: Record) -> dict[str, str]:
    """Of the shipped cells with the run's task, method and scorer, the one most like it."""
    with (TEMPLATE / "reports" / "published" / "cells.csv").open(encoding="utf-8") as file:
        cells = [row for row in csv.DictReader(file) if row["seeds"] != "0"]
    identity = {key: str(record.settings[key]) for key in _IDENTITY if key in record.settings}
    headline = KINDS[record.kind].headline(record.settings)
    alike = [
        row
        for row in cells
        if all(row.get(key) == value for key, value in identity.items())
        if headline and (row["acc_em"] if record.kind == "sorting" else row.get(headline[0]))
    ]
    return min(alike, key=lambda row: len(_differences(record, row)), default={})


def _differences(record: Record, cell: dict[str, str]) -> list[str]:
    theirs = {key: cell[key] for key in KINDS[record.kind].settings if cell.get(key)}
    return [f"{k}={v}" for k, v in theirs.items() if v != str(record.settings.get(k, v))]


def _published(record: Record) -> dict[str, float]:
    if record.kind != "sorting":
        return {}
    settings = record.settings | {"log10_lr": round(math.log10(record.settings["lr"]), 2)}
    matching = [each for each in published_values() if each.settings.items() <= settings.items()]
    # An ablation's cell states more settings than a main table's, and so is the nearer one.
    value = max(matching, key=lambda each: len(each.settings), default=None)
    return {"test_em": value.acc_em, "test_ew": value.acc_ew} if value else {}


def _curve(record: Record) -> str:
    if not record.curve:
        return ""
    points = record.curve[:: -math.ceil(len(record.curve) / _MOST_POINTS)][::-1]
    header = list(points[0])
    return terminal_table(header, [[setting_text(p.get(k)) for k in header] for p in points], 0)


def _origin(record: Record) -> list[str]:
    machine = record.hardware.get("gpu") or record.hardware.get("cpu")
    data = (
        f"{record.data['name']}, with the digest {record.data['digest'][:12]}"
        if record.data
        else ""
    )
    return [
        f"It ended at {record.finished_at}, after {duration(record.seconds)} on {machine}.",
        f"Study: {record.study}. Commit: {record.commit or 'none'}. Data: {data or 'none'}.",
        f"Revisions: {', '.join(f'{k} {str(v)[:12]}' for k, v in record.revisions.items())}.",
        f"Versions: {', '.join(f'{k} {v}' for k, v in record.versions.items())}.",
    ]
