"""The runs of one cell: its search, then the winner on every seed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sortsweep.data import Prepared
from sortsweep.errors import Invalid, UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.changes import changes_since
from sortsweep.planning.datasets import Available
from sortsweep.planning.jobs import Job, Records, make_job
from sortsweep.planning.tuning import Sampler, Tuning
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import ManifestCell
from sortsweep.store.records import Record
from sortsweep.studies import EVERYTHING, Cell, Study, Where
from sortsweep.text import describe


class CellPlan:
    """
    Args:
        before: The cell as it was when its study last ran.
        where: As for `Plan`.

    Attributes:
        seeds: Those that this command was asked for; none if the cell is skipped.
        finals: The job of each of the cell's seeds, once its data and settings are known.
    """

    def __init__(
        self,
        study: Study,
        cell: Cell,
        before: ManifestCell | None,
        data: Available,
        records: Records,
        where: Where | None,
    ) -> None:
        shown = filter(None, [*before.runs, before.earlier_run] if before else [])
        self._earlier = next(filter(None, map(records.__getitem__, shown)), None)
        self.seeds = study.chosen_seeds(cell, where or EVERYTHING)
        is_chosen = self.seeds == cell.seeds if where else not (before and before.left_out)
        self._left_out = not cell.skipped and not is_chosen
        if cell.skipped_here and self._earlier:
            # What was trained stays shown and needed, though no more of it can be trained here.
            cell = replace(cell, skipped=None)
        self.study, self.cell, self.settings, self._records = study, cell, cell.settings, records

        need = study.kind.data(cell.settings)
        self.data = data.get(need) if need else None
        self._data_fault = data.faults.get(need) if need else None
        self._unchecked = None
        earlier = self._earlier.data if self._earlier else None
        is_absent = not (self.data or self._data_fault or cell.skipped)
        if need and is_absent and earlier and earlier["name"] == need.name:
            # Its settings and code can still be checked, by naming its runs after their old data.
            self.data = Prepared(need.name, earlier["digest"], earlier["facts"], Path(), ())
            self._unchecked = f"the data set {need.name} is not prepared on this machine"

        self.finals: dict[int, Job] = {}
        self.tuning: Tuning | None = None
        # Runs are named after their data, so a cell whose data is not prepared has none yet.
        self._nameable = not cell.skipped and (self.data or not need)
        if self._nameable and self.data:
            try:
                study.kind.check_data(cell.settings, self.data.facts)
            except Invalid as error:
                raise UserError(f"{study.file}: {error.key or 'task'}: {error}") from error
        if self._nameable and cell.search:
            start = cell.searched_settings
            self.tuning = Tuning(cell.search, study.kind, start, self._tuning_job, records)
        self.advance(None)

    def advance(self, sampler: Callable[[], Sampler] | None) -> None:
        """Go as far as the records do. Only with a sampler does a search get new trials."""
        if self.tuning:
            self.tuning.advance(sampler if self.seeds else None)
            if self.tuning.winner is None:
                return
            self.settings = self.cell.settings | self.tuning.winner
        if self._nameable and not self.finals:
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
        rounds = [*enumerate(self.finals[seed] for seed in self.seeds if self.finals)]
        rounds += [(0, example)] if (example := self.example_job()) else []
        return [(index, job) for index, job in rounds if not self._records.done(job)]

    def example_job(self) -> Job | None:
        """The job that shows the predictions of the cell's first run, once it has weights."""
        shown, source = self.study.examples, next(iter(self.finals.values()), None)
        if not (shown and source and shown.matches(self.cell.axes, self.cell.settings)):
            return None
        record = self._records[source.run]
        if record is None or record.outcome != "finished":
            return None
        settings, label = source.settings | {"of": source.run}, f"examples of {source.label}"
        job = make_job(KINDS["examples"], settings, self.data, self.study.name, label)
        if self._records.done(job) or self._records.store.own_weights(record):
            return replace(job, weights_of=source.run)
        return None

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
        work = self.study.kind.work
        left = (len(self.seeds) - self.runs_done) * work(self.cell.settings)
        if self.cell.search:
            share = self.cell.search.fraction * (self.tuning.expected_share if self.tuning else 1)
            runs = (self.tuning_runs - self.tuning_done) * share
            left += runs * work(self.cell.searched_settings)
        return left

    def manifest_cell(self) -> ManifestCell:
        facts = self.data.facts if self.data else {}
        earlier = None if self._has_result() or self.cell.skipped else self._earlier
        is_judged = self._nameable and self.study.has_protocol
        return ManifestCell(
            axes=self.cell.axes,
            settings=self.settings,
            seeds=self.cell.seeds,
            runs=[job.run for job in self.finals.values()],
            skipped=self.cell.skipped,
            departures=self.study.kind.departures(self.settings, facts) if is_judged else [],
            baseline=self.cell.baseline,
            search=self.tuning.summary() if self.tuning else None,
            why_missing=None if self.cell.skipped else self._why_missing(),
            left_out=self._left_out,
            earlier_run=earlier.run if earlier else None,
            out_of_date=self._changes_since(earlier) if earlier else None,
            unchecked=self._unchecked,
            label=self.cell.label,
            reference=self.cell.reference,
        )

    def _has_result(self) -> bool:
        return any(self._records.done(job) for job in self.finals.values())

    def _changes_since(self, earlier: Record) -> str | None:
        kind, search = self.study.kind, self.cell.search
        if self._data_fault:
            return self._data_fault
        if not self._nameable:
            return "its data set is not on this machine, so its runs cannot be named"
        ignored = {kind.replicate, *(search.space if search else ())}
        digest = self.data.digest if self.data else None
        found = changes_since(earlier, kind, self.settings, digest, ignored)
        if search and earlier.settings.get(kind.replicate) in self.cell.seeds:
            same_run = earlier.run in (job.run for job in self.finals.values())
            return found or (None if same_run else "its search has changed")
        return found

    def _why_missing(self) -> str | None:
        replicate = self.study.kind.replicate
        jobs = [(f"{replicate} {seed}", job) for seed, job in self.finals.items()]
        if self.tuning and not self.finals:
            jobs = [("a tuning run", job) for job in self.tuning.pending]
        missing = [(label, job) for label, job in jobs if not self._records.done(job)]
        for label, job in missing:
            if event := self._records.what_happened(job):
                return f"{label} {event}"
        if self.finals and not missing:
            return None
        if self._left_out:
            return "the last `sortsweep run` left it out with --where"
        if self.tuning and not self.finals and self.tuning.trials_done:
            return (
                f"its search has done {self.tuning.trials_done} of {self.tuning.search.trials} runs"
            )
        return None

    def _job(self, settings: Settings, label: str) -> Job:
        return make_job(self.study.kind, settings, self.data, self.study.name, label)

    def _tuning_job(self, settings: Settings, values: Settings) -> Job:
        return self._job(settings | values, f"tuning {describe(self.cell.axes | values)}")
