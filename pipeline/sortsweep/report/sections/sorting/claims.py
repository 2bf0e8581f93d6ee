"""The error-free paper's claims about trained models, and our own questions."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sortsweep.report.claims import Comparison, accuracy_test, judge
from sortsweep.report.document import Claim
from sortsweep.report.intervals import Contrast
from sortsweep.report.names import label, value_name
from sortsweep.report.published import WITHIN, Place
from sortsweep.report.reproduction import MARGIN, Reproduction
from sortsweep.store.results import CellResult

# A difference between rows of a table: its name, and each row with its weight.
_Terms = Sequence[tuple[float, Place]]
_Differences = Iterator[tuple[str, _Terms]]
_Usable = Callable[[Sequence[CellResult]], bool]

_ERROR_FREE, _DIFFSORT = "error_free", "diffsort_optimal"
_UNEQUAL = "The cells that it compares were not trained alike."
_method = partial(value_name, "method")


def _scorer(name: str) -> str:
    if name.removesuffix(WITHIN) != "transformer":
        return value_name("scorer", name)
    attention = "within" if name.endswith(WITHIN) else "released"
    return f"Transformer ({value_name('attention', attention)})"


def sorting_claims(tables: Mapping[str, Reproduction]) -> list[Claim]:
    claims = []
    for test, numbers, of in _CLAIMS:
        fair, all_run = (
            [found for number in numbers for found in _compare(tables[number], of, usable)]
            for usable in (_trained_alike, bool)
        )
        claim = judge(test, fair)
        if claim.verdict == "not run" and any(any(c.contrasts.values()) for c in all_run):
            claim = replace(claim, verdict="cannot tell", finding=_UNEQUAL)
        claims.append(claim)
    return claims


def _compare(
    reproduction: Reproduction, differences: Callable[[list[Place]], _Differences], usable: _Usable
) -> Iterator[Comparison]:
    """Each difference between the paper's rows, for each task, averaged over the lengths."""
    paper = reproduction.table
    places = paper.places()
    within = [(p[0] + WITHIN, *p[1:]) for p in places if p[0] == "transformer"]
    rows, columns = paper.axes([*places, *(p for p in within if p in reproduction.slots)])
    tasks: dict[str, dict[str, Place]] = {}
    for column in columns:
        settings = paper.fixed() | dict(zip(paper.columns, column, strict=True))
        tasks.setdefault(label(settings, ["task"]), {})[label(settings, ["n"])] = column
    for task, lengths in tasks.items():
        for name, terms in differences(rows):
            contrasts = {n: _contrast(reproduction, terms, c, usable) for n, c in lengths.items()}
            yield Comparison(f"{task}, {name}", contrasts)


def _contrast(
    reproduction: Reproduction, terms: _Terms, column: Place, usable: _Usable
) -> Contrast | None:
    """Of the usable cells, those nearest to the paper that have several seeds."""
    weights, rows = zip(*terms, strict=True)
    slots = [reproduction.slots.get(row + column) for row in rows]
    started = ([r for r in (s.result, *s.rivals) if r and r.started] if s else [] for s in slots)
    found = list(filter(usable, itertools.product(*started)))
    found.sort(key=lambda results: min(len(r.finished | r.diverged) for r in results) < 2)
    return list(zip(weights, found[0], strict=True)) if found else None


def _trained_alike(results: Sequence[CellResult]) -> bool:
    budgets = {(r.cell.settings.get("steps"), *r.cell.reductions) for r in results}
    attentions = {result.cell.settings.get("attention") for result in results} - {None}
    return len(budgets) == 1 and len(attentions) < 2


def _transformers(rows: list[Place]) -> list[str]:
    return list(dict.fromkeys(scorer for scorer, _ in rows if scorer != "cnn"))


def _against_baselines(rows: list[Place]) -> _Differences:
    for scorer, method in rows:
        if method != _ERROR_FREE:
            terms = [(1, (scorer, _ERROR_FREE)), (-1, (scorer, method))]
            yield f"{_scorer(scorer)}, against {_method(method)}", terms


def _against_cnn(rows: list[Place]) -> _Differences:
    for scorer, method in rows:
        if scorer != "cnn":
            terms = [(1, (scorer, method)), (-1, ("cnn", method))]
            yield f"{_scorer(scorer)} with {_method(method)}", terms


def _gap_growth(rows: list[Place]) -> _Differences:
    for scorer in _transformers(rows):
        gap = [(1, (scorer, _ERROR_FREE)), (-1, (scorer, _DIFFSORT))]
        yield _scorer(scorer), [*gap, (-1, ("cnn", _ERROR_FREE)), (1, ("cnn", _DIFFSORT))]


def _scorer_against_swap(rows: list[Place]) -> _Differences:
    # Both gains start from Diffsort with the CNN, which cancels.
    for scorer in _transformers(rows):
        yield _scorer(scorer), [(1, (scorer, _DIFFSORT)), (-1, ("cnn", _ERROR_FREE))]


def _against_no_hard_loss(rows: list[Place]) -> _Differences:
    for (weight,) in rows:
        if weight > 0:
            yield f"λ = {weight:g}", [(1, (weight,)), (-1, (0.0,))]


def _large_against_small(rows: list[Place]) -> _Differences:
    for method in (_DIFFSORT, _ERROR_FREE):
        yield _method(method), [(1, ("transformer_l", method)), (-1, ("transformer_s", method))]


_CLAIMS = (
    (
        accuracy_test(
            "claim_baselines",
            f"Error-free sorting is better than each baseline, or within {MARGIN:g} point of it",
            "§5.1, §5.2, §7",
            "Test acc_em of the error-free network less that of the baseline, on the same scorer",
            threshold=-MARGIN,
            central=True,
        ),
        ("1", "2", "3"),
        _against_baselines,
    ),
    (
        accuracy_test(
            "claim_transformer",
            "A Transformer scorer beats the CNN",
            "§5.1, §5.2, §7",
            "Test acc_em with the Transformer less that with the CNN, for the same sorter",
        ),
        ("1", "2", "3"),
        _against_cnn,
    ),
    (
        accuracy_test(
            "claim_gap",
            "The lead over Diffsort is larger with a Transformer than with the CNN",
            "§5.1",
            "The error-free network's lead in test acc_em over Diffsort (optimal) with the "
            "Transformer, less that lead with the CNN",
        ),
        ("1", "2"),
        _gap_growth,
    ),
    (
        accuracy_test(
            "claim_source_of_gain",
            "On four-digit MNIST the Transformer adds more than the error-free swap does",
            "§7",
            "Test acc_em of Diffsort (optimal) with the Transformer, less that of the error-free "
            "network with the CNN",
        ),
        ("1",),
        _scorer_against_swap,
    ),
    (
        accuracy_test(
            "claim_hard_loss",
            "The hard loss helps: some λ > 0 beats λ = 0",
            "ours",
            "Test acc_em with that λ less that with λ = 0, in Table 20",
            somewhere=True,
        ),
        ("20",),
        _against_no_hard_loss,
    ),
    (
        accuracy_test(
            "claim_size",
            "The large Transformer beats the small one",
            "ours",
            "Test acc_em with Transformer-L less that with Transformer-S, for the same sorter",
        ),
        ("1", "2"),
        _large_against_small,
    ),
)
