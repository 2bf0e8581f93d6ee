"""The first screen: a few questions about the papers, with plain answers from the records."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sortsweep.report.evidence.claims import SLIDES, Claim
from sortsweep.report.evidence.intervals import signed
from sortsweep.report.evidence.reproduction import PaperCell, reproductions
from sortsweep.report.findings import Conclusions
from sortsweep.report.names import joined, label, problem_name
from sortsweep.report.rendering.document import Finding, Opening
from sortsweep.report.results import ProfileResults
from sortsweep.report.sections.overview.agreement_plot import agreement_plot
from sortsweep.text import plural

_UNTESTED = "Not tested."
_WORDS = {
    "holds": ("Yes.", "Yes, in small runs."),
    "does not hold": ("No.", "Not in small runs."),
    "mixed": ("It depends on the task.",) * 2,
    "cannot tell": ("The runs cannot tell.", "Small runs cannot tell."),
    "not run": (_UNTESTED,) * 2,
}
_SUBJECTS = {
    "mnist_digits": "handwritten numbers",
    "svhn": "house numbers",
    "mnist_fragments": "image puzzles",
    "cifar10_fragments": "image puzzles",
}
_OTHERWISE = {
    "does not hold": "refuted",
    "mixed": "depending on the data",
    "cannot tell": "open",
    "not run": "not tested",
}


def opening(
    profile: ProfileResults,
    claims: Sequence[Claim],
    rows: Sequence[Mapping[str, object]],
    shipped: Conclusions | None,
) -> Opening:
    tables = reproductions(profile).values()
    cells = [cell for table in tables for cell in table.cells.values() if cell.published]
    findings = [
        _reproduction(cells),
        _untested(cells),
        *filter(None, map(_answered, claims)),
        _beyond(rows),
        _fast_sort([claim for claim in claims if claim.source == SLIDES]),
    ]
    theirs = {finding.topic: finding.text for finding in shipped.findings} if shipped else {}
    return Opening(_headline(cells), findings, agreement_plot(cells), theirs)


def _headline(cells: Sequence[PaperCell]) -> str:
    judged = [cell for cell in cells if cell.judged]
    if not (counts := Counter(cell.agreement() for cell in judged)):
        return f"None of the paper's {len(cells)} results has been rerun in full."
    return (
        f"We reran {counts.total()} of the paper's {len(cells)} results in full, on "
        f"{joined(_subjects(judged))}, and {counts['reproduced'] or 'none'} came out the same."
    )


def _subjects(cells: Iterable[PaperCell]) -> list[str]:
    return list(dict.fromkeys(_SUBJECTS[cell.settings["task"]] for cell in cells))


def _reproduction(cells: Sequence[PaperCell]) -> Finding:
    judged = [cell for cell in cells if cell.judged]
    others = [cell for cell in judged if cell.agreement() != "reproduced"]
    text = f"None of {len(judged)}." if judged else _UNTESTED
    link = f"table{judged[0].table.number}" if judged else "coverage"
    if others:
        counts = Counter(cell.agreement() for cell in others)
        gaps = ((abs(cell.gap(key)), key, cell) for cell in others for key in ("em", "ew"))
        widest, accuracy, cell = max(gaps, key=lambda gap: gap[0])
        unit = "points" if accuracy == "em" else "points of the items placed right"
        sides = joined(f"{count} came out {side}" for side, count in counts.items())
        case = f"{problem_name(cell.settings)} ({label(cell.settings, ['method', 'scorer'])})"
        text = f"Of {len(judged)}, {sides}, by {'up to ' * (len(others) > 1)}{widest:.2f} {unit}"
        text += f" on {case}."
        link = f"table{cell.table.number}"
    return Finding("Which full reruns differ from the paper?", text, link)


def _untested(cells: Sequence[PaperCell]) -> Finding:
    waiting = [cell for cell in cells if not cell.judged]
    text = "Nothing."
    if waiting:
        tested = _subjects(cell for cell in cells if cell.judged)
        wholly = [subject for subject in _subjects(waiting) if subject not in tested]
        among = f", among them all on {joined(wholly)}" if tested and wholly else ""
        text = f"{len(waiting)} of the paper's results{among}. Full runs of most need GPUs."
    if any(cell.result.started for cell in waiting):
        text += " Small runs of some are shown, but cannot confirm or refute them."
    return Finding("What is untested?", text, "coverage")


def _answered(claim: Claim) -> Finding | None:
    if not (test := claim.hypothesis) or not test.question:
        return None
    text = _WORDS[claim.verdict][claim.reduced]
    if deciding := claim.deciding:
        text += " " + test.answer.format(gap=signed(deciding.mean), case=deciding.label)
    return Finding(test.question, text, claim.name if claim.samples else "claims")


def _beyond(rows: Sequence[Mapping[str, object]]) -> Finding:
    question = "Can models that are told more of the task beat the paper's best?"
    leads = [
        (ours - best, ours, best, problem_name(dict(row)))
        for row in rows
        if isinstance(ours := row.get("acc_em"), float)
        and isinstance(best := row.get("published_best_em"), float)
    ]
    if not leads:
        return Finding(question, _UNTESTED, "coverage")
    _, ours, best, problem = max(leads)
    text = (
        f"They do on {sum(lead > 0 for lead, *_ in leads)} of {plural(len(leads), 'task')}. "
        f"On {problem} ours scores {ours:.1f}, against {best:.1f}."
    )
    return Finding(question, text, "beyond")


def _fast_sort(claims: Sequence[Claim]) -> Finding:
    counts = Counter(claim.verdict for claim in claims)
    text = _UNTESTED
    if counts["not run"] < len(claims):
        rest = [f"{n} {_OTHERWISE[verdict]}" for verdict, n in counts.items() if verdict != "holds"]
        text = f"{counts['holds']} of {len(claims)} hold{f', with {joined(rest)}' * bool(rest)}."
    return Finding("Do the claims for Fast Sort hold?", text, "claims")
