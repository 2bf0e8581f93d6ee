"""The runs of one study, and its manifest."""

from dataclasses import replace
from pathlib import Path

from sortsweep.data import Prepared
from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.cell_plan import CellPlan, History
from sortsweep.planning.datasets import Available
from sortsweep.planning.jobs import Job, Records, make_job
from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.studies import Cell, Study, Where


class StudyPlan:
    def __init__(
        self,
        study: Study,
        data: Available,
        records: Records,
        where: Where,
        last: Manifest | None,
        *,
        is_run: bool,
    ) -> None:
        """`last` is its manifest from the last time, and `is_run` says that it is run again now."""
        self.study, self._records = study, records
        before = {_place(cell): cell for cell in (last.cells if last else [])}
        self.cells = cells = [
            self._plan_cell(cell, before.get(_place(cell)), data, where, is_run)
            for cell in study.cells
        ]
        shown = study.examples
        self.showcases = [
            cell_plan
            for cell_plan in cells
            if shown and shown.matches(cell_plan.cell.axes, cell_plan.cell.settings)
        ]

    def example_job(self, cell_plan: CellPlan) -> Job | None:
        """The job that shows the predictions of the cell's first run, once it has weights."""
        source = next(iter(cell_plan.finals.values()), None)
        record = self._records[source.run] if source else None
        if source is None or record is None or record.outcome != "finished":
            return None
        settings = source.settings | {"of": source.run}
        label = f"examples of {source.label}"
        job = make_job(KINDS["examples"], settings, cell_plan.data, self.study.name, label)
        if self._records.done(job) or self._records.store.weights_path(source.run).is_file():
            return replace(job, weights_of=source.run)
        return None

    def manifest(self, profile: str) -> Manifest:
        study = self.study
        return Manifest(
            study=study.name,
            file=study.file,
            profile=profile,
            kind=study.kind.name,
            title=study.title,
            table=study.table,
            extends=study.extends,
            replicate=study.kind.replicate,
            axes=study.axes,
            cells=[cell_plan.manifest_cell() for cell_plan in self.cells],
            examples=[
                job.run for cell_plan in self.showcases if (job := self.example_job(cell_plan))
            ],
        )

    def _plan_cell(
        self, cell: Cell, before: ManifestCell | None, data: Available, where: Where, is_run: bool
    ) -> CellPlan:
        runs = [*before.runs, before.earlier_run] if before else []
        record = next((found for run in runs if run and (found := self._records[run])), None)
        # What was trained stays shown and needed, though no more of it can be trained here.
        is_frozen = bool(cell.skipped_here and record)
        cell = replace(cell, skipped=None) if is_frozen else cell
        need = self.study.kind.data(cell.settings)
        prepared, fault = (data.get(need), data.faults.get(need)) if need else (None, None)
        unchecked = None
        earlier = record.data if record else None
        is_absent = not (prepared or fault or cell.skipped)
        if need and is_absent and earlier and earlier["name"] == need.name:
            # Its settings and code can still be checked, by naming its runs after their old data.
            prepared = Prepared(need.name, earlier["digest"], earlier["facts"], Path(), ())
            unchecked = f"the data set {need.name} is not prepared on this machine"
        left_out = bool(before and before.left_out and not is_run)
        history = History(record, left_out, unchecked, fault)
        plan = CellPlan(self.study, cell, prepared, self._records, where, history)
        plan.seeds = [] if is_frozen else plan.seeds
        return plan


def _place(cell: Cell | ManifestCell) -> object:
    return cell.baseline, frozenset(cell.axes.items())
