"""The runs of one study, and its manifest."""

from dataclasses import replace
from functools import cache

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.jobs import Job, Records, make_job
from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.studies import Study


class StudyPlan:
    def __init__(self, study: Study, cells: list[CellPlan], records: Records) -> None:
        self.study, self.cells, self._records = study, cells, records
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

        @cache
        def stored() -> list[ManifestCell]:
            manifest = self._records.store.manifest(profile, study.name)
            return manifest.cells if manifest else []

        return Manifest(
            study=study.name,
            profile=profile,
            kind=study.kind.name,
            title=study.title,
            table=study.table,
            extends=study.extends,
            replicate=study.kind.replicate,
            axes=study.axes,
            cells=[cell_plan.manifest_cell(stored) for cell_plan in self.cells],
            examples=[
                job.run for cell_plan in self.showcases if (job := self.example_job(cell_plan))
            ],
        )
