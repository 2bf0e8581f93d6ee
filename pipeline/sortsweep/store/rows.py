"""Records as rows of CSV files."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from sortsweep.store.departures import in_words
from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record

RUN_COLUMNS = (
    *("study", "run", "task", "n", "method", "scorer", "steepness", "lr", "hard_weight", "seed"),
    *("steps", "valid_em", "valid_ew", "test_em", "test_ew", "seconds", "outcome"),
)
# A spreadsheet runs text that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


Row = dict[str, object]


def runs_csv(manifests: Iterable[Manifest], records: Mapping[str, Record]) -> str:
    return csv_text(RUN_COLUMNS, run_rows(manifests, records))


def run_rows(
    manifests: Iterable[Manifest], records: Mapping[str, Record], *, tuning: bool = False
) -> list[Row]:
    """A row for each final run that has ended, and with `tuning` for each tuning run too.

    A cell that is out of date has one row with no scores, which says so.
    """
    rows: list[Row] = []
    for manifest in manifests:
        first = len(rows)
        for cell in manifest.cells:
            about: Row = {"study": manifest.study, "table": manifest.table, "role": "final"}
            about |= {"baseline": cell.baseline} | ({"label": cell.label} if cell.label else {})
            if cell.out_of_date:
                stale = {"outcome": "out of date", "reason": cell.out_of_date}
                rows.append(cell.settings | about | stale)
            about["reductions"] = "; ".join(in_words(cell.departures))
            about["checked"] = not cell.unchecked
            final = (
                records.get(run) for _, run in sorted(zip(cell.seeds, cell.runs, strict=False))
            )
            rows += [run_row(r, about) for r in final if r and r.outcome != "stopped"]
            tried = (records.get(t.run) for t in (cell.search.trials if cell.search else ()))
            rows += [
                run_row(r.as_tuning_run(), about | {"role": "tuning"})
                for r in tried
                if r and tuning
            ]
        # A baseline may be one of the study's own cells too, and a search may repeat a trial.
        once: dict[object, Row] = {}
        for index, row in enumerate(rows[first:]):
            if (key := row.get("run", index)) not in once or once[key]["baseline"]:
                once[key] = row
        rows[first:] = once.values()
    return rows


def run_row(record: Record, about: Row) -> Row:
    """`about` says what the run is to its study."""
    row: Row = about | {
        "run": record.run,
        "seconds": round(record.seconds, 3),
        "outcome": record.outcome,
        "kind": record.kind,
        "commit": record.commit,
        **record.metrics,
    }
    return with_settings(row, record)


def with_settings(row: Row, record: Record) -> Row:
    # A plug-in's argument may have any name, `run` too.
    return row | {f"setting_{k}" if k in row else k: v for k, v in record.settings.items()}


def all_columns(first: Sequence[str], rows: Iterable[Mapping[str, object]]) -> list[str]:
    return [*first, *sorted({key for row in rows for key in row}.difference(first))]


def csv_text(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> str:
    """CSV with `columns` first, and then any other key of the rows."""
    names = all_columns(columns, rows)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
