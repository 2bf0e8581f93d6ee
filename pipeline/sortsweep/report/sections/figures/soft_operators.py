"""Fast Sort's soft sort and soft rank against ε, and the claims about their limits."""

from sortsweep.report.evidence.claims import SLIDES, Claim
from sortsweep.report.names import NAMES
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import Chart, colours
from sortsweep.store.records import Record

_ROUNDING = 1e-5  # of float32, at ranks up to 10

# By what is measured: the statement, the checked strengths that count, and the finding's start.
_CLAIMS = {
    "from_hard": (
        "As ε → 0, the soft sort and rank become the hard ones",
        slice(1),
        "At ε = {least:g}, the largest distance from the hard result",
    ),
    "from_mean": (
        "As ε → ∞, the soft sort and rank collapse to a mean",
        slice(-1, None),
        "At ε = {most:g}, the largest distance from the mean (for the entropic sort, from "
        "−log mean exp(−x))",
    ),
    "inversion": (
        "The soft sort and rank keep the order at every ε",
        slice(None),
        "From ε = {least:g} to {most:g}, the largest step in the wrong direction",
    ),
}


def claims(record: Record | None) -> list[Claim]:
    return [_claim(key, record) for key in _CLAIMS]


def _claim(key: str, record: Record | None) -> Claim:
    statement, strengths, words = _CLAIMS[key]
    claim = Claim(f"claim_{key}", statement, SLIDES)
    if record is None:
        return claim
    details, names = record.details, NAMES["regularizer"]
    worst = {name: max(details["checks"][own][key][strengths]) for own, name in names.items()}
    sizes = " and ".join(f"{size:.2g} ({name})" for name, size in worst.items())
    return claim.checked(
        all(size <= _ROUNDING for size in worst.values()),
        f"{words.format(least=details['checked'][0], most=details['checked'][-1])} is {sizes}.",
        f"A check on {record.settings['lists']:,} random lists of {details['length']}, in "
        f"float32. Up to {_ROUNDING:g} counts as rounding.",
    )


def figure(record: Record) -> Figure:
    details, chart = record.details, Chart((3.4, 1.6))
    example = details["example"]
    styles = {x: chart.key(f"{x:g}", {"color": c}) for x, c in colours(sorted(example)).items()}
    for regularizer, name in NAMES["regularizer"].items():
        for operator, y, items in (("sort", "value", sorted(example)), ("rank", "rank", example)):
            axes = chart.panel(f"Soft {operator}, {name}", x="ε", y=y)
            paths = zip(*details["paths"][regularizer][operator], strict=True)
            for item, path in zip(items, paths, strict=True):
                axes.semilogx(details["strengths"], path, **styles[item])
    return chart.finish(
        "soft_operators",
        "Fast Sort against its strength ε",
        f"The list is ({', '.join(f'{value:g}' for value in example)}), and each item has a line. "
        "The lines start at the hard result, never cross, and meet at a mean.",
    )
