"""Turn a study's manifest and records into the result of each cell."""

import csv
import io
import statistics
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.store.records import Record

Status = Literal["measured", "reduced", "partial", "diverged", "not_run"]

_RUN_COLUMNS = (
    *("study", "run", "task", "n", "method", "scorer", "steepness", "lr", "hard_weight", "seed"),
    *("steps", "valid_em", "valid_ew", "test_em", "test_ew", "seconds", "outcome"),
)
# A spreadsheet runs text that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class CellResult:
    """What is known of one cell so far.

    Attributes:
        status: The first that applies of not_run, diverged (any seed), partial, reduced, measured.
        reason: Everything that keeps the cell from being `measured`.
        finished, diverged: Records by seed or fold.
        means, deviations: Of each metric, over the finished runs. A deviation needs two.
    """

    cell: ManifestCell
    status: Status
    reason: str
    finished: dict[int, Record]
    diverged: dict[int, Record]
    means: dict[str, float]
    deviations: dict[str, float]

    def values(self, metric: str) -> dict[int, float]:
        """The metric of each finished run, by seed or fold."""
        return {s: r.metrics[metric] for s, r in self.finished.items() if metric in r.metrics}

    def text(self, metric: str) -> str:
        """Mean ± deviation, or a dash."""
        if metric not in self.means:
            return "–"
        mean = self.means[metric]
        percent = metric.removesuffix("_ties").endswith(("_em", "_ew"))
        style = ".1f" if percent else ",.0f" if abs(mean) >= 1000 else ".4g"
        if metric not in self.deviations:
            return f"{mean:{style}}"
        return f"{mean:{style}} ± {self.deviations[metric]:{style.replace('4g', '2g')}}"

    def count(self) -> str:
        """How many seeds the means rest on: "5", "3 of 5" or "4 of 5, 1 diverged"."""
        done, planned = len(self.finished), len(self.cell.seeds)
        text = str(done) if done == planned else f"{done} of {planned}"
        return f"{text}, {len(self.diverged)} diverged" if self.diverged else text


def summarise(manifest: Manifest, records: Mapping[str, Record]) -> list[CellResult]:
    """One result for each of the manifest's cells, in its order."""
    return [summarise_cell(cell, manifest.replicate, records) for cell in manifest.cells]


def summarise_cell(cell: ManifestCell, replicate: str, records: Mapping[str, Record]) -> CellResult:
    found = {s: records[r] for s, r in zip(cell.seeds, cell.runs, strict=False) if r in records}
    finished = {seed: record for seed, record in found.items() if record.outcome == "finished"}
    diverged = {seed: record for seed, record in found.items() if record.outcome == "diverged"}
    if not finished and not diverged:
        searching = cell.search is not None and cell.search.winner is None
        reason = cell.skipped or (
            "its search has not ended" if searching else "its turn has not come"
        )
        return CellResult(cell, "not_run", reason, {}, {}, {}, {})

    shortfalls: dict[Status, str] = {}
    if diverged:
        shortfalls["diverged"] = "; ".join(
            f"{replicate} {seed} diverged ({record.details.get('reason', 'no cause recorded')})"
            for seed, record in diverged.items()
        )
    if (done := len(finished) + len(diverged)) < len(cell.seeds):
        shortfalls["partial"] = f"{done} of {len(cell.seeds)} {replicate}s are done"
    if cell.reductions:
        shortfalls["reduced"] = "; ".join(cell.reductions)

    samples: dict[str, list[float]] = {}
    for record in finished.values():
        for metric, value in record.metrics.items():
            samples.setdefault(metric, []).append(value)
    return CellResult(
        cell,
        status=next(iter(shortfalls), "measured"),
        reason="; ".join(shortfalls.values()),
        finished=finished,
        diverged=diverged,
        means={metric: statistics.fmean(xs) for metric, xs in samples.items()},
        deviations={metric: statistics.stdev(xs) for metric, xs in samples.items() if len(xs) > 1},
    )


def setting_text(value: object) -> str:
    """A setting as tables show it."""
    if value is None:
        return "–"
    if isinstance(value, str) and value.startswith("sha256:"):
        return value[:19]
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value)


def text_table(manifest: Manifest, records: Mapping[str, Record], headline: Sequence[str]) -> str:
    """The study's results for a terminal. Cells that were not run are counted, not listed."""
    results = summarise(manifest, records)
    shown = [result for result in results if result.status != "not_run"]
    named = manifest.title and manifest.title != manifest.study
    lines = [f"{manifest.study}: {manifest.title}" if named else manifest.study]

    if shown and headline:
        tuned = [key for r in shown if r.cell.search for key in r.cell.search.space]
        keys = list(dict.fromkeys([*manifest.axes, *tuned]))
        rows = [[*keys, *headline, f"{manifest.replicate}s", "status"]]
        for result in shown:
            values = result.cell.settings | result.cell.axes
            labels = [setting_text(values.get(key)) for key in keys]
            rows.append([*labels, *map(result.text, headline), result.count(), result.status])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    elif shown:
        lines.append(f"  {sum(bool(r.finished) for r in shown)} of {len(results)} cells are done.")

    reductions = dict.fromkeys(words for result in shown for words in result.cell.reductions)
    notes = [f"Reduced: {'; '.join(reductions)}."] if reductions else []
    skipped = Counter(result.reason for result in results if result.status == "not_run")
    notes += [f"Not run ({plural(n, 'cell')}): {why.rstrip('.')}." for why, n in skipped.items()]
    lines += [textwrap.fill(n, 100, initial_indent="  ", subsequent_indent="    ") for n in notes]
    return "\n".join(lines)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def runs_csv(manifests: Iterable[Manifest], records: Mapping[str, Record]) -> str:
    """A row for each final run that has ended, with all its settings and metrics."""
    rows = []
    for manifest in manifests:
        for result in summarise(manifest, records):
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
