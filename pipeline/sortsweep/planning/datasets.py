"""The data sets that studies need."""

from pathlib import Path
from typing import Any, Literal

from sortsweep import data
from sortsweep.data.need import DataNeed
from sortsweep.errors import UserError
from sortsweep.planning.workspace import Workspace
from sortsweep.studies import EVERYTHING, Study, Where
from sortsweep.studies.project import Project


def needs(studies: list[Study], where: Where) -> list[DataNeed]:
    found = (
        study.kind.data(cell.settings)
        for study in studies
        for cell in study.cells
        if study.chosen_seeds(cell, where)
    )
    return [need for need in dict.fromkeys(found) if need]


class Available(dict[DataNeed, data.Prepared]):
    """The data sets that are prepared. `faults` says why some others could not be."""

    def __init__(self) -> None:
        super().__init__()
        self.faults: dict[DataNeed, str] = {}


def gather(
    project: Project,
    studies: list[Study],
    where: Where,
    prepare: Literal["all", "local", "readable", "none"],
) -> Available:
    """Prepare what the chosen cells need, and add what is already there for the other cells.

    A data set behind earlier results is read again if its files have changed, even for cells that
    were not chosen: only its content tells whether those results still stand.

    Args:
        prepare: Which of the chosen cells' data sets to prepare. "local" leaves out downloads, and
            "readable" takes those whose files are here, and raises no error.
    """
    workspace, found = Workspace(project), Available()
    chosen = needs(studies, where) if prepare in ("all", "local") else []
    run_before = [s for s in studies if workspace.has_run and s.name in workspace.studies()]
    checked = needs(studies if prepare == "readable" else run_before, EVERYTHING)
    for need in needs(studies, EVERYTHING):
        arguments = (need, options(project, need), _base(project, need))
        if need in chosen and (prepare == "all" or not data.needs_download(*arguments)):
            found[need] = data.prepare(*arguments)  # which also repeats its warnings
        elif earlier := data.find(*arguments, with_arrays=need in chosen):
            found[need] = earlier
        elif need in checked and data.has_source(*arguments):
            try:
                found[need] = data.prepare(*arguments)
            except UserError as error:
                found.faults[need] = f"the data set {need.name} cannot be read now: {error}"
    return found


def _base(project: Project, need: DataNeed) -> Path:
    """A DVC experiment reads its own version of a file that git or DVC has put into its copy."""
    source = options(project, need)["source"]
    in_copy = not Path(source).expanduser().is_absolute() and (project.folder / source).exists()
    return (
        project.folder if in_copy and source not in ("download", "mlxtend") else project.main_folder
    )


def options(project: Project, need: DataNeed) -> dict[str, Any]:
    return project.profile.data.get(need.name) or data.parse_options(need.name, {})
