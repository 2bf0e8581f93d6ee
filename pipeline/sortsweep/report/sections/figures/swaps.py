"""Figures 1, 2 and 4, and the paper's claims about the swap itself."""

from sortsweep.report.evidence.claims import Claim
from sortsweep.report.names import value_name
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import Chart, Style, method_colour
from sortsweep.store.records import Record

_CLOSE = 0.001  # the gap at which the paper counts two values as merged


def _style(chart: Chart, method: str) -> Style:
    return chart.key(value_name("method", method), {"color": method_colour(method)})


def sorting_accuracy(record: Record) -> Figure:
    details, chart = record.details, Chart()
    for key, y in {
        "acc_em": "acc_em (%)",
        "acc_ew": "acc_ew (%)",
        "error": "largest error",
    }.items():
        axes = chart.panel(x="sequence length", y=y)
        for method, found in details["methods"].items():
            # Dashes let a curve that lies under the error-free one show through.
            dashes = "--" if method == "error_free" else "-"
            axes.plot(details["lengths"], found[key], dashes, **_style(chart, method))
    return chart.finish(
        "figure1",
        "Figure 1. Sorting numbers with each swap",
        f"{details['lists']:,} lists of each length, uniform in [−10, 10], go through an odd-even "
        f"network at steepness {record.settings['steepness']:g}. The accuracies say whether its "
        "output is in order; the error is its largest distance from the truly sorted values.",
    )


def repeated_swaps(record: Record) -> Figure:
    methods, chart = record.details["methods"], Chart()
    for index, ((x, y), *_) in enumerate(methods["error_free"]):
        axes = chart.panel(f"x = {x:g}, y = {y:g}", x="swaps", y="the two values")
        for method, histories in methods.items():
            axes.plot(list(map(sorted, histories[index])), **_style(chart, method))
    steepness = record.settings["steepness"]
    caption = f"The smaller and the larger value after each swap, at steepness {steepness:g}."
    return chart.finish("figure2", "Figure 2. One swap, repeated", caption)


def sigmoids(record: Record) -> Figure:
    chart = Chart()
    axes = chart.panel(x="steepness × gap", y="σ")
    for name, weights in record.details["sigmoids"].items():
        width = 2.2 if name == "optimal" else 0.9
        axes.plot(record.details["gaps"], weights, lw=width, **_style(chart, f"diffsort_{name}"))
    axes.set_ylim(0, 1)
    caption = "The thick line is Eq. 6; the thin ones are the other sigmoids."
    return chart.finish("figure4", "Figure 4. The optimal monotonic sigmoid", caption)


def zero_error_claim(record: Record | None) -> Claim:
    claim = Claim("claim_exact", "The error-free swap has no softening error", "§3, Proposition 3")
    if record is None:
        return claim
    details = record.details
    errors = {method: max(found["error"]) for method, found in details["methods"].items()}
    error = errors.pop("error_free")
    return claim.checked(
        error == 0,
        f"Its largest error is {error:.3g}; the soft swaps' is {min(errors.values()):.3g} to "
        f"{max(errors.values()):.3g}.",
        f"An exact check on {details['lists']:,} lists, from {details['seeds']} seeds, at each of "
        f"{len(details['lengths'])} lengths up to {max(details['lengths'])} (Figure 1).",
    )


def accumulation_claim(record: Record | None) -> Claim:
    statement = "A soft swap's error builds up when it is repeated"
    claim = Claim("claim_accumulation", statement, "§3, Proposition 2")
    if record is None:
        return claim
    gaps = {
        method: [[abs(x - y) for x, y in history] for history in histories]
        for method, histories in record.details["methods"].items()
        if method != "error_free"
    }
    growing = [all(gap[-1] < gap[1] < gap[0] for gap in pairs) for pairs in gaps.values()]
    merged = [
        next((str(n) for n, width in enumerate(gap) if width < _CLOSE), f"over {len(gap) - 1}")
        for gap in gaps["diffsort_cauchy"]
    ]
    return claim.checked(
        all(growing),
        f"It grows for {sum(growing)} of {len(growing)} sigmoids. With Cauchy's, the values come "
        f"within {_CLOSE:g} after {' and '.join(merged)} swaps; the paper has 9 and 15.",
        f"No randomness: two pairs at steepness {record.settings['steepness']:g} (Figure 2).",
    )
