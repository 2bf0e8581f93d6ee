"""Carry out the runs of a plan. No other package imports Ray or Optuna."""

from sortsweep.planning.tuning import Candidate
from sortsweep.settings.values import Settings
from sortsweep.studies import Search


class OptunaSampler:
    """Imports Optuna only when a search has a question that its stored log cannot answer."""

    def suggest(self, search: Search, history: list[Candidate], start: Settings) -> list[Settings]:
        from sortsweep.running import sampler

        return sampler.suggest(search, history, start)

    def importance(self, search: Search, history: list[Candidate], step: int) -> dict[str, float]:
        from sortsweep.running import sampler

        return sampler.importance(search, history, step)
