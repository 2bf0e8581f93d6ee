"""Which runs the cells of some studies need, and which of them exist."""

from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.datasets import Available
from sortsweep.planning.jobs import Records
from sortsweep.planning.workspace import Workspace
from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.studies import Cell, Study, Where
from sortsweep.studies.project import Project


class Plan:
    """Every command asks this class. It writes nothing: `running.job_queue` carries a plan out.

    Args:
        where: The runs that the command chose. None is for a command that only looks.
        with_history: Go by what the studies showed when they last ran. Without that, a cell whose
            data is not prepared counts as not done, and none as out of date.
    """

    def __init__(
        self,
        studies: list[Study],
        project: Project,
        data: Available,
        where: Where | None = None,
        *,
        with_history: bool = True,
        records: Records | None = None,
    ) -> None:
        self.studies, self.project, self.store = studies, project, project.store
        self.data = data
        self.records = Records(project.store) if records is None else records
        self.cells_of: dict[str, list[CellPlan]] = {}
        workspace = Workspace(project)
        for study in studies:
            remembers = with_history and not study.is_variant
            last = workspace.last_manifest(study.name) if remembers else None
            before = {_place(cell): cell for cell in (last.cells if last else [])}
            self.cells_of[study.name] = [
                CellPlan(study, cell, before.get(_place(cell)), data, self.records, where)
                for cell in study.cells
            ]
        self.cells = [cell for cells in self.cells_of.values() for cell in cells]

    @property
    def searches(self) -> list[str]:
        """The store's files in which the trials of its searches are kept."""
        return [name for cell in self.cells if cell.tuning for name in cell.tuning.log_names]

    def manifests(self) -> list[Manifest]:
        return list(map(self.manifest, self.studies))

    def manifest(self, study: Study) -> Manifest:
        cells = self.cells_of[study.name]
        return Manifest(
            study=study.name,
            file=study.file,
            profile=self.project.profile.name,
            kind=study.kind.name,
            title=study.title,
            table=study.table,
            extends=study.extends,
            replicate=study.kind.replicate,
            axes=study.axes,
            cells=[cell.manifest_cell() for cell in cells],
            examples=[job.run for cell in cells if (job := cell.example_job())],
        )


def _place(cell: Cell | ManifestCell) -> object:
    return cell.baseline, frozenset(cell.axes.items())
