"""The error-free paper's claims about trained models, and our own questions."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from sortsweep.report.claims import Comparison, accuracy_test, judge
from sortsweep.report.document import Claim
from sortsweep.report.intervals import Contrast
from sortsweep.report.names import label, value_name
from sortsweep.report.published import Place
from sortsweep.report.reproduction import MARGIN, Reproduction

# A difference between rows of a table: its name, and each row with its weight.
_Terms = Sequence[tuple[float, Place]]
_Differences = Iterator[tuple[str, _Terms]]

_ERROR_FREE, _DIFFSORT = "error_free", "diffsort_optimal"
_scorer, _method = partial(value_name, "scorer"), partial(value_name, "method")


def sorting_claims(tables: Mapping[str, Reproduction]) -> list[Claim]:
    return [
        judge(test, [found for number in numbers for found in _compare(tables[number], of)])
        for test, numbers, of in _CLAIMS
    ]


def _compare(
    reproduction: Reproduction, differences: Callable[[list[Place]], _Differences]
) -> Iterator[Comparison]:
    """Each difference between the paper's rows, for each task, averaged over the lengths."""
    paper = reproduction.table
    rows, columns = paper.axes(paper.places())
    tasks: dict[str, dict[str, Place]] = {}
    for column in columns:
        settings = paper.fixed() | dict(zip(paper.columns, column, strict=True))
        tasks.setdefault(label(settings, ["task"]), {})[label(settings, ["n"])] = column
    for task, lengths in tasks.items():
        for name, terms in differences(rows):
            contrasts = {n: _contrast(reproduction, terms, column) for n, column in lengths.items()}
            yield Comparison(f"{task}, {name}", contrasts)


def _contrast(reproduction: Reproduction, terms: _Terms, column: Place) -> Contrast | None:
    """Only cells that trained for equally many steps are compared."""
    weights, rows = zip(*terms, strict=True)
    slots = [reproduction.slots[row + column] for row in rows]
    started = ([r for r in (s.result, *s.rivals) if r and r.started] for s in slots)
    for results in itertools.product(*started):
        if len({result.cell.settings.get("steps") for result in results}) == 1:
            return list(zip(weights, results, strict=True))
    return None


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
