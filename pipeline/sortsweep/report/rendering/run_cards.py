"""What the page shows behind a cell: its settings, its runs and their curves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sortsweep.experiments.catalog import KINDS
from sortsweep.parts.tasks.lengths import at_length, other_lengths
from sortsweep.report.names import label, sentence
from sortsweep.report.results import compute_seconds
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult
from sortsweep.text import duration, setting_text

_MOST_POINTS, _MOST_METRICS = 25, 6
_WIDTH, _HEIGHT = 400, 120  # of the area that the curves fill


@dataclass(frozen=True)
class RunLine:
    name: str  # such as "seed 42"
    scores: str
    run: str
    time: str
    mlflow: str  # its address there, if it has one


@dataclass(frozen=True)
class Curves:
    metric: str
    low: str
    high: str
    last_step: str
    lines: list[str]  # SVG points, in the order of the runs


@dataclass(frozen=True)
class Card:
    title: str
    shortfall: str
    settings: str
    runs: list[RunLine]
    curves: Curves | None


def anchor(results: Sequence[CellResult]) -> str:
    """The same for the same runs, in whichever table they stand."""
    return f"runs-{min(r.run for result in results for r in _records(result).values())[-12:]}"


def _records(result: CellResult) -> dict[int, Record]:
    return dict(sorted((result.finished | result.diverged).items()))


def card(result: CellResult, mlflow: Mapping[str, str]) -> Card:
    records = _records(result)
    first = next(iter(records.values()))
    replicate = KINDS[first.kind].replicate if first.kind in KINDS else "run"
    settings = {key: value for key, value in first.settings.items() if key != replicate}
    keys = dict.fromkeys(["task", "n", "method", "scorer", *result.cell.axes])
    return Card(
        ": ".join(filter(None, [result.cell.label, label(settings, keys)])) or first.kind,
        sentence(f"{result.status.capitalize()}: {result.reason}") if result.reason else "",
        ", ".join(f"{key}={setting_text(value)}" for key, value in settings.items()),
        [
            RunLine(
                f"{replicate} {number}",
                _scores(record),
                record.run[:12],
                duration(compute_seconds(record)),
                mlflow.get(record.run, ""),
            )
            for number, record in records.items()
        ],
        _curves(list(records.values())),
    )


def _objective(record: Record) -> list[str]:
    """The validation metric that its curve holds, if there is one."""
    held = [key for point in record.curve[:1] for key in point if key.startswith("valid_")]
    if len(held) > 1 and record.kind in KINDS and KINDS[record.kind].searchable:
        return [KINDS[record.kind].objective(record.settings)]
    return held[:1]


def _scores(record: Record) -> str:
    if record.outcome == "diverged":
        return f"diverged: {record.details.get('reason', 'no cause recorded')}"
    headline = KINDS[record.kind].headline(record.settings) if record.kind in KINDS else ()
    further = [at_length(key, n) for key in headline[:1] for n in other_lengths(record.settings)]
    keys = [key for key in (*headline, *further, *_objective(record)) if key in record.metrics]
    shown = dict.fromkeys(keys or list(record.metrics)[:_MOST_METRICS])
    return ", ".join(f"{key} {setting_text(record.metrics[key])}" for key in shown)


def _curves(records: Sequence[Record]) -> Curves | None:
    metric = next((key for record in records for key in _objective(record)), "")
    curves = [
        [(point["step"], point[metric]) for point in record.curve if point.get(metric) is not None]
        for record in records
    ]
    points = [point for curve in curves for point in curve]
    if not points:
        return None
    last = max(step for step, _ in points)
    low, high = (pick(value for _, value in points) for pick in (min, max))

    def place(step: float, value: float) -> str:
        share = (high - value) / (high - low) if high > low else 0
        return f"{_WIDTH * step / (last or 1):.0f},{_HEIGHT * share:.0f}"

    lines = []
    for curve in curves:
        kept = curve[:: -math.ceil(len(curve) / _MOST_POINTS) or 1][::-1]
        # A line needs two points, and the same one twice gives a dot.
        lines.append(" ".join(place(*point) for point in kept * (2 if len(kept) == 1 else 1)))
    return Curves(metric, f"{low:.3g}", f"{high:.3g}", f"{last:,.0f}", lines)
