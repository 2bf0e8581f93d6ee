"""Set our cells beside the paper's, and say whether each is reproduced."""

import math
from dataclasses import dataclass, field
from typing import Literal

from sortsweep.report.evidence.published import PaperTable, Place, Published, paper_tables
from sortsweep.report.results import ProfileResults, StudyResults, settings_of
from sortsweep.settings.values import Settings
from sortsweep.store.departures import Departure
from sortsweep.store.manifests import ManifestCell
from sortsweep.store.results import CellResult, summarise_cell

MARGIN = 1.0  # points of accuracy that count as no difference

Agreement = Literal["reproduced", "lower", "higher", "not comparable"]
Accuracy = Literal["em", "ew"]


@dataclass(frozen=True)
class PaperCell:
    """One cell of a paper's table, with whatever we and the paper have for it.

    Attributes:
        study: Empty if no study has the cell. Its result then says why.
        rivals: Other studies' results for the same cell, such as one on a shorter schedule.
    """

    table: PaperTable
    settings: Settings
    published: Published | None
    study: str
    result: CellResult
    rivals: list[CellResult] = field(default_factory=list)

    def departures(self) -> list[Departure]:
        """From the settings that the paper states for this very cell, once it has been run."""
        stated = self.published.settings if self.published and self.result.started else {}
        found = (Departure(key, self.settings.get(key, "–"), v) for key, v in stated.items())
        return [each for each in found if each.ours != each.papers]

    @property
    def judged(self) -> bool:
        return self.agreement() not in (None, "not comparable")

    def gap(self, accuracy: Accuracy) -> float:
        """Ours less the published one, for a cell that has both."""
        assert self.published is not None
        theirs = {"em": self.published.acc_em, "ew": self.published.acc_ew}
        return round(self.result.means[f"test_{accuracy}"] - theirs[accuracy], 6)

    def agrees_in(self, accuracy: Accuracy) -> bool:
        deviation = self.result.deviations.get(f"test_{accuracy}", 0)
        return abs(self.gap(accuracy)) <= max(MARGIN, 2 * deviation)

    def agreement(self) -> Agreement | None:
        if not self.result.started:
            return None
        if (
            self.published is None
            or self.result.cell.departures
            or self.result.diverged
            or self.departures()
            or len(self.result.finished) < min(2, self.table.seeds)
        ):
            return "not comparable"
        for accuracy in ("em", "ew"):
            if not self.agrees_in(accuracy):
                return "higher" if self.gap(accuracy) > 0 else "lower"
        return "reproduced"


@dataclass(frozen=True)
class Reproduction:
    """One table of the paper.

    Attributes:
        cells: The paper's, and those of any further row or column that a study adds.
        others: Cells of its studies that do not fit its layout.
    """

    table: PaperTable
    cells: dict[Place, PaperCell]
    others: list[StudyResults]

    def started(self) -> list[CellResult]:
        return [cell.result for cell in self.cells.values() if cell.result.started]


def fills_paper_table(study: StudyResults) -> bool:
    manifest = study.manifest
    return manifest.kind == "sorting" and manifest.table in paper_tables() and not manifest.extends


def reproductions(profile: ProfileResults) -> dict[str, Reproduction]:
    return {number: _reproduce(table, profile) for number, table in paper_tables().items()}


def _precedence(result: CellResult) -> tuple[int, ...]:
    """A place goes to a cell that has been run, and then to the nearest to the paper's protocol."""
    cell = result.cell
    steps = cell.settings.get("steps", 0) if cell.departures else 0
    within = cell.settings.get("attention") == "within"
    nearness = len(cell.departures), within, -steps, cell.search is None
    return cell.skipped is not None, not result.started, *nearness


def _reproduce(table: PaperTable, profile: ProfileResults) -> Reproduction:
    published = {table.place(value.settings): value for value in table.values}
    cells: dict[Place, PaperCell] = {}
    others: dict[str, list[CellResult]] = {}

    studies = [s for s in profile.studies if fills_paper_table(s)]
    studies = [s for s in studies if s.manifest.table == table.number]
    # A copy of the table's study must not displace an original that is as good.
    studies.sort(key=lambda study: study.name != f"table{table.number}")
    candidates = [(study.name, result) for study in studies for result in study.results]
    for study, result in sorted(candidates, key=lambda pair: _precedence(pair[1])):
        settings = settings_of(result)
        if "lr" in settings:  # it is missing while a search looks for it
            settings["log10_lr"] = round(math.log10(settings["lr"]), 2)
        place = table.place(settings)
        needed = table.settings(place).items()
        fits = all(key == "attention" or (key, value) in settings.items() for key, value in needed)
        if fits and place not in cells:
            cells[place] = PaperCell(table, settings, published.get(place), study, result)
        elif not (fits and result.cell.skipped):
            others.setdefault(study, []).append(result)
            if fits:
                cells[place].rivals.append(result)

    why = f"no study of Table {table.number} has been run in the {profile.name} profile"
    if studies:
        why = f"not among the cells of {', '.join(study.name for study in studies)}"
    absent = summarise_cell(ManifestCell({}, {}, [], [], skipped=why), "seed", {})
    for place in table.places():
        value = published.get(place)
        settings = table.settings(place) | (value.settings if value else {})
        cells.setdefault(place, PaperCell(table, settings, value, "", absent))

    rows, columns = table.axes(list(cells))
    return Reproduction(
        table,
        {r + c: cells[r + c] for r in rows for c in columns if r + c in cells},
        [StudyResults(s.manifest, others[s.name]) for s in studies if s.name in others],
    )
