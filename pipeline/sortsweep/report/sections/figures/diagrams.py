"""Figures 3, 5 and 6: a network's wiring, the model's flow and the split of P."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from sortsweep.report.names import label
from sortsweep.report.rendering import plotting
from sortsweep.report.rendering.document import Figure
from sortsweep.report.sections.figures.examples import picture, show
from sortsweep.store.records import Record

Matrix = Sequence[Sequence[float]]
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 1}
    axes.annotate("", end, start, arrowprops=style)


def _matrix(axes: Axes, values: Matrix, left: float, top: float, side: float, colour: str) -> None:
    """Squares of `side` inches, shaded from white at 0 to `colour` at 1."""
    xs = [left + side * index for index in range(len(values[0]) + 1)]
    ys = [top + side * index for index in range(len(values) + 1)]
    shades = LinearSegmentedColormap.from_list("", ["white", colour])
    axes.pcolormesh(xs, ys, values, cmap=shades, vmin=0, vmax=1, ec="#bbbbbb", lw=0.4)


def _lanes(layer: Sequence[Sequence[int]]) -> list[int]:
    """For each comparator of a layer, the first lane in which it crosses no other."""
    taken: list[set[int]] = []
    lanes = []
    for pair in layer:
        span = set(range(min(pair), max(pair) + 1))
        lane = next((i for i, used in enumerate(taken) if not used & span), len(taken))
        taken[lane : lane + 1] = [span.union(*taken[lane : lane + 1])]
        lanes.append(lane)
    return lanes


def wiring(record: Record) -> Figure:
    n, networks = record.settings["n"], record.details["networks"]
    pitch, step, lane_width, top = 0.3, 0.5, 0.1, 0.45
    widths = {
        name: sum(step + lane_width * max(_lanes(layer), default=0) for layer in layers)
        for name, layers in networks.items()
    }
    bottom = top + (n - 1) * pitch
    canvas, axes = plotting.drawing(sum(widths.values()) + 0.8 * len(widths), bottom + 0.45)
    left = 0.5
    for name, layers in networks.items():
        axes.text(left + widths[name] / 2, 0.17, name.replace("_", "-"), size=8.5, **_CENTRED)
        for wire in range(n):
            y = top + wire * pitch
            axes.plot([left, left + widths[name]], [y, y], color=plotting.GREY, linewidth=0.8)
            axes.text(left - 0.14, y, f"s{wire + 1}", **_CENTRED)
        x = left + step / 2
        for number, layer in enumerate(layers, start=1):
            lanes = _lanes(layer)
            for (low, high), lane in zip(layer, lanes, strict=True):
                here = x + lane * lane_width
                axes.plot(here, top + low * pitch, "o", color=plotting.BLUE)
                _arrow(axes, (here, top + low * pitch), (here, top + high * pitch), plotting.BLUE)
            spread = lane_width * max(lanes, default=0)
            axes.text(x + spread / 2, bottom + 0.24, f"P{number}", **_CENTRED)
            x += step + spread
        left += widths[name] + 0.8
    caption = (
        "Each arrow is a comparator, and points to the wire that gets the larger value. Each layer "
        "gives a matrix, and their product is P. The paper's tables use the odd-even network."
    )
    return plotting.finish(canvas, "figure3", f"Figure 3. Sorting networks on {n} wires", caption)


def model_flow(record: Record) -> Figure:
    sequences, n = record.details["sequences"], record.details["n"]
    example = next((found for found in sequences if found["correct"]), sequences[0])
    pictures = list(map(picture, example["pictures"]))
    middle, side = 1.85, 1.15 / n
    height = min(0.5, 2.6 / n - 0.06, 1.2 * pictures[0].height / pictures[0].width)
    width = height * pictures[0].width / pictures[0].height
    tops = [middle + (index - n / 2) * (height + 0.06) + 0.03 for index in range(n)]
    scorer = width + 0.6
    scores, matrices = scorer + 1.45, scorer + 2.75
    output = matrices + 2.1
    canvas, axes = plotting.drawing(output + width + 0.35, 3.5)

    for index, top in enumerate(tops):
        show(axes, pictures[index], 0.15, top, height)
        score = f"{example['scores'][index]:.3g}".replace("-", "−")
        axes.text(scores, top + height / 2, score, **_CENTRED)
        show(axes, pictures[example["predicted_order"][index]], output, top, height)
    box = {"boxstyle": "round,pad=0.7", "facecolor": "#eef4f8", "edgecolor": plotting.BLUE}
    axes.text(scorer + 0.35, middle, "scorer\ng", bbox=box, **_CENTRED)
    headings = {0.15 + width / 2: "items X", scores: "scores s", output + width / 2: "in order"}
    for x, heading in headings.items():
        axes.text(x, tops[0] - 0.17, heading, size=8.5, **_CENTRED)
    _arrow(axes, (width + 0.22, middle), (scorer + 0.02, middle), plotting.INK)
    _arrow(axes, (scorer + 0.7, middle), (scores - 0.3, middle), plotting.INK)

    branches = (
        ("soft_permutation", "soft swaps: P soft", 0.4, plotting.BLUE),
        ("hard_permutation", "error-free swaps: P hard", 2.15, plotting.BAD),
    )
    for key, heading, top, colour in branches:
        _matrix(axes, example[key], matrices, top, side, colour)
        axes.text(matrices + 0.575, top - 0.15, heading, size=8.5, **_CENTRED)
        _arrow(axes, (scores + 0.32, middle), (matrices - 0.1, top + 0.575), colour)
        for i, line in enumerate(example[key] if n <= 5 else []):
            for j, weight in enumerate(line):
                x, y = matrices + (j + 0.5) * side, top + (i + 0.5) * side
                text = f"{weight:.0f}" if key == "hard_permutation" else f"{weight:.2f}"
                axes.text(
                    x, y, text, size=6, color="white" if weight > 0.6 else "black", **_CENTRED
                )
    _arrow(axes, (matrices + 1.25, 2.725), (output - 0.1, middle), plotting.BAD)
    caption = (
        f"A test sequence of {label(record.details, ['task'])}, with a trained scorer's outputs. "
        "Row i, column j of a matrix is the weight of item i at position j. The soft matrix feeds "
        "the cross-entropy; the hard one moves whole items, and feeds the hard loss."
    )
    return plotting.finish(canvas, "figure5", "Figure 5. The model's flow", caption)


def split(record: Record) -> Figure:
    permutation, blocks = record.details["permutation"], record.details["blocks"]
    side, gap, top = 0.21, 0.16, 0.4
    whole = side * len(permutation)
    lefts = [0.5, whole + 1.3, 2 * whole + 2.1]
    height = top + whole + gap * len(blocks)
    canvas, axes = plotting.drawing(lefts[2] + 1.6, height)
    headings = ("P hard", "its rows, in blocks", "less empty columns")
    for left, heading in zip(lefts, headings, strict=True):
        axes.text(left, 0.22, heading, size=8.5)
    lowered = top + gap * (len(blocks) - 1) / 2
    for number, colour in plotting.colours(range(len(blocks))).items():
        items = blocks[number]
        rows = [permutation[item] for item in items]
        kept = [j for j in range(len(permutation)) if any(line[j] for line in rows)]
        y = top + items[0] * side + number * gap
        _matrix(axes, rows, lefts[0], lowered + items[0] * side, side, colour)
        _matrix(axes, rows, lefts[1], y, side, colour)
        _matrix(axes, [[line[j] for j in kept] for line in rows], lefts[2], y, side, colour)
    for item, score in enumerate(record.details["scores"]):
        axes.text(lefts[0] - 0.15, lowered + (item + 0.5) * side, f"{score:g}", size=7, **_CENTRED)
    for left in lefts[1:]:
        y = lowered + whole / 2
        _arrow(axes, (left - 0.62, y), (left - 0.18, y), plotting.INK)
    caption = (
        "The numbers are the items' scores. The hard loss takes the unsorted items in blocks of "
        f"{' and '.join(str(len(items)) for items in blocks)}, and each block keeps a permutation "
        "matrix of its own."
    )
    return plotting.finish(canvas, "figure6", "Figure 6. The split of P", caption)
