"""What has been run: how much, at what cost, and with which code, machines and data."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from sortsweep.experiments.kind import size_departures
from sortsweep.report.evidence.learning import NOT_LEARNED
from sortsweep.report.evidence.published import paper_tables
from sortsweep.report.evidence.reproduction import fills_paper_table
from sortsweep.report.rendering.document import DASH, Row, Section, Table, TableEntry, row
from sortsweep.report.results import ProfileResults, compute_seconds
from sortsweep.store.departures import in_words
from sortsweep.store.records import Record
from sortsweep.text import duration, plural

_STATUSES = ("measured", "reduced", "partial", "diverged", "out_of_date", "not_run")
_AGREEMENTS = ("reproduced", "lower", "higher", "not comparable")
_PRECISIONS: dict[object, str] = {True: "mixed precision, with bfloat16", False: "float32"}


def section(profile: ProfileResults, cells: Sequence[Mapping[str, object]]) -> Section:
    records = list(profile.records.values())
    origins = [_compute(profile), _origins(records)] if records else []
    return Section("Coverage and provenance", [_coverage(profile, cells), *origins])


def _coverage(profile: ProfileResults, cells: Sequence[Mapping[str, object]]) -> Table:
    titles = {study.name: study.title for study in profile.studies}
    of_the_paper = {study.name for study in profile.studies if fills_paper_table(study)}
    counts: dict[tuple[str, str], Counter[object]] = {}  # by name and link
    for cell in cells:
        name, link = titles.get(str(cell.get("study")), ""), ""
        if paper := paper_tables().get(str(cell["table"])):
            name, link = f"Table {paper.number}. {paper.title}", f"table{paper.number}"
        elif cell["study"] in of_the_paper:
            name = f"Further cells: {name}"
        count = counts.setdefault((name, link), Counter())
        count.update([cell["status"], cell.get("verdict")])
        count[NOT_LEARNED] += cell.get("learned") is False
    known = (*_STATUSES, NOT_LEARNED, *_AGREEMENTS)
    keys = [key for key in known if any(count[key] for count in counts.values())]
    rows = [
        row(
            TableEntry(name, link=link),
            str(sum(count[status] for status in _STATUSES)),
            *(str(count[key]) if count[key] else DASH for key in keys),
        )
        for (name, link), count in counts.items()
    ]
    header = ["Table or study", "Cells", *(key.replace("_", " ").capitalize() for key in keys)]
    caption = (
        "Cells by status"
        + ", and by how they compare with the paper" * profile.reruns_the_papers
        + "."
    )
    folded = "The cells of each table, by status."
    return Table("coverage", "What has been run", caption, header, rows, folded=folded)


def _compute(profile: ProfileResults) -> Table:
    def spent(runs: Iterable[str]) -> tuple[str, str]:
        records = [profile.records[run] for run in dict.fromkeys(runs) if run in profile.records]
        seconds = sum(map(compute_seconds, records))
        return f"{len(records):,}", duration(seconds) if records else "–"

    rows, all_final, all_tuning = [], [], []
    for study in profile.studies:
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
    name = record.data["name"]
    if sizes := size_departures(name, record.data.get("facts", {})):
        name += f" ({'; '.join(in_words(sizes))})"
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
