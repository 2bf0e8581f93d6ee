"""`sortsweep runs`."""

import json
import sys
from argparse import Namespace
from collections.abc import Mapping

from sortsweep.cli.source import snapshot_for
from sortsweep.errors import Invalid, UserError, not_among
from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.listing import list_runs, other_runs
from sortsweep.planning.notices import notices
from sortsweep.settings import values
from sortsweep.store.rows import RUN_COLUMNS, Row, all_columns
from sortsweep.studies.changes import split_assignment
from sortsweep.text import plural, setting_text, terminal_table

_LOWER_IS_BETTER = ("seconds", "_ms", "_mb", "_mae")
_MOST_SETTINGS = 8


def main(options: Namespace) -> None:
    found = snapshot_for(options)
    rows = list_runs(found, options.studies)
    rows += other_runs(found, options.studies) if options.all else []
    columns = all_columns(RUN_COLUMNS, rows)
    for condition in options.where:
        key, wanted = split_assignment("--where", condition)
        _check_column("--where", key, columns)
        rows = [row for row in rows if any(_equals(row.get(key), text) for text in wanted)]
    key = options.sort and values.spelling(options.sort)
    if key:
        _check_column("--sort", key, columns)
        rows = _best_first(rows, key)
    if options.json:
        print(json.dumps(rows))
        return
    studies = _distinct(rows, "study")
    shown = [manifest for manifest in found.manifests if manifest.study in studies]
    searches = (cell.search for manifest in shown for cell in manifest.cells if cell.search)
    records = filter(None, (found.read[str(row["run"])] for row in rows if "run" in row))
    settings = [
        *(axis for manifest in shown for axis in manifest.axes),
        *(name for search in searches for name in search.space),
        *(name for record in records for name in record.settings),
    ]
    print(_table(rows, settings, key) if rows else "There are no such runs.")
    for notice in notices(shown):
        print(notice, file=sys.stderr)


def _check_column(flag: str, key: str, columns: list[str]) -> None:
    if key not in columns:
        raise UserError(f"{flag}: {not_among(key, 'a column of the runs', columns)}")


def _equals(value: object, text: str) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value is not None and values.spelling(value) == values.spelling(text)
    try:
        # As typed in full, or as a table shows it.
        return values.as_number(text) in (value, float(setting_text(value)))
    except Invalid:
        return False


def _best_first(rows: list[Row], key: str) -> list[Row]:
    def rank(row: Row) -> tuple[int, float, str]:
        value = row.get(key)
        if isinstance(value, int | float):
            return 0, value if key.endswith(_LOWER_IS_BETTER) else -value, ""
        return 2 if value is None else 1, 0, str(value)

    return sorted(rows, key=rank)


def _distinct(rows: list[Row], key: str) -> set[object]:
    return {row.get(key) for row in rows}


def _table(rows: list[Row], further: list[str], sorted_by: str | None) -> str:
    """The settings in which the runs differ, and their main scores."""
    scored_by = ("kind", "task", "selection", "metrics")
    examples: Mapping[object, Row] = {(*map(r.get, scored_by),): r for r in rows if "kind" in r}
    settings, metrics = ["task", "n", "method", "scorer", "seed", "fold", *further], []
    for row in examples.values():
        kind = KINDS[str(row["kind"])]
        metrics += [kind.objective(row)] if kind.searchable else []
        metrics += kind.headline(row)
    columns = set().union(*rows)
    settings = [f"setting_{key}" if f"setting_{key}" in columns else key for key in settings]
    varying = [key for key in dict.fromkeys(settings) if len(_distinct(rows, key) - {None}) > 1]
    labels = ["run", "study", "role", "outcome", *varying[:_MOST_SETTINGS]]
    header = list(dict.fromkeys(filter(None, [*labels, *metrics, sorted_by, "seconds"])))
    cells = [
        [str(row.get("run", "–"))[:12], *(setting_text(row.get(key)) for key in header[1:])]
        for row in rows
    ]
    left_out = plural(len(varying) - _MOST_SETTINGS, "more setting")
    more = f"\nThey also differ in {left_out}, which --json gives."
    return terminal_table(header, cells, len(labels)) + more * (len(varying) > _MOST_SETTINGS)
