"""What the sections on the Fast Sort slides share."""

from collections.abc import Callable, Sequence

from sortsweep.report.campaign import Campaign, StudyResults, settings_of
from sortsweep.report.document import Block, Entry, Section
from sortsweep.report.entries import status_entry, tested_on, why_no_result
from sortsweep.report.names import label
from sortsweep.report.pivot import varying
from sortsweep.store.results import CellResult
from sortsweep.text import plural

SOURCE = "Fast Sort slides"


def started(study: StudyResults) -> list[CellResult]:
    return [result for result in study.results if result.started]


def shipped(campaign: Campaign, kind: str) -> StudyResults | None:
    """The study that claims are judged from. A user's own studies of its kind only get tables."""
    return next((study for study in campaign.of_kind(kind) if study.name == kind), None)


def block_name(study: StudyResults) -> str:
    return study.name if study.name == study.manifest.kind else f"study_{study.name}"


def section(
    title: str,
    kind: str,
    campaign: Campaign,
    blocks_of: Callable[[StudyResults], list[Block]],
    last: Sequence[Block] = (),
) -> Section:
    """The blocks of each study that has results, and a line on whatever has none."""
    blocks: list[Block] = []
    for study in campaign.of_kind(kind):
        blocks += blocks_of(study) if started(study) else []
        if missing := [result for result in study.results if not result.started]:
            cells = f"{len(missing):,} of the {plural(len(study.results), 'cell')} of {study.name}"
            blocks.append(f"{cells}. {why_no_result(missing)}")
    return Section(title, [*(blocks or [f"Not run. It comes from sweeps/{kind}.yaml."]), *last])


def by_label(study: StudyResults, *without: str) -> dict[str, list[CellResult]]:
    """The started cells, by their method and whichever other axes tell them apart."""
    results = started(study)
    keys = [key for key in varying(results, study.manifest.axes) if key not in without]
    groups: dict[str, list[CellResult]] = {}
    for result in results:
        name = label(settings_of(result), dict.fromkeys(["method", *keys]))
        groups.setdefault(name, []).append(result)
    return groups


def score_entry(result: CellResult | None, metric: str, digits: int) -> Entry:
    """Mean ± deviation, with a footnote if the cell falls short."""
    if result is None:
        return Entry("–", faint=True)
    parts = (figures[metric] for figures in (result.means, result.deviations) if metric in figures)
    text = " ± ".join(f"{part:z.{digits}f}" for part in parts)
    return status_entry(result, text.replace("-", "−"), tested_on(result))
