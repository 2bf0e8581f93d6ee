"""The commits, versions, hardware, data and compute behind the results."""

from collections import Counter
from collections.abc import Callable, Iterable

from sortsweep.data.catalog import sampled_from
from sortsweep.report.campaign import Campaign, compute_seconds
from sortsweep.report.document import Row, Table, row
from sortsweep.store.records import Record
from sortsweep.text import duration, plural

_PRECISIONS: dict[object, str] = {True: "mixed precision, with bfloat16", False: "float32"}


def tables(campaign: Campaign) -> list[Table]:
    records = list(campaign.records.values())
    return [_compute(campaign), _origins(records)] if records else []


def _compute(campaign: Campaign) -> Table:
    def spent(runs: Iterable[str]) -> tuple[str, str]:
        records = [campaign.records[run] for run in dict.fromkeys(runs) if run in campaign.records]
        seconds = sum(map(compute_seconds, records))
        return f"{len(records):,}", duration(seconds) if records else "–"

    rows, all_final, all_tuning = [], [], []
    for study in campaign.studies:
        cells = study.manifest.cells
        final = [run for cell in cells for run in cell.runs]
        tuning = [trial.run for cell in cells if cell.search for trial in cell.search.trials]
        rows.append(row(study.title, *spent(final), *spent(tuning)))
        all_final += final
        all_tuning += tuning
    rows.append(row("All, with a shared run counted once", *spent(all_final), *spent(all_tuning)))
    header = ["Study", "Final runs", "Their time", "Tuning runs", "Their time"]
    caption = (
        "The time is the sum of the runs' own, however many ran side by side. On one thread it is "
        "CPU time, where the record has that. Runs that only draw test sequences are left out."
    )
    return Table("compute", "Compute", caption, header, rows, folded="What each study cost.")


def _hardware(record: Record) -> str:
    hardware = record.hardware
    threads = hardware.get("threads")
    parts = [hardware.get("gpu"), hardware.get("cpu"), threads and plural(threads, "thread")]
    return ", ".join(str(part) for part in [*parts, hardware.get("platform")] if part)


def _data(record: Record) -> str:
    if not record.data:
        return ""
    name, facts = record.data["name"], record.data.get("facts", {})
    if whole := sampled_from(name, facts):
        name += (
            f" ({facts['train']:,} of {whole.train:,} training and "
            f"{facts['test']:,} of {whole.test:,} test {whole.noun})"
        )
    return f"{name}, SHA-256 {record.data['digest'][:16]}"


def _origins(records: list[Record]) -> Table:
    facts: dict[str, Callable[[Record], str]] = {
        "Commit": lambda record: record.commit or "not in a git repository",
        "Versions": lambda record: ", ".join(f"{k} {v}" for k, v in record.versions.items()),
        "Hardware": _hardware,
        "Training in": lambda record: _PRECISIONS.get(record.details.get("bfloat16"), ""),
        "Data": _data,
    }
    rows: list[Row] = []
    for name, describe in facts.items():
        counts = Counter(filter(None, map(describe, records))).most_common()
        rows += [row("" if i else name, text, f"{n:,}") for i, (text, n) in enumerate(counts)]
    times = [record.finished_at[:16].replace("T", " ") for record in records]
    caption = f"As each record states it. The runs ended from {min(times)} to {max(times)} UTC."
    header = ["", "Value", "Runs"]
    title, folded = "Code, machines and data", "Where the records came from."
    return Table("provenance", title, caption, header, rows, prose={1: 0.7}, folded=folded)
