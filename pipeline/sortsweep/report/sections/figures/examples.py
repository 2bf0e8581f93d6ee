"""Real test sequences in the order that a trained model gave them."""

import base64
import io
import itertools
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from PIL import Image

from sortsweep.report.names import label
from sortsweep.report.rendering import plotting
from sortsweep.report.rendering.document import Content, Figure
from sortsweep.report.results import ProfileResults, StudyResults
from sortsweep.store.records import Record
from sortsweep.text import plural

Example = dict[str, Any]  # one of an `examples` record's sequences

_MODELS_OF_A_STUDY = 4
_OF_EACH_OUTCOME = 3
_MOST_ITEMS = 64  # of one sequence
_WIDTH, _GAP = 9.95, 0.06  # inches


def _records(study: StudyResults, profile: ProfileResults) -> list[Record]:
    found = (profile.records.get(run) for run in study.manifest.examples)
    return [
        r for r in found if r and any(s.get("pictures") for s in r.details.get("sequences", []))
    ]


def for_model_flow(profile: ProfileResults) -> Record | None:
    """The record that suits Figure 5 best: a short sequence that can be read on a page."""
    usable = [
        record
        for study in profile.studies
        for record in _records(study, profile)
        if record.details["n"] <= 9
    ]
    return min(usable, key=lambda record: abs(record.details["n"] - 5) // 3, default=None)


def picture(encoded: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]).convert("RGB")


def show(axes: Axes, image: Image.Image, left: float, top: float, height: float) -> None:
    """Put a picture on a `plotting.drawing`."""
    extent = (left, left + height * image.width / image.height, top + height, top)
    axes.imshow(image, extent=extent, interpolation="none", aspect="auto")


def galleries(profile: ProfileResults) -> list[Content]:
    contents: list[Content] = []
    shown: set[str] = set()
    for study in profile.studies:
        records = [record for record in _records(study, profile) if record.run not in shown]
        # One model for each problem comes before a second one for any.
        problems = {(r.details["task"], r.details["n"]): r for r in reversed(records)}
        records.sort(key=lambda r: problems[r.details["task"], r.details["n"]] is not r)
        for number, record in enumerate(records[:_MODELS_OF_A_STUDY], start=1):
            shown.add(record.run)
            contents.append(_gallery(f"sequences_{study.name}_{number}", record, profile))
        if len(records) > _MODELS_OF_A_STUDY:
            contents.append(
                f"“{study.title}” has examples of {len(records)} models; these are the first."
            )
    return contents


def _gallery(name: str, record: Record, profile: ProfileResults) -> Figure:
    sequences, n = record.details["sequences"], record.details["n"]
    right = [example for example in sequences if example["correct"]][:_OF_EACH_OUTCOME]
    wrong = [example for example in sequences if not example["correct"]][:_OF_EACH_OUTCOME]
    first = picture(sequences[0]["pictures"][0])
    tiles = record.details["task"].endswith("_fragments") and math.isqrt(n) ** 2 == n
    shown = min(n, _MOST_ITEMS)
    height = 1.05 / math.isqrt(n) if tiles else 0.26 if first.width > 2 * first.height else 0.5
    pitch = (height * first.width / first.height + _GAP, height + 0.2)
    across = math.isqrt(n) if tiles else max(1, min(n, int(_WIDTH / pitch[0])))
    box = (across * pitch[0] + 0.3, math.ceil(shown / across) * pitch[1] + 0.3)
    examples = [*right, *wrong]
    columns = max(1, min(len(examples), int(_WIDTH / box[0])))
    if not tiles and columns > 1:
        columns = 2 if right and wrong else 1
    if columns == 2 and len(right) == len(wrong):
        examples = [example for pair in zip(right, wrong, strict=True) for example in pair]

    canvas, axes = plotting.drawing(columns * box[0], math.ceil(len(examples) / columns) * box[1])
    for index, example in enumerate(examples):
        corner = (index % columns * box[0] + 0.15, index // columns * box[1] + 0.25)
        _draw(axes, example, corner, across, pitch, height)
        canvas.boxes.append((index % columns * box[0], index // columns * box[1], *box))

    source = profile.records.get(record.settings.get("of", ""))
    failures = plural(len(wrong), "failure") if wrong else "no failure, as the record holds none"
    caption = (
        "Each is shown in the predicted order, with the true key under each item, in red where it "
        f"is out of place. They were picked to show {len(right)} right and {failures}"
    )
    if source and "test_em" in source.metrics:
        caption += f"; this run gets {source.metrics['test_em']:.1f}% of test sequences right"
    if shown < n:
        caption += f". Only the first {shown} of {n} positions are drawn"
    title = label(record.settings, ["task", "n", "method", "scorer", "seed"])
    return plotting.finish(canvas, name, title, f"{caption}.")


def _draw(
    axes: Axes,
    example: Example,
    corner: tuple[float, float],
    across: int,
    pitch: Sequence[float],
    height: float,
) -> None:
    word, colour = ("right", plotting.GOOD) if example["correct"] else ("wrong", plotting.BAD)
    axes.text(corner[0], corner[1] - 0.06, word, color=colour, weight="bold", size=7.5)
    orders = zip(example["predicted_order"], example["true_order"], strict=True)
    for position, (item, true_item) in enumerate(itertools.islice(orders, _MOST_ITEMS)):
        left = corner[0] + position % across * pitch[0]
        top = corner[1] + position // across * pitch[1]
        show(axes, picture(example["pictures"][item]), left, top, height)
        style = {} if item == true_item else {"color": plotting.BAD, "weight": "bold"}
        middle, key = left + (pitch[0] - _GAP) / 2, f"{example['keys'][item]:.7g}"
        axes.text(middle, top + height + 0.125, key, style, ha="center", size=7)
