"""Ask Optuna for a search's next batch. The answer depends on the history alone."""

import random
import warnings

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState, create_trial

from sortsweep.planning.tuning import Candidate
from sortsweep.settings.values import Settings
from sortsweep.studies import Range, Search

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def suggest(search: Search, history: list[Candidate], start: Settings) -> list[Settings]:
    """A whole batch. The first one begins with the cell's own values, where they are in range."""
    space, seed = _distributions(search.space), (search.seed * 100_003 + len(history)) % 2**32
    sampler = optuna.samplers.TPESampler(
        seed=seed,
        n_startup_trials=max(4, search.batch),
        multivariate=True,
        constant_liar=True,  # spreads a batch out
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    # Optuna takes no trial from outside the ranges, as an earlier round may have.
    inside = (c for c in history if all(search.space[k].holds(v) for k, v in c.values.items()))
    study.add_trials(_as_trial(candidate, space) for candidate in inside)
    if not history:
        own = {k: start[k] for k, r in search.space.items() if k in start and r.holds(start[k])}
        study.enqueue_trial(own)
    tried, draws = [candidate.values for candidate in history], random.Random(seed)
    for _ in range(search.batch):
        tried.append(_untried(study.ask(space).params, tried, search, draws))
    return tried[len(history) :]


def _untried(
    values: Settings, tried: list[Settings], search: Search, draws: random.Random
) -> Settings:
    """These values, rounded. A repeat would be the same run, so it gives way to a random point."""
    seen = {frozenset(each.items()) for each in tried}
    # So many draws miss the last point of a finite space with a chance of e^-20.
    for _ in range(20 * (len(seen) + 1)):
        values = search.applying({key: _rounded(r, values[key]) for key, r in search.space.items()})
        if frozenset(values.items()) not in seen:
            return values
        values = {key: _drawn(r, draws) for key, r in search.space.items()}
    return tried[-1]


def _drawn(found: Range, draws: random.Random) -> object:
    if found.scale == "choice":
        return draws.choice(found.values)
    low, high = found.values
    if found.whole:
        return draws.randint(low, high)
    return (
        low * (high / low) ** draws.random() if found.scale == "log" else draws.uniform(low, high)
    )


def importance(search: Search, history: list[Candidate], step: int) -> dict[str, float]:
    """Each setting's share (fANOVA) of the scores at `step`, which every trial reached."""
    scored = [candidate for candidate in history if step in candidate.scores]
    space = _distributions(
        {
            key: found
            for key, found in search.explored().items()
            if all(key in c.values and found.holds(c.values[key]) for c in scored)
        }
    )
    if not space or len({candidate.scores[step] for candidate in scored}) < 3:
        return {}
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        create_trial(
            params={k: c.values[k] for k in space}, distributions=space, value=c.scores[step]
        )
        for c in scored
    )
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=search.seed)
    shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {key: round(float(share), 4) for key, share in shares.items()}


def _distributions(ranges: dict[str, Range]) -> dict[str, BaseDistribution]:
    space: dict[str, BaseDistribution] = {}
    for key, found in ranges.items():
        if found.scale == "choice":
            space[key] = CategoricalDistribution(found.values)
        else:
            numeric = IntDistribution if found.whole else FloatDistribution
            space[key] = numeric(found.values[0], found.values[1], log=found.scale == "log")
    return space


def _as_trial(candidate: Candidate, space: dict[str, BaseDistribution]) -> FrozenTrial:
    # TPE ranks pruned trials below complete ones, by how far they came and then by score.
    complete = not (candidate.stopped or candidate.diverged)
    return create_trial(
        state=TrialState.COMPLETE if complete else TrialState.PRUNED,
        params=candidate.values,
        distributions={key: space[key] for key in candidate.values},
        value=max(candidate.scores.values()) if complete else None,
        intermediate_values={} if candidate.diverged else candidate.scores,
    )


def _rounded(found: Range, value: float) -> float:
    """Three digits, so that a winner can be typed into a study and gives the same run."""
    if found.scale == "choice" or found.whole:
        return value
    low, high = found.values
    narrow = high - low < 0.1 * max(abs(low), abs(high))
    return value if narrow else float(min(max(float(f"{value:.3g}"), low), high))
