"""The runs of one cell: its search, then the winner on every seed."""

from collections.abc import Callable

from sortsweep.data import Prepared
from sortsweep.errors import Invalid, UserError
from sortsweep.planning.jobs import Job, Records, make_job
from sortsweep.planning.tuning import Sampler, Tuning
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import ManifestCell
from sortsweep.studies import Cell, Study, Where
from sortsweep.text import describe


class CellPlan:
    """
    Attributes:
        seeds: Those that this command was asked for; none if the cell is skipped.
        finals: The job of each of the cell's seeds, once its data and settings are known.
    """

    def __init__(
        self, study: Study, cell: Cell, data: Prepared | None, records: Records, where: Where
    ) -> None:
        self.study, self.cell, self.data, self._records = study, cell, data, records
        self.seeds = chosen_seeds(study, cell, where)
        self.settings = cell.settings
        self.finals: dict[int, Job] = {}
        self.tuning: Tuning | None = None
        # Runs are named after their data, so a cell whose data is not prepared has none yet.
        self._nameable = not cell.skipped and (data or not study.kind.data(cell.settings))
        if self._nameable and data:
            try:
                study.kind.check_data(cell.settings, data.facts)
            except Invalid as error:
                raise UserError(f"{study.file}: {error.key or 'task'}: {error}") from error
        if self._nameable and cell.search:
            self.tuning = Tuning(cell.search, study.kind, cell.settings, self._tuning_job, records)

    def advance(self, sampler: Sampler | None) -> None:
        if self.finals or not self._nameable:
            return
        if self.tuning:
            self.tuning.advance(sampler if self.seeds else None)
            if self.tuning.winner is None:
                return
            self.settings = self.cell.settings | self.tuning.winner
        replicate = self.study.kind.replicate
        for seed in self.cell.seeds:
            label = describe(self.cell.axes | {replicate: seed})
            self.finals[seed] = self._job(self.settings | {replicate: seed}, label)

    def pending(self) -> list[tuple[int, Job]]:
        """The jobs that can start now, each with its round: -1 for tuning, then seed by seed."""
        if not self.seeds:
            return []
        if self.tuning and not self.finals:
            return [(-1, job) for job in self.tuning.pending]
        rounds = enumerate(self.finals[seed] for seed in self.seeds if self.finals)
        return [(index, job) for index, job in rounds if not self._records.done(job)]

    @property
    def runs_done(self) -> int:
        return sum(self._records.done(self.finals[seed]) for seed in self.seeds if self.finals)

    @property
    def tuning_runs(self) -> int:
        return self.cell.search.trials if self.cell.search and self.seeds else 0

    @property
    def tuning_done(self) -> int:
        return self.tuning.trials_done if self.tuning and self.seeds else 0

    def work_left(self) -> float:
        """In the kind's units of work, tuning included."""
        runs = float(len(self.seeds) - self.runs_done)
        if self.cell.search:
            share = self.cell.search.fraction * (self.tuning.expected_share if self.tuning else 1)
            runs += (self.tuning_runs - self.tuning_done) * share
        return runs * self.study.kind.work(self.cell.settings)

    def manifest_cell(self, stored: Callable[[], list[ManifestCell]]) -> ManifestCell:
        if not self._nameable and not self.cell.skipped:
            # A store that was copied here without its data keeps what it knew of this cell.
            for old in stored():
                winner = (old.search and old.search.winner) or {}
                planned = (self.cell.axes, self.cell.seeds, self.settings | winner)
                if (old.axes, old.seeds, old.settings) == planned and not old.skipped:
                    return old
        facts = self.data.facts if self.data else {}
        return ManifestCell(
            axes=self.cell.axes,
            settings=self.settings,
            seeds=self.cell.seeds,
            runs=[job.run for job in self.finals.values()],
            skipped=self.cell.skipped,
            reductions=self.study.kind.reductions(self.settings, facts) if self._nameable else [],
            baseline=self.cell.baseline,
            search=self.tuning.summary() if self.tuning else None,
        )

    def _job(self, settings: Settings, label: str) -> Job:
        return make_job(self.study.kind, settings, self.data, self.study.name, label)

    def _tuning_job(self, settings: Settings, values: Settings) -> Job:
        return self._job(settings | values, f"tuning {describe(self.cell.axes | values)}")


def chosen_seeds(study: Study, cell: Cell, where: Where) -> list[int]:
    if cell.skipped:
        return []
    replicate = study.kind.replicate
    return [s for s in cell.seeds if where.matches(cell.axes, cell.settings, {replicate: s})]
