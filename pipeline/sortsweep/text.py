"""How settings, counts, times and tables are written for people."""

import re
from collections.abc import Sequence

from sortsweep.settings.values import Settings


def setting_text(value: object) -> str:
    """A setting as tables show it."""
    if value is None:
        return "–"
    if isinstance(value, str) and value.startswith("sha256:"):
        return value[:19]
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value)


def describe(settings: Settings) -> str:
    """Settings as people read them: `error_free cnn n=3 lr=0.001`."""
    return " ".join(
        value if isinstance(value, str) else f"{key}={setting_text(value)}"
        for key, value in settings.items()
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


def terminal_table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int) -> str:
    """An indented table. Its first `labels` columns are aligned left, and the others right."""
    from tabulate import tabulate

    alignment = ["left" if index < labels else "right" for index in range(len(header))]
    table = tabulate(rows, header, disable_numparse=True, colalign=alignment if rows else None)
    return "\n".join(f"  {line}" for line in table.splitlines())


def natural_order(name: str) -> list[str]:
    """A sort key that puts table2 before table14."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
