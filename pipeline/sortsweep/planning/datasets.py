"""The data sets that studies need."""

from typing import Any, Literal

from sortsweep import data
from sortsweep.data.need import DataNeed
from sortsweep.planning.cell_plan import chosen_seeds
from sortsweep.studies import Study, Where
from sortsweep.studies.project import Project


def needs(studies: list[Study], where: Where) -> list[DataNeed]:
    found = (
        study.kind.data(cell.settings)
        for study in studies
        for cell in study.cells
        if chosen_seeds(study, cell, where)
    )
    return [need for need in dict.fromkeys(found) if need]


def gather(
    project: Project, studies: list[Study], where: Where, prepare: Literal["all", "local"]
) -> dict[DataNeed, data.Prepared]:
    """Prepare what the chosen cells need, and add what is already there for the other cells."""
    chosen = needs(studies, where)
    found = {}
    for need in needs(studies, Where({})):
        arguments = (need, options(project, need), project.home)
        if need in chosen and (prepare == "all" or not data.needs_download(*arguments)):
            found[need] = data.prepare(*arguments)  # which also repeats its warnings
        elif earlier := data.find(*arguments):
            found[need] = earlier
    return found


def options(project: Project, need: DataNeed) -> dict[str, Any]:
    return project.profile.data.get(need.name) or data.parse_options(need.name, {})
