"""The first screen of a project that has only studies of its own."""

from sortsweep.report.evidence.comparing import contests
from sortsweep.report.rendering.document import Finding, Opening
from sortsweep.report.results import ProfileResults, has_ended
from sortsweep.report.sections import ranking
from sortsweep.report.sections.comparison import outcome
from sortsweep.text import plural

_MOST_PROBLEMS = 3


def own_opening(profile: ProfileResults) -> Opening:
    compared = [(s.title, f"study_{s.name}", contests(s)) for s in profile.of_kind("sorting")]
    compared += [
        (title, f"study_{name}", [each]) for name, title, each, _ in ranking.tasks(profile)
    ]
    findings = [
        Finding(title, " ".join(outcomes[:_MOST_PROBLEMS]), table)
        for title, table, problems in compared
        if (outcomes := list(filter(None, map(outcome, problems))))
    ]
    cells = [r for study in profile.studies for r in study.results if not r.cell.skipped]
    done = sum(map(has_ended, cells))
    answer = f"{done:,} of {plural(len(cells), 'cell')} {'has' if done == 1 else 'have'} all runs."
    if cells and done == len(cells):
        answer = "Every run has ended."
    return Opening(answer, findings, None, {}, reruns_the_papers=False)
