"""Sum up in a few sentences how a table's cells were trained."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from sortsweep.planning.notices import budget
from sortsweep.report.names import joined, listed, sentence
from sortsweep.store.results import CellResult
from sortsweep.text import plural, setting_text

_NUMBER = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+|/[1-9]\d*)?)")
_ALSO_STATED = {"lr": "learning rate", "weight_decay": "weight decay"}

Wording = tuple[str, ...]  # of a reduction, without its numbers


def span(numbers: Iterable[str]) -> str:
    """Such as "20", "10 or 20" or "4 to 20"."""
    found = sorted(set(numbers), key=lambda text: Fraction(text.replace(",", "")))
    return " or ".join(found) if len(found) < 3 else f"{found[0]} to {found[-1]}"


def _wording(reduction: str) -> Wording:
    return tuple(_NUMBER.split(reduction)[::2])


def merged(reductions: Iterable[str]) -> str:
    """A list of them, in which those that differ only in their numbers are one phrase."""
    alike: dict[Wording, list[list[str]]] = {}
    for reduction in reductions:
        alike.setdefault(_wording(reduction), []).append(_NUMBER.split(reduction))
    return listed(
        "".join(span(each) if i % 2 else each[0] for i, each in enumerate(zip(*uses, strict=True)))
        for uses in alike.values()
    )


class Recipe:
    """What a table's cells share goes under the table, and what they do not goes into the cell."""

    def __init__(self, results: Sequence[CellResult]) -> None:
        self._results = results
        self._reduced = [result for result in results if result.cell.reductions]
        self._uses: dict[Wording, list[str]] = {}
        for result in self._reduced:
            for reduction in result.cell.reductions:
                self._uses.setdefault(_wording(reduction), []).append(reduction)

    def _phrase(self, wording: Wording) -> str:
        return merged(self._uses[wording])

    def _is_shared(self, wording: Wording) -> bool:
        return len(self._uses[wording]) >= len(self._reduced)

    def footnote(self, result: CellResult) -> str:
        """The cell's reductions that some other reduced cell lacks."""
        own = [w for w in map(_wording, result.cell.reductions) if not self._is_shared(w)]
        return f"Reduced: {listed(map(self._phrase, own))}" if own else ""

    def detail(self, result: CellResult) -> str:
        """Its steps and seeds, as far as the table's cells differ in them."""
        steps, parts = result.cell.settings.get("steps"), []
        if steps and any(r.cell.settings.get("steps") != steps for r in self._results):
            parts.append(plural(steps, "step"))
        done, planned = len(result.finished), len(result.cell.seeds)
        if done < planned:
            parts.append(f"{done} of {plural(planned, 'seed')}")
        elif any(len(r.finished) != done for r in self._results):
            parts.append(plural(done, "seed"))
        if result.diverged:
            parts.append(f"{len(result.diverged)} diverged")
        if result.cell.reductions and len(self._reduced) < len(self._results):
            parts.append("reduced")
        return ", ".join(parts)

    def notes(self, axes: Sequence[str] = ()) -> list[str]:
        """`axes` are the settings that the table's rows and columns already state."""
        return [self._protocol(axes), f"{self._seeds()} {self._tuning()}"] if self._results else []

    def _protocol(self, axes: Sequence[str]) -> str:
        reduced, total = len(self._reduced), len(self._results)
        if not reduced:
            return "Our cells ran at the paper's full length and size."
        phrases = [self._phrase(wording) for wording in self._uses if self._is_shared(wording)]
        stated = []
        for key, name in _ALSO_STATED.items():
            settings = (result.cell.settings for result in self._reduced)
            values = [setting_text(each[key]) for each in settings if key in each]
            stated += [f"a {name} of {span(values)}"] if values and key not in axes else []
        which = "Our cells" if reduced == total else f"{reduced} of our {total} cells"
        how = f": {listed(phrases)}" if phrases else ""
        also = f" They trained with {joined(stated)}." if stated else ""
        return sentence(f"{which} ran on a reduced protocol, which is not judged{how}") + also

    def _seeds(self) -> str:
        counts = sorted(Counter(len(result.finished) for result in self._results).items())[::-1]
        if len(counts) == 1:
            return f"Each cell has {plural(counts[0][0], 'seed')}."
        parts = (f"{seeds} in {plural(cells, 'cell')}" for seeds, cells in counts)
        return f"Seeds: {joined(parts)}."

    def _tuning(self) -> str:
        tuned = [budget(result.cell) for result in self._results if result.cell.search]
        if not tuned:
            return "No cell was tuned."
        if len(tuned) == len(self._results):
            return f"Each was tuned on validation, with {listed(tuned, ' or ')}."
        return f"Only {len(tuned)} of them had a search, with {listed(tuned, ' or ')}."
