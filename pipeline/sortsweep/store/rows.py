"""Records as rows of CSV files."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record
from sortsweep.store.results import summarise

_RUN_COLUMNS = (
    *("study", "run", "task", "n", "method", "scorer", "steepness", "lr", "hard_weight", "seed"),
    *("steps", "valid_em", "valid_ew", "test_em", "test_ew", "seconds", "outcome"),
)
# A spreadsheet runs text that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def runs_csv(manifests: Iterable[Manifest], records: Mapping[str, Record]) -> str:
    """A row for each final run that has ended, with all its settings and metrics.

    A cell that is out of date has one row with no scores, which says so.
    """
    rows = []
    for manifest in manifests:
        for result in summarise(manifest, records):
            if result.status == "out_of_date":
                about = {"study": manifest.study, "outcome": "out of date", "reason": result.reason}
                rows.append(result.cell.settings | about | {"table": manifest.table})
            for _, record in sorted((result.finished | result.diverged).items()):
                row: dict[str, object] = {
                    "study": manifest.study,
                    "run": record.run,
                    "seconds": round(record.seconds, 3),
                    "outcome": record.outcome,
                    "kind": record.kind,
                    "table": manifest.table,
                    "baseline": result.cell.baseline,
                    "reductions": "; ".join(result.cell.reductions),
                    "commit": record.commit,
                    "checked": not result.cell.unchecked,
                    **record.metrics,
                }
                # A plug-in's argument may have any name, `run` too.
                row |= {f"setting_{k}" if k in row else k: v for k, v in record.settings.items()}
                rows.append(row)
    return csv_text(_RUN_COLUMNS, rows)


def csv_text(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> str:
    """CSV with `columns` first, and then any other key of the rows."""
    others = sorted({key for row in rows for key in row}.difference(columns))
    names = [*columns, *others]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
