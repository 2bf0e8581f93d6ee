"""Whether a cell has learned enough to be evidence. Only validation scores decide that."""

import math
import statistics
from collections.abc import Iterable

from sortsweep.store.results import CellResult

NOT_LEARNED = "not learned"
_LEAST_GAIN = 0.1  # the paper's weakest cell has 0.19
_STANDARD_ERRORS = 3
_FLOOR = 1.0  # of acc_em; it is also the margin of the paper's central claim
RULE = (
    "A cell has not learned, and supports no claim, if its validation acc_ew is less than "
    f"{_LEAST_GAIN:.0%} of the way from guessing (100/n) to 100, or within {_STANDARD_ERRORS} "
    "standard errors of guessing."
)
FLOOR_RULE = (
    f"A difference in acc_em is left out if none of its cells reaches {_FLOOR:g} on validation, "
    "or the lead that is claimed, since cells that all fail are bound to look alike."
)


def has_learned(result: CellResult) -> bool | None:
    """None if the cell has no result, or is of a task that has no known level of chance."""
    record = next(iter(result.finished.values()), None)
    if record is None or "valid_ew" not in record.metrics or "n" not in record.settings:
        return None
    # A random order of any length has one item in its place on average, with a variance of one.
    chance = 100 / record.settings["n"]
    error = chance / math.sqrt(record.settings.get("valid_sequences", math.inf))
    needed = max(_LEAST_GAIN * (100 - chance), _STANDARD_ERRORS * error)
    return bool(statistics.fmean(result.values("valid_ew").values()) - chance >= needed)


def at_the_floor(results: Iterable[CellResult], lead: float = 0.0) -> bool:
    """Whether all of them get so few sequences entirely right that no such lead could show."""
    return all(result.means.get("valid_em", math.inf) < max(_FLOOR, lead) for result in results)
