"""Write a table as CSV."""

from sortsweep.report.names import listed
from sortsweep.report.rendering.document import Table
from sortsweep.store.rows import csv_text


def table_csv(table: Table) -> str:
    """Its rows of cells.csv if it has them, or else the table as it is shown."""
    rows = table.data or _as_shown(table)
    columns = dict.fromkeys(key for row in rows for key, value in row.items() if value is not None)
    return csv_text(list(columns), [{key: row.get(key) for key in columns} for row in rows])


def _as_shown(table: Table) -> list[dict[str, object]]:
    names: list[str] = []
    for number, name in enumerate(table.header, start=1):
        names.append(name if name and name not in names else f"{name} (column {number})".strip())
    rows = []
    for row in table.rows:
        shown: dict[str, object] = {"group": row.group or None}
        for name, entry in zip(names, row.entries, strict=True):
            text, *remarks = [*filter(None, [entry.text, entry.verdict])] or [""]
            shown[name] = text
            remarks += [*entry.details, entry.note]
            shown[f"{name}: remarks"] = listed(filter(None, remarks)) or None
        rows.append(shown)
    return rows
