"""Replay one cell's search from the records, as far as they go.

Trials are suggested in batches of a fixed size and judged on recorded validation curves alone.
Neither the order in which results arrive nor an interruption can therefore change a search.
"""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Protocol

from sortsweep.experiments.kind import Kind
from sortsweep.files import write_atomically
from sortsweep.planning.jobs import Job, Records
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import SearchSummary, SearchTrial
from sortsweep.store.naming import digest
from sortsweep.store.records import DamagedFile, read_versioned
from sortsweep.studies import Search
from sortsweep.training.recipe import Recipe

FORMAT = 1


@dataclass
class Candidate:
    values: Settings
    job: Job
    scores: dict[int, float] = field(default_factory=dict)  # at each rung that it has passed
    stopped: bool = False
    diverged: bool = False


class Sampler(Protocol):
    """What chooses a search's trials. Its answers must depend on their arguments alone."""

    def suggest(self, search: Search, history: list[Candidate], start: Settings) -> list[Settings]:
        """A whole batch. The first begins with the cell's own values, where they are in range."""

    def importance(self, search: Search, history: list[Candidate], step: int) -> dict[str, float]:
        """Each setting's share of the variation in the scores at `step`."""


@dataclass
class _Log:
    """Optuna's answers, kept so that neither a rerun nor an upgrade has to ask again."""

    suggestions: list[Settings] = field(default_factory=list)
    importance: dict[str, dict[str, float]] = field(default_factory=dict)  # by number of trials


class Tuning:
    """
    Attributes:
        pending: The jobs that the search is waiting for.
        winner: The best values, once it has ended.
    """

    def __init__(
        self,
        search: Search,
        kind: Kind,
        settings: Settings,
        job_for: Callable[[Settings, Settings], Job],
        records: Records,
    ) -> None:
        self.search, self._objective = search, kind.objective(settings)
        self._job_for, self._records = job_for, records
        self.settings = shortened(search, kind, settings)
        self._rungs = _rung_steps(search, self.settings)
        self._rounds = search.rounds()
        self.log_names = _log_names(self._rounds, job_for(self.settings, {}).run)
        self._logs = list(map(self._read_log, self.log_names))
        self.candidates: list[Candidate] = []  # of whole batches
        self._open: list[Candidate] = []  # of the batch under way
        self.pending: list[Job] = []
        self.winner: Settings | None = None

    def advance(self, sampler: Callable[[], Sampler] | None) -> None:
        """Go on until a record is missing, or a suggestion is and there is no sampler."""
        while len(self.candidates) < self.search.trials:
            self._open = self._open or self._next_batch(sampler)
            self.pending = self._judge(self._open)
            if self.pending or not self._open:
                return
            self.candidates += self._open
            self._open = []
        last = self._rungs[-1]
        # If every trial diverged, the final runs show it on the starting point.
        best = max(self.candidates, key=lambda c: c.scores.get(last, -math.inf))
        self.winner = self._completed(best, self.search).values
        if sampler and str(self.search.trials) not in self._logs[-1].importance:
            history = [self._completed(each, self.search) for each in self.candidates]
            shares = sampler().importance(self.search, history, self._rungs[0])
            self._logs[-1].importance[str(self.search.trials)] = shares
            self._write_log(-1)

    @property
    def trials_done(self) -> int:
        judged = (c.stopped or self._records.done(c.job) for c in self._open)
        return len(self.candidates) + sum(judged)

    @property
    def expected_share(self) -> float:
        """Of its steps, the share that an average trial is given."""
        factor = self.search.halving.factor if self.search.halving else 1
        spans = zip([0, *self._rungs], self._rungs, strict=False)
        steps = sum((end - start) / factor**rung for rung, (start, end) in enumerate(spans))
        return float(steps / self._rungs[-1])

    def summary(self) -> SearchSummary:
        trials = []
        for candidate in [*self.candidates, *self._open]:
            steps = max(candidate.scores, default=0)
            score = None if candidate.diverged else candidate.scores.get(steps)
            values = self._completed(candidate, self.search).values
            trials.append(SearchTrial(candidate.job.run, values, steps, score, candidate.stopped))
        return SearchSummary(
            space={key: {r.scale: list(r.values)} for key, r in self.search.explored().items()},
            budget=self.search.trials,
            steps=self._rungs[-1],
            seed=self.search.seed,
            objective=self._objective,
            halving=asdict(self.search.halving) if self.search.halving else None,
            trials=trials,
            winner=self.winner,
            importance=self._logs[-1].importance.get(str(self.search.trials), {}),
        )

    def _next_batch(self, sampler: Callable[[], Sampler] | None) -> list[Candidate]:
        done = len(self.candidates)
        index, search = next((i, s) for i, s in enumerate(self._rounds) if done < s.trials)
        log, start = self._logs[index], done - search.trials_before
        if len(log.suggestions) <= start and sampler:
            history = [self._completed(each, search) for each in self.candidates]
            log.suggestions += sampler().suggest(search, history, self.settings)
            self._write_log(index)
        batch = log.suggestions[start : start + min(search.batch, search.trials - done)]
        return [Candidate(values, self._job_for(self.settings, values)) for values in batch]

    def _completed(self, candidate: Candidate, search: Search) -> Candidate:
        """With the values that it had for the settings that only a later round searches."""
        return replace(candidate, values=search.applying(self.settings | candidate.values))

    def _judge(self, batch: list[Candidate]) -> list[Job]:
        """Take the batch up the rungs, and return the jobs that it cannot go on without."""
        alive = batch
        for step in self._rungs:
            is_last = step == self._rungs[-1]
            jobs = [candidate.job.until(None if is_last else step) for candidate in alive]
            if missing := [job for job in jobs if not self._records.done(job)]:
                return missing
            for candidate in alive:
                self._score(candidate, step)
            alive = [candidate for candidate in alive if not candidate.diverged]
            if self.search.halving and not is_last:
                # Among the best of its batch, which bounds the cost, and among the best so far,
                # so that a poor batch is stopped whole.
                kept = self._leaders(batch, step) & self._leaders([*self.candidates, *batch], step)
                for candidate in alive:
                    candidate.stopped = id(candidate) not in kept
                alive = [candidate for candidate in alive if not candidate.stopped]
        return []

    def _leaders(self, candidates: list[Candidate], step: int) -> set[int]:
        assert self.search.halving is not None
        rivals = sorted((c for c in candidates if step in c.scores), key=lambda c: -c.scores[step])
        return {id(c) for c in rivals[: math.ceil(len(rivals) / self.search.halving.factor)]}

    def _score(self, candidate: Candidate, step: int) -> None:
        record = self._records[candidate.job.run]
        assert record is not None
        # Later points are left out, so it does not matter how far the run has gone since.
        seen = [point for point in record.curve if point["step"] <= step]
        if seen and seen[-1]["step"] == step:
            candidate.scores[step] = max(point[self._objective] for point in seen)
        else:
            candidate.diverged = True

    def _read_log(self, name: str) -> _Log:
        path = self._records.store.path(name)
        try:
            content = read_versioned(path, FORMAT)
        except FileNotFoundError:
            return _Log()
        except DamagedFile as error:
            self._records.store.warn_once(path, f"{error} The search is worked out again.")
            return _Log()
        return _Log(content["suggestions"], content["importance"])

    def _write_log(self, index: int) -> None:
        content = json.dumps({"format": FORMAT, **asdict(self._logs[index])})
        write_atomically(self._records.store.folder / self.log_names[index], content.encode())


def _log_names(rounds: list[Search], start: str) -> list[str]:
    """Each round's file, named after all that decides its suggestions."""
    names: list[str] = []
    for search in rounds:
        # Without its own budget, so that a larger one goes on from the same first trials.
        identity = {"start": start, **asdict(replace(search, earlier=None)), "trials": None}
        del identity["earlier"]
        identity["space"] = {
            key: {name: value for name, value in asdict(found).items() if value != {}}
            for key, found in search.space.items()
        }
        after = {"after": [names[-1], search.trials_before]} if search.earlier else {}
        names.append(f"searches/{digest(identity | after)}.json")
    return names


def shortened(search: Search, kind: Kind, settings: Settings) -> Settings:
    """A cell's settings as its search trains them: fewer steps, on the search's own seed."""
    scaled = {
        key: max(1, round(settings[key] * search.fraction))
        for key, setting in kind.settings.items()
        if setting.counts_steps and key in settings
    }
    return settings | scaled | {kind.replicate: search.seed}


def _rung_steps(search: Search, settings: Settings) -> list[int]:
    """The steps at which trials are compared: evaluations, the last of them the run's end."""
    steps = Recipe.of(settings).evaluation_steps()
    if search.halving is None:
        return steps[-1:]
    shares = (search.halving.factor**-rung for rung in range(search.halving.rungs))
    return sorted({steps[max(1, round(len(steps) * share)) - 1] for share in shares})
