"""The look that all figures share, and their conversion to PNG and PDF."""

import contextlib
import io
import itertools
import math
import textwrap
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import matplotlib
import matplotlib.figure
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from PIL import Image

from sortsweep.report.names import NAMES
from sortsweep.report.rendering.document import Figure, Piece

Box = tuple[float, float, float, float]  # left, top, width and height, in inches
Style = dict[str, Any]  # arguments of Matplotlib's `plot`
Label = TypeVar("Label")

DOT: Style = {"marker": "o", "linestyle": ""}
_DPI = 170
_MOST_PANELS, _LONGEST_LEGEND = 18, 20


class Canvas(matplotlib.figure.Figure):
    """`boxes` are the parts that can stand by themselves, as they must on a narrow screen."""

    def __init__(self, figsize: tuple[float, float]) -> None:
        super().__init__(figsize=figsize, dpi=_DPI)
        self.boxes: list[Box] = []


INK, GREY, GOOD, BAD, BLUE = "#1c1c1c", "#8a8a8a", "#1b7a43", "#c2342b", "#0072b2"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
PALETTE = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b5ea7", "#8c6d31")
_METHOD_COLOURS = {
    "diffsort_optimal": PALETTE[0],
    "diffsort_logistic": PALETTE[1],
    "diffsort_logistic_art": PALETTE[2],
    "diffsort_reciprocal": PALETTE[3],
    "diffsort_cauchy": PALETTE[4],
    "neuralsort": PALETTE[6],
    "sinkhorn": PALETTE[7],
    "fast_sort": GREY,
    "lapsum": PALETTE[5],
    "softsort": "#9aa800",
    "error_free": BAD,
}
_FURTHER_COLOURS = (
    INK,
    "#e7298a",
    "#00a6a6",
    "#1f2f8f",
    "#7fbf3f",
    "#ff9e80",
    "#5c1a33",
    "#b3a2ff",
)
_further_methods: dict[str, str] = {}  # with their colours, in the report that is being drawn
_DASHES = ("-", "--", ":", "-.")

_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,  # a fixed place spares a search for overlaps
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a user's label is a $
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@contextlib.contextmanager
def report_style(methods: Iterable[str] = ()) -> Iterator[None]:
    """Draw the same figures whatever the user's matplotlibrc says, with a colour a method."""
    further = sorted({*methods} - _METHOD_COLOURS.keys(), key=lambda m: (m in NAMES["method"], m))
    _further_methods.clear()
    _further_methods.update(zip(further, itertools.cycle(_FURTHER_COLOURS)))
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class Chart:
    """Panels above one legend. `finish` lays them out, once their number is known.

    Args:
        size: Of a panel, in inches. Without it, the fewer they are the larger.
        margin: To the left of each panel.
    """

    def __init__(self, size: tuple[float, float] | None = None, margin: float = 0.6) -> None:
        self._size, self._margin = size, margin
        self._canvas = Canvas(figsize=(1, 1))
        self._keys: dict[str, Style] = {}

    def panel(self, title: str = "", *, x: str = "", y: str = "") -> Axes:
        axes = self._canvas.add_axes((0, 0, 1, 1), title=short(title, 48), xlabel=x, ylabel=y)
        axes.locator_params(nbins=5)
        return axes

    def line(self, axes: Axes, points: Mapping[Any, float], label: str, style: Style) -> None:
        axes.plot(list(points), list(points.values()), **self.key(label, style))

    def key(self, label: str, style: Style) -> Style:
        """Put a style into the legend, once, and hand it on to whatever is drawn in it."""
        self._keys.setdefault(label, style)
        return style

    def finish(self, name: str, title: str, caption: str) -> Figure:
        panels = self._canvas.axes
        for axes in panels[_MOST_PANELS:]:
            axes.remove()
        if len(panels) > _MOST_PANELS:
            caption += f" The first {_MOST_PANELS} of {len(panels)} panels are shown."
        if len(self._keys) > _LONGEST_LEGEND:
            self._keys = {}
            caption += " There are too many lines for a legend."
        for axis in (axis for axes in panels for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":
                _plain_log_ticks(axis)
        self._lay_out(self._canvas.axes)
        return finish(self._canvas, name, title, caption)

    def _lay_out(self, panels: Sequence[Axes]) -> None:
        """The margins are fixed, because a layout engine would double the time of a report."""
        left, right, above, below = self._margin, 0.12, 0.3, 0.45
        size = self._size or {1: (4.6, 2.2), 2: (3.4, 1.9)}.get(len(panels), (2.6, 1.7))
        columns = 2 if len(panels) == 4 else min(3, len(panels))
        pitch_x, pitch_y = left + size[0] + right, above + size[1] + below
        # A leading underscore would hide a key.
        keys = [Line2D([], [], label=f" {short(k, 60)}", **s) for k, s in self._keys.items()]
        key_width = 0.55 + 0.058 * max((len(str(key.get_label())) for key in keys), default=0)
        width = max(columns * pitch_x, min(len(keys), 2) * key_width)
        key_columns = max(1, min(len(keys), int(width / key_width)))
        legend_height = 0.16 * math.ceil(len(keys) / key_columns) + 0.1 * bool(keys)
        height = math.ceil(len(panels) / columns) * pitch_y + legend_height

        canvas = self._canvas
        canvas.set_size_inches(width, height)
        for index, axes in enumerate(panels):
            x = (width - columns * pitch_x) / 2 + index % columns * pitch_x + left
            y = height - (index // columns + 1) * pitch_y + below
            axes.set_position((x / width, y / height, size[0] / width, size[1] / height))
            canvas.boxes.append((x - left, index // columns * pitch_y, pitch_x, pitch_y))
        if keys:
            canvas.legend(handles=keys, loc="lower center", ncols=key_columns, borderaxespad=0.1)


def drawing(width: float, height: float) -> tuple[Canvas, Axes]:
    """A blank figure whose coordinates are inches from its top left corner."""
    canvas = Canvas(figsize=(width, height))
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
    axes.set_axis_off()
    return canvas, axes


def method_colour(method: str) -> str:
    return _METHOD_COLOURS.get(method) or _further_methods.get(method, INK)


def line_styles(methods: Mapping[str, str]) -> dict[str, Style]:
    """For lines by their labels. Those of one method have its colour, and differ in their dashes.

    If all lines have the same method, colours are free to tell its settings apart.
    """
    if len(set(methods.values())) == 1 < len(methods):
        return {text: {"color": colour} for text, colour in colours(methods).items()}
    seen, styles = Counter[str](), {}
    for text, method in methods.items():
        width, dashes = divmod(seen[method], len(_DASHES))
        styles[text] = {
            "color": method_colour(method),
            "ls": _DASHES[dashes],
            "lw": 1.3 / (1 + width),
        }
        seen[method] += 1
    return styles


def short(text: str, width: int) -> str:
    return textwrap.wrap(text, width, max_lines=1, placeholder="…")[0] if text.strip() else ""


def colours(labels: Collection[Label]) -> dict[Label, Any]:
    if len(labels) <= len(PALETTE):
        return dict(zip(labels, PALETTE, strict=False))
    turbo = matplotlib.colormaps["turbo"]
    return {label: turbo(index / (len(labels) - 1)) for index, label in enumerate(labels)}


def _plain_log_ticks(axis: Axis) -> None:
    """Label a log axis with plain numbers. Its default labels need the math parser."""
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    steps = (1, 2, 3, 5, 7) if decades < 0.8 else (1, 3) if decades < 2.5 else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def finish(canvas: Canvas, name: str, title: str, caption: str) -> Figure:
    pixels, size = FigureCanvasAgg(canvas).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    shows_images = any(axes.images for axes in canvas.axes)

    def piece(box: Box, text: str) -> Piece:
        left, top, width, height = (round(_DPI * inches) for inches in box)
        part = image.crop((left, top, min(left + width, size[0]), min(top + height, size[1])))
        return Piece(_png(part if shows_images else _with_palette(part)), box[2:], text)

    whole = (0, 0, canvas.get_figwidth(), canvas.get_figheight())
    parts = [piece(box, title) for box in canvas.boxes or [whole]]
    keys = [piece(box, text) for box, text in _keys(canvas)] if canvas.boxes else []
    pdf = io.BytesIO()
    canvas.savefig(pdf, format="pdf", dpi=_DPI, metadata={"CreationDate": None})
    return Figure(name, title, caption, _png(image), pdf.getvalue(), parts, keys, shows_images)


def _keys(canvas: Canvas) -> Iterator[tuple[Box, str]]:
    """Where each key of the legend has been drawn."""
    height, handle = 0.15, 0.32  # inches
    for text in (text for legend in canvas.legends for text in legend.get_texts()):
        left, bottom, right, top = (x / _DPI for x in text.get_window_extent().extents)
        middle = canvas.get_figheight() - (bottom + top) / 2
        box = (max(left - handle, 0), middle - height / 2, right - left + handle + 0.03, height)
        yield box, text.get_text().strip()


def _with_palette(image: Image.Image) -> Image.Image:
    """A third of the bytes. The method tints the white background, and that is undone."""
    reduced = image.quantize(256, Image.Quantize.FASTOCTREE)
    palette = reduced.getpalette() or []
    colours = (palette[start : start + 3] for start in range(0, len(palette), 3))
    reduced.putpalette([x for rgb in colours for x in ([255] * 3 if min(rgb) > 250 else rgb)])
    return reduced


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", dpi=(_DPI, _DPI))
    return buffer.getvalue()
