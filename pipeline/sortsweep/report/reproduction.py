"""Set our cells beside the paper's, and say whether each is reproduced."""

import math
from dataclasses import dataclass, field
from typing import Literal

from sortsweep.report.campaign import Campaign, StudyResults, settings_of
from sortsweep.report.names import key_name
from sortsweep.report.published import PaperTable, Place, Published, paper_tables
from sortsweep.settings.values import Settings
from sortsweep.store.results import CellResult, Status
from sortsweep.text import setting_text

MARGIN = 1.0  # points of accuracy that count as no difference
_OTHER_ATTENTION = "it attends within the sequence, unlike the paper's released code"

Agreement = Literal["reproduced", "lower", "higher", "not comparable"]
Accuracy = Literal["em", "ew"]


@dataclass(frozen=True)
class Slot:
    """One cell of a paper's table, with whatever we and the paper have for it.

    Attributes:
        rivals: Other studies' results for the same cell, such as one on a shorter schedule.
    """

    table: PaperTable
    settings: Settings
    published: Published | None
    study: str | None
    result: CellResult | None
    why_absent: str
    rivals: list[CellResult] = field(default_factory=list)

    @property
    def status(self) -> Status:
        return self.result.status if self.result else "not_run"

    @property
    def started(self) -> bool:
        return self.result is not None and self.result.started

    @property
    def reason(self) -> str:
        if self.result is None:
            return self.why_absent
        return "; ".join(filter(None, [self.result.reason, *self.departures()]))

    def departures(self) -> list[str]:
        """Where a cell that was run has other settings than the paper states."""
        if self.published is None or not self.started:
            return []
        return [
            _OTHER_ATTENTION
            if key == "attention"
            else f"{key_name(key)} is {setting_text(ours)}, not the paper's {setting_text(stated)}"
            for key, stated in self.published.settings.items()
            if (ours := self.settings.get(key)) != stated
        ]

    @property
    def judged(self) -> bool:
        return self.agreement() not in (None, "not comparable")

    def gap(self, accuracy: Accuracy) -> float:
        """Ours less the published one, for a cell that has both."""
        assert self.result is not None
        assert self.published is not None
        theirs = {"em": self.published.acc_em, "ew": self.published.acc_ew}
        return round(self.result.means[f"test_{accuracy}"] - theirs[accuracy], 6)

    def agrees_in(self, accuracy: Accuracy) -> bool:
        assert self.result is not None
        deviation = self.result.deviations.get(f"test_{accuracy}", 0)
        return abs(self.gap(accuracy)) <= max(MARGIN, 2 * deviation)

    def agreement(self) -> Agreement | None:
        result, published = self.result, self.published
        if result is None or not result.started:
            return None
        if (
            published is None
            or result.cell.reductions
            or result.diverged
            or self.departures()
            or len(result.finished) < min(2, self.table.seeds)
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
        slots: The paper's, and any further row or column that a study adds.
        others: Cells of its studies that do not fit its layout.
    """

    table: PaperTable
    slots: dict[Place, Slot]
    others: list[StudyResults]

    def started(self) -> list[CellResult]:
        return [s.result for s in self.slots.values() if s.result and s.started]


def fills_paper_table(study: StudyResults) -> bool:
    manifest = study.manifest
    return manifest.kind == "sorting" and manifest.table in paper_tables() and not manifest.extends


def reproductions(campaign: Campaign) -> dict[str, Reproduction]:
    studies = list(filter(fills_paper_table, campaign.studies))
    return {
        number: _reproduce(table, [s for s in studies if s.manifest.table == number], campaign)
        for number, table in paper_tables().items()
    }


def with_log_lr(result: CellResult) -> Settings:
    settings = settings_of(result)
    if "lr" not in settings:  # it is still being searched for
        return settings
    return settings | {"log10_lr": round(math.log10(settings["lr"]), 2)}


def _precedence(result: CellResult) -> tuple[bool, bool, int, bool, int]:
    """A place goes to a cell that has been run, and then to the nearest to the paper's protocol."""
    cell = result.cell
    steps = cell.settings.get("steps", 0) if cell.reductions else 0
    within = cell.settings.get("attention") == "within"
    return cell.skipped is not None, not result.started, len(cell.reductions), within, -steps


def _reproduce(table: PaperTable, studies: list[StudyResults], campaign: Campaign) -> Reproduction:
    published = {table.place(value.settings): value for value in table.values}
    fixed = table.fixed()
    slots: dict[Place, Slot] = {}
    others: dict[str, list[CellResult]] = {}

    # A copy of the table's study must not displace an original that is as good.
    studies = sorted(studies, key=lambda study: study.name != f"table{table.number}")
    cells = [(study, result) for study in studies for result in study.results]
    for study, result in sorted(cells, key=lambda pair: _precedence(pair[1])):
        settings = with_log_lr(result)
        place = table.place(settings)
        fits = None not in place and all(settings.get(k) == v for k, v in fixed.items())
        if fits and place not in slots:
            slots[place] = Slot(table, settings, published.get(place), study.name, result, "")
        elif not (fits and result.cell.skipped):
            others.setdefault(study.name, []).append(result)
            if fits:
                slots[place].rivals.append(result)

    why = f"no study of Table {table.number} has been run in the {campaign.profile} profile"
    if studies:
        why = f"not among the cells of {', '.join(study.name for study in studies)}"
    for place in table.places():
        value = published.get(place)
        settings = fixed | dict(zip((*table.rows, *table.columns), place, strict=True))
        stated = value.settings if value else {}
        slots.setdefault(place, Slot(table, settings | stated, value, None, None, why))

    rows, columns = table.axes(list(slots))
    ordered = {r + c: slots[r + c] for r in rows for c in columns if r + c in slots}
    return Reproduction(
        table,
        ordered,
        [StudyResults(s.manifest, others[s.name]) for s in studies if s.name in others],
    )
