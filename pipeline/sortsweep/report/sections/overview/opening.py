"""The first screen: whether the paper reproduces, in five findings that follow from the records."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sortsweep.report.evidence.claims import OURS, SLIDES, Claim
from sortsweep.report.evidence.intervals import signed
from sortsweep.report.evidence.learning import has_learned
from sortsweep.report.evidence.reproduction import MARGIN, Accuracy, PaperCell, reproductions
from sortsweep.report.findings import Conclusions
from sortsweep.report.names import counted, is_fragments, joined, problem_name, sentence
from sortsweep.report.rendering.document import Finding, Opening
from sortsweep.report.results import ProfileResults
from sortsweep.report.sections.overview.agreement_plot import agreement_plot
from sortsweep.text import plural


def opening(
    profile: ProfileResults,
    claims: Sequence[Claim],
    rows: Sequence[Mapping[str, object]],
    shipped: Conclusions | None,
) -> Opening:
    tables = reproductions(profile).values()
    cells = [cell for table in tables for cell in table.cells.values() if cell.published]
    overruled = {c.name: words for c in claims if (words := _overruled(c, shipped))}
    standing = [claim for claim in claims if claim.name not in overruled]
    findings = [
        _reproduction(cells),
        _central([claim for claim in claims if claim.central], overruled),
        _holds([claim for claim in standing if not claim.central], rows),
        _fails([claim for claim in standing if not claim.central]),
        _needs_gpu(cells, profile),
    ]
    beside = ""
    if shipped:
        others = [overruled[c.name] for c in claims if c.name in overruled and not c.central]
        beside = " ".join([shipped.answer, *others])
    return Opening(_answer(cells), findings, agreement_plot(cells), beside)


def _overruled(claim: Claim, shipped: Conclusions | None) -> str:
    """Says so if the shipped results contradict the claim's verdict, or outweigh it."""
    theirs = shipped.claims.get(claim.statement) if shipped else None
    if not theirs or not claim.decided or theirs.verdict in (claim.verdict, "not run"):
        return ""
    if not (theirs.decided or claim.partial):
        return ""
    there = f"it {theirs.verdict}" if theirs.decided else "it is open"
    return f"{_quoted(claim)} {claim.verdict} in this run, but in the shipped results {there}."


def _quoted(claim: Claim) -> str:
    return f"“{claim.statement}”"


def _answer(cells: Sequence[PaperCell]) -> str:
    counts = Counter(cell.agreement() for cell in cells if cell.judged)
    judged, reproduced = counts.total(), counts["reproduced"]
    if not judged:
        return f"None of the paper's {len(cells)} values has been judged like for like."
    left = f" The other {len(cells) - judged} are not judged." if judged < len(cells) else ""
    if judged == 1:
        outcome = "reproduces" if reproduced else "does not reproduce"
        return f"The one published value that was rerun like for like {outcome}.{left}"
    share = {0: "None of the", judged: "All" if judged > 2 else "The"}.get(
        reproduced, f"{reproduced} of the"
    )
    verb = "reproduce" if reproduced > 1 else "reproduces"
    return f"{share} {judged} published values that were rerun like for like {verb}.{left}"


def _tables(cells: Iterable[PaperCell]) -> str:
    """Such as "Tables 1, 2 and 14–20"."""
    numbers = sorted({int(cell.table.number) for cell in cells})
    stretches: list[list[int]] = []
    for number in numbers:
        if number - 1 not in numbers:
            stretches.append([])
        stretches[-1].append(number)
    names = [n for s in stretches for n in ([f"{s[0]}–{s[-1]}"] if len(s) > 2 else map(str, s))]
    return f"Table{'s' * (len(numbers) > 1)} {joined(names)}"


def _gaps(judged: Sequence[PaperCell], accuracy: Accuracy) -> str:
    gaps = [cell.gap(accuracy) for cell in judged]
    return " to ".join(dict.fromkeys(map(signed, (min(gaps), max(gaps)))))


def _reproduction(cells: Sequence[PaperCell]) -> Finding:
    judged = [cell for cell in cells if cell.judged]
    parts = []
    if judged:
        counts = Counter(cell.agreement() for cell in judged)
        seeds = counted((len(cell.result.finished) for cell in judged), "seed")
        parts.append(
            f"Of the paper's {len(cells)} values, {len(judged)} ran on its full protocol "
            f"({_tables(judged)}, {seeds}): {counts['reproduced']} "
            f"reproduced, {counts['lower']} lower and {counts['higher']} higher. Our acc_em "
            f"differs by {_gaps(judged, 'em')} points, and our acc_ew by {_gaps(judged, 'ew')}. "
            f"To reproduce, both must be within {MARGIN:g} point, or two deviations over seeds."
        )
    else:
        parts.append(f"None of the paper's {len(cells)} values is judged.")
    results = [cell.result for cell in cells if cell.result.started and not cell.judged]
    if results:
        doubts = {
            "on one seed": sum(len(result.finished) == 1 for result in results),
            "without learning": sum(has_learned(result) is False for result in results),
        }
        which = joined(f"{count} {words}" for words, count in doubts.items() if count)
        parts.append(
            f"{plural(len(results), 'cell')} ran on a reduced protocol or too few seeds to be "
            f"judged{f' ({which})' if which else ''}."
        )
    if missing := sum(not cell.result.started for cell in cells):
        parts.append(f"{plural(missing, 'cell')} {'has' if missing == 1 else 'have'} no result.")
    link = f"table{judged[0].table.number}" if judged else "coverage"
    return Finding("The published values", " ".join(parts), link)


def _central(claims: Sequence[Claim], overruled: Mapping[str, str]) -> Finding:
    outcomes = {"cannot tell": "is open", "not run": "has not been tested"}
    parts = []
    ours = [claim for claim in claims if not claim.of_the_paper and claim.verdict != "not run"]
    for claim in [*(claim for claim in claims if claim.of_the_paper), *ours]:
        outcome = outcomes.get(claim.verdict, claim.verdict)
        where = "" if claim.of_the_paper else " in our own match"
        grounds = f" ({claim.grounds})" if claim.grounds else ""
        if where and claim is not ours[0]:  # the first has said how large the match is
            where, grounds = " there", ""
        parts.append(overruled.get(claim.name, f"{_quoted(claim)} {outcome}{where}{grounds}."))
    return Finding("The central claim", " ".join(parts), "claims")


def _statement(claim: Claim) -> str:
    return sentence(claim.statement + " (in reduced runs)" * claim.reduced)


def _holds(claims: Sequence[Claim], rows: Sequence[Mapping[str, object]]) -> Finding:
    held = [claim for claim in claims if claim.verdict == "holds"]
    held.sort(key=lambda claim: not claim.of_the_paper)
    parts = [_statement(claim) for claim in held if claim.source != SLIDES]
    if count := len(held) - len(parts):
        parts.append(f"Among the claims of the {SLIDES}, {count} hold{'s' * (count == 1)}.")
    text = " ".join([*parts, *_beyond(rows)])
    return Finding("What holds", text or "No further claim has been shown to hold.", "claims")


def _beyond(rows: Sequence[Mapping[str, object]]) -> list[str]:
    leads = [
        (ours - best, ours, best, problem_name(dict(row)))
        for row in rows
        if isinstance(ours := row.get("acc_em"), float)
        and isinstance(best := row.get("published_best_em"), float)
    ]
    if not (ahead := sum(lead > 0 for lead, *_ in leads)):
        return []
    _, ours, best, problem = max(leads)
    return [
        f"Our own scorers, which are told more of the task, beat the paper's best in {ahead} of "
        f"{plural(len(leads), 'cell')}, most of all on {problem} ({ours:.1f} against {best:.1f})."
    ]


def _fails(claims: Sequence[Claim]) -> Finding:
    published = [claim for claim in claims if claim.source != OURS]
    refuted = [
        f"{_quoted(claim)} ({claim.source}{', in reduced runs' * claim.reduced})"
        for claim in published
        if claim.verdict == "does not hold"
    ]
    parts = ["The runs refute no further published claim."]
    if refuted:
        parts = [f"The runs refute {joined(refuted)}."]
    if undecided := sum(not claim.decided for claim in published):
        parts.append(f"They leave {plural(undecided, 'further published claim')} open.")
    return Finding("What does not hold", " ".join(parts), "claims")


def _needs_gpu(cells: Sequence[PaperCell], profile: ProfileResults) -> Finding:
    waiting = [cell for cell in cells if not cell.judged]
    # A run on fragments takes an hour or so of one core at full length, and the others take days.
    light = [cell for cell in waiting if is_fragments(cell.settings)]
    heavy = [cell for cell in waiting if not is_fragments(cell.settings)]
    parts = ["Nothing."]
    if heavy:
        parts = [
            f"The paper's full protocol for {plural(len(heavy), 'value')} of {_tables(heavy)}."
        ]
    if light:
        parts.append(f"For {len(light)} of {_tables(light)}, more hours on a CPU would do.")
    if not any(record.hardware.get("gpu") for record in profile.records.values()):
        parts.append("None of these results comes from a GPU.")
    return Finding("What still needs a GPU", " ".join(parts), "coverage")
