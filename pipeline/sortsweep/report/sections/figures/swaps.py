"""Figures 1, 2 and 4, and the paper's claims about the swap itself."""

from matplotlib.lines import Line2D

from sortsweep.report import plotting
from sortsweep.report.document import Claim, Figure
from sortsweep.report.names import value_name
from sortsweep.store.records import Record

_CLOSE = 0.001  # the gap at which the paper counts two values as merged
_NOT_RUN = "sweeps/figures.yaml has not been run."


def _legend(methods: list[str]) -> list[Line2D]:
    return [
        plotting.legend_key(value_name("method", method), color=plotting.METHOD_COLOURS[method])
        for method in methods
    ]


def sorting_accuracy(record: Record) -> Figure:
    details = record.details
    canvas, panels = plotting.panels(3, legend=_legend(list(details["methods"])))
    for method, found in details["methods"].items():
        for axes, key in zip(panels, ("acc_em", "acc_ew", "error"), strict=True):
            # Dashes let a curve that lies under the error-free one show through.
            dashes = "--" if method == "error_free" else "-"
            axes.plot(details["lengths"], found[key], dashes, color=plotting.METHOD_COLOURS[method])
    for axes, name in zip(panels, ("acc_em (%)", "acc_ew (%)", "largest error"), strict=True):
        axes.set(xlabel="sequence length", ylabel=name)
    return plotting.finish(
        canvas,
        "figure1",
        "Figure 1. Sorting numbers with each swap",
        f"{details['lists']:,} lists of each length, uniform in [−10, 10], go through an odd-even "
        f"network at steepness {record.settings['steepness']:g}. The accuracies say whether its "
        "output is in order; the error is its largest distance from the truly sorted values.",
    )


def repeated_swaps(record: Record) -> Figure:
    methods = record.details["methods"]
    starts = [history[0] for history in methods["error_free"]]
    canvas, panels = plotting.panels(len(starts), size=(3.4, 1.9), legend=_legend(list(methods)))
    for index, (axes, (x, y)) in enumerate(zip(panels, starts, strict=True)):
        for method, histories in methods.items():
            axes.plot(
                [sorted(pair) for pair in histories[index]], c=plotting.METHOD_COLOURS[method]
            )
        axes.set(title=f"x = {x:g}, y = {y:g}", xlabel="swaps", ylabel="the two values")
    return plotting.finish(
        canvas,
        "figure2",
        "Figure 2. One swap, repeated",
        f"The smaller and the larger value after each swap, at steepness "
        f"{record.settings['steepness']:g}.",
    )


def sigmoids(record: Record) -> Figure:
    curves = record.details["sigmoids"]
    legend = _legend([f"diffsort_{name}" for name in curves])
    canvas, (axes,) = plotting.panels(1, size=(4.6, 2.1), legend=legend)
    for name, weights in curves.items():
        colour, width = (
            plotting.METHOD_COLOURS[f"diffsort_{name}"],
            2.2 if name == "optimal" else 0.9,
        )
        axes.plot(record.details["gaps"], weights, color=colour, linewidth=width)
    axes.set(xlabel="steepness × gap", ylabel="σ", ylim=(0, 1))
    caption = "The thick line is Eq. 6; the thin ones are the other sigmoids."
    return plotting.finish(canvas, "figure4", "Figure 4. The optimal monotonic sigmoid", caption)


def zero_error_claim(record: Record | None) -> Claim:
    statement, source = "The error-free swap has no softening error", "§3, Proposition 3"
    if record is None:
        return Claim(statement, source, "not run", _NOT_RUN)
    details = record.details
    errors = {method: max(found["error"]) for method, found in details["methods"].items()}
    error = errors.pop("error_free")
    return Claim(
        statement,
        source,
        "holds" if error == 0 else "does not hold",
        f"Its largest error is {error:.3g}; the soft swaps' is {min(errors.values()):.3g} to "
        f"{max(errors.values()):.3g}.",
        f"An exact check on {details['lists']:,} lists, from {details['seeds']} seeds, at each of "
        f"{len(details['lengths'])} lengths up to {max(details['lengths'])} (Figure 1).",
    )


def accumulation_claim(record: Record | None) -> Claim:
    statement, source = "A soft swap's error builds up when it is repeated", "§3, Proposition 2"
    if record is None:
        return Claim(statement, source, "not run", _NOT_RUN)
    gaps = {
        method: [[abs(x - y) for x, y in history] for history in histories]
        for method, histories in record.details["methods"].items()
        if method != "error_free"
    }
    growing = [all(gap[-1] < gap[1] < gap[0] for gap in pairs) for pairs in gaps.values()]
    merged = [
        next(
            (str(swaps) for swaps, width in enumerate(gap) if width < _CLOSE),
            f"over {len(gap) - 1}",
        )
        for gap in gaps["diffsort_cauchy"]
    ]
    return Claim(
        statement,
        source,
        "holds" if all(growing) else "does not hold",
        f"It grows for {sum(growing)} of {len(growing)} sigmoids. With Cauchy's, the values come "
        f"within {_CLOSE:g} after {' and '.join(merged)} swaps; the paper has 9 and 15.",
        f"No randomness: two pairs at steepness {record.settings['steepness']:g} (Figure 2).",
    )
