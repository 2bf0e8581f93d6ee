"""The claims that are judged from the error-free paper's tables."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from sortsweep.report.evidence.claims import OURS, Claim, Hypothesis, judge
from sortsweep.report.evidence.comparing import Comparison, Contrast
from sortsweep.report.evidence.reproduction import MARGIN, Reproduction
from sortsweep.report.names import label, value_name
from sortsweep.settings.values import Settings
from sortsweep.store.results import CellResult

# The difference that a row of a table gives rise to, if any: its name, and rows with weights.
_Terms = Sequence[tuple[float, Settings]]
_Difference = tuple[str, _Terms] | None
_Usable = Callable[[Sequence[CellResult]], bool]

_ERROR_FREE, _DIFFSORT = {"method": "error_free"}, {"method": "diffsort_optimal"}
_CNN: Settings = {"scorer": "cnn", "attention": None}
_UNEQUAL = "The cells that it compares were not trained alike."


def paper_claims(tables: Mapping[str, Reproduction]) -> list[Claim]:
    claims = [judge(_LARGEST, list(_on_long_sequences(tables["1"])))]
    for test, (numbers, of) in _CLAIMS.items():
        fair, all_run = (
            [found for number in numbers for found in _compare(tables[number], of, usable)]
            for usable in (_trained_alike, bool)
        )
        claim = judge(test, fair)
        if claim.verdict == "not run" and any(any(c.contrasts.values()) for c in all_run):
            claim = replace(claim, verdict="cannot tell", finding=_UNEQUAL)
        claims.append(claim)
    return claims


def _on_long_sequences(reproduction: Reproduction) -> Iterator[Comparison]:
    """Each length by itself, as the paper has a wide lead at both."""
    for n in (15, 32):
        row = {"scorer": "transformer_s"}
        terms = [(1, row | _ERROR_FREE), (-1, row | _DIFFSORT)]
        contrast = _contrast(reproduction, terms, {"n": n}, _trained_alike)
        yield Comparison(f"{n} numbers", {f"n = {n}": contrast})


def _compare(
    reproduction: Reproduction, difference: Callable[[Settings], _Difference], usable: _Usable
) -> Iterator[Comparison]:
    """Each difference between the paper's rows, for each task, averaged over the lengths."""
    paper = reproduction.table
    places = paper.places()
    # A row that differs from one of the paper's in its attention alone takes part too.
    within = (paper.place(paper.settings(place) | {"attention": "within"}) for place in places)
    rows, columns = paper.axes([*places, *(p for p in within if p in reproduction.cells)])
    tasks: dict[str, dict[str, Settings]] = {}
    for column in columns:
        problem = paper.fixed() | dict(zip(paper.columns, column, strict=True))
        tasks.setdefault(label(problem, ["task"]), {})[label(problem, ["n"])] = problem
    differences = [difference(dict(zip(paper.rows, row, strict=True))) for row in rows]
    for task, lengths in tasks.items():
        for name, terms in filter(None, differences):
            contrasts = {n: _contrast(reproduction, terms, p, usable) for n, p in lengths.items()}
            yield Comparison(f"{task}, {name}", contrasts)


def _contrast(
    reproduction: Reproduction, terms: _Terms, problem: Settings, usable: _Usable
) -> Contrast | None:
    """Of the usable cells, those nearest to the paper that have several seeds."""
    weights, rows = zip(*terms, strict=True)
    cells = [reproduction.cells.get(reproduction.table.place(problem | row)) for row in rows]
    started = ([r for r in (c.result, *c.rivals) if r.started] if c else [] for c in cells)
    found = list(filter(usable, itertools.product(*started)))
    found.sort(key=lambda results: min(len(r.finished | r.diverged) for r in results) < 2)
    return list(zip(weights, found[0], strict=True)) if found else None


def _trained_alike(results: Sequence[CellResult]) -> bool:
    cells = [result.cell for result in results]
    budgets = {(cell.settings.get("steps"), bool(cell.search), *cell.departures) for cell in cells}
    attentions = {cell.settings.get("attention") for cell in cells} - {None}
    return len(budgets) == 1 and len(attentions) < 2


def _scorer(row: Settings) -> str:
    attention = f" ({label(row, ['attention'])})" if row.get("attention") else ""
    return value_name("scorer", row["scorer"]) + attention


def _against_baseline(row: Settings) -> _Difference:
    name = f"{_scorer(row)}, against {label(row, ['method'])}"
    return None if row == row | _ERROR_FREE else (name, [(1, row | _ERROR_FREE), (-1, row)])


def _against_cnn(row: Settings) -> _Difference:
    name = f"{_scorer(row)} with {label(row, ['method'])}"
    return None if row["scorer"] == "cnn" else (name, [(1, row), (-1, row | _CNN)])


def _gap_growth(row: Settings) -> _Difference:
    terms = [(1, row), (-1, row | _DIFFSORT), (-1, _CNN | _ERROR_FREE), (1, _CNN | _DIFFSORT)]
    return (_scorer(row), terms) if _is_the_papers_model(row) else None


def _scorer_against_swap(row: Settings) -> _Difference:
    # Both gains start from Diffsort with the CNN, which cancels.
    terms = [(1, row | _DIFFSORT), (-1, _CNN | _ERROR_FREE)]
    return (_scorer(row), terms) if _is_the_papers_model(row) else None


def _is_the_papers_model(row: Settings) -> bool:
    return bool(row["scorer"] != "cnn" and row["method"] == "error_free")


def _against_no_hard_loss(row: Settings) -> _Difference:
    return (label(row, row), [(1, row), (-1, {"hard_weight": 0})]) if row["hard_weight"] else None


def _large_against_small(row: Settings) -> _Difference:
    terms = [(1, row), (-1, row | {"scorer": "transformer_s"})]
    return (label(row, ["method"]), terms) if row["scorer"] == "transformer_l" else None


_LARGEST = Hypothesis(
    "claim_largest",
    "With Transformer-S on 15 and on 32 numbers, error-free sorting leads Diffsort widely",
    "Table 1",
    "Test acc_em of the error-free network less that of Diffsort (optimal). The paper has 17.0 at "
    "n = 15 and 21.5 at n = 32, and half of the smaller counts as wide",
    threshold=8.5,
    scope="each",
    question="Does the paper's large lead over Diffsort on long sequences appear?",
    answer="On sequences of {case} it is {gap} points, where the paper has 17 or more.",
)
# Each with the tables that it is judged from, and the difference that it takes.
_CLAIMS = {
    Hypothesis(
        "claim_baselines",
        f"Error-free sorting is better than each baseline, or within {MARGIN:g} point of it",
        "§5.1, §5.2, §7",
        "Test acc_em of the error-free network less that of the baseline, on the same scorer",
        threshold=-MARGIN,
        scope="each",
    ): (["1", "2", "3"], _against_baseline),
    Hypothesis(
        "claim_transformer",
        "A Transformer scorer beats the CNN",
        "§5.1, §5.2, §7",
        "Test acc_em with the Transformer less that with the CNN, for the same sorter",
    ): (["1", "2", "3"], _against_cnn),
    Hypothesis(
        "claim_gap",
        "The lead over Diffsort is larger with a Transformer than with the CNN",
        "§5.1",
        "The error-free network's lead in test acc_em over Diffsort (optimal) with the "
        "Transformer, less that lead with the CNN",
    ): (["1", "2"], _gap_growth),
    Hypothesis(
        "claim_source_of_gain",
        "On four-digit MNIST the Transformer adds more than the error-free swap does",
        "§7",
        "Test acc_em of Diffsort (optimal) with the Transformer, less that of the error-free "
        "network with the CNN",
        question="Does the model that reads the images matter more than the sorter?",
        answer="Changing the model is worth {gap} points over changing the sorter.",
    ): (["1"], _scorer_against_swap),
    Hypothesis(
        "claim_hard_loss",
        "The hard loss helps: some λ > 0 beats λ = 0",
        OURS,
        "Test acc_em with that λ less that with λ = 0, in Table 20",
        scope="some",
    ): (["20"], _against_no_hard_loss),
    Hypothesis(
        "claim_size",
        "The large Transformer beats the small one",
        OURS,
        "Test acc_em with Transformer-L less that with Transformer-S, for the same sorter",
    ): (["1", "2"], _large_against_small),
}
