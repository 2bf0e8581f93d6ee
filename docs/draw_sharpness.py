"""Draws docs/images/sharpness.png: what steepness, temperature, epsilon and strength do.

python docs/draw_sharpness.py
"""

from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from matplotlib.axes import Axes

from sortcore import DiffSort, FastSort, NeuralSort, SinkhornSort, Sorter

SCORES = torch.tensor([-1.3, -0.5, 0.1, 0.4, 1.3], dtype=torch.float64)
SCALES = {0.01: "#0072B2", 1: "#222222", 1000: "#D55E00"}
SETTINGS: dict[type[Sorter], tuple[str, str]] = {
    DiffSort: ("steepness", "about 1 / gap"),
    NeuralSort: ("temperature", "about the gap"),
    SinkhornSort: ("epsilon", "about 1 / n², at any scale"),
    FastSort: ("strength", "about the gap"),
}


def sweep(
    sorter: type[Sorter], values: torch.Tensor, measure: Callable[..., torch.Tensor], scale: float
) -> torch.Tensor:
    return torch.stack([measure(sorter(value).rank, SCORES * scale) for value in values.tolist()])


def ranks(rank: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    return rank(x)


def sensitivity(rank: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    """How far the ranks move when the scores move by their own deviation."""
    return torch.autograd.functional.jacobian(rank, x).square().mean().sqrt() * x.std()


def draw_column(above: Axes, below: Axes, sorter: type[Sorter]) -> None:
    setting, advice = SETTINGS[sorter]
    default = getattr(sorter(), setting)
    values = default * torch.logspace(-5, 5, 241, dtype=torch.float64)
    # A sorter that ignores the scale draws its lines on top of each other, so they differ in width.
    for (scale, colour), width in zip(SCALES.items(), (3.2, 1.9, 0.9), strict=True):
        style = {"color": colour, "linewidth": width}
        above.plot(values, sweep(sorter, values, ranks, scale), **style)
        label = f"scores × {scale:,}"
        below.plot(values, sweep(sorter, values, sensitivity, scale), label=label, **style)
    for axes in (above, below):
        axes.axvline(default, color="grey", linestyle=":", label="default")
        axes.set_xscale("log")
    above.set_title(sorter.__name__, fontweight="bold")
    below.set_xlabel(f"{setting}\nChoose {advice}")


def main() -> None:
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 11})
    figure, (above, below) = plt.subplots(
        2, len(SETTINGS), figsize=(12, 6.4), sharex="col", sharey="row", layout="constrained"
    )
    for column in zip(above, below, SETTINGS, strict=True):
        draw_column(*column)
    above[0].set(ylabel="Soft ranks of five scores", yticks=range(1, 6))
    below[0].set_ylabel("Size of the gradient\n(ranks per deviation)")
    figure.suptitle(
        "Too soft, and the ranks stop telling the scores apart. "
        "Too sharp, and the gradient vanishes.\n"
        "The right setting follows the gap between neighbouring scores."
    )
    figure.legend(
        *below[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(Path(__file__).parent / "images" / "sharpness.png", dpi=110)


if __name__ == "__main__":
    main()
