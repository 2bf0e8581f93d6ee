"""How a table's cells were trained: what they share goes under it, and the rest into them."""

from collections import Counter
from collections.abc import Sequence

from sortsweep.planning.notices import budget
from sortsweep.report.names import joined, listed, sentence
from sortsweep.report.sections.entries import seeds_text
from sortsweep.store.departures import Departure, in_words, span
from sortsweep.store.results import CellResult
from sortsweep.text import plural

_ALSO_STATED = {"lr": "learning rate", "weight_decay": "weight decay"}


def _departures(table: Sequence[CellResult], *, shared: bool) -> list[Departure]:
    """Those in the settings that all reduced cells depart in, or else all the others."""
    reduced = [result.cell.departures for result in table if result.cell.departures]
    cells = Counter(each.setting for found in reduced for each in found)
    return [d for found in reduced for d in found if (cells[d.setting] == len(reduced)) == shared]


def footnote(result: CellResult, table: Sequence[CellResult]) -> str:
    """It spans the table's values, so that cells which depart in the same settings share it."""
    settings = {each.setting for each in result.cell.departures}
    own = [each for each in _departures(table, shared=False) if each.setting in settings]
    return f"Reduced: {listed(in_words(own))}" if own else ""


def detail(result: CellResult, table: Sequence[CellResult]) -> str:
    """Its steps, seeds and tuning, as far as the table's cells differ in them."""
    steps, parts = result.cell.settings.get("steps"), []
    if steps and any(other.cell.settings.get("steps") != steps for other in table):
        parts.append(plural(steps, "step"))
    if any(len(other.finished) != len(result.cell.seeds) for other in table):
        parts.append(seeds_text(result))
    if result.cell.search and not all(other.cell.search for other in table):
        parts.append("tuned")
    if result.cell.departures and not all(other.cell.departures for other in table):
        parts.append("reduced")
    return ", ".join(parts)


def notes(table: Sequence[CellResult], axes: Sequence[str]) -> list[str]:
    """`axes` are the settings that the table's rows and columns already state."""
    return [_protocol(table, axes), f"{_seeds(table)} {_tuning(table)}"] if table else []


def _protocol(table: Sequence[CellResult], axes: Sequence[str]) -> str:
    reduced = [result.cell.settings for result in table if result.cell.departures]
    if not reduced:
        return "Our cells ran at the paper's full length and size."
    stated = [
        f"a {name} of {span(values)}"
        for key, name in _ALSO_STATED.items()
        if key not in axes and (values := [each[key] for each in reduced if key in each])
    ]
    share = "Our" if len(reduced) == len(table) else f"{len(reduced)} of our {len(table)}"
    text = f"{share} cells ran on a reduced protocol, which is not judged"
    if shared := listed(in_words(_departures(table, shared=True))):
        text += f": {shared}"
    return sentence(text) + (f" They trained with {joined(stated)}." if stated else "")


def _seeds(table: Sequence[CellResult]) -> str:
    counts = sorted(Counter(len(result.finished) for result in table).items())[::-1]
    if len(counts) == 1:
        return f"Each cell has {plural(counts[0][0], 'seed')}."
    parts = (f"{seeds} in {plural(cells, 'cell')}" for seeds, cells in counts)
    return f"Seeds: {joined(parts)}."


def _tuning(table: Sequence[CellResult]) -> str:
    tuned = [budget(result.cell) for result in table if result.cell.search]
    if not tuned:
        return "No cell was tuned."
    if len(tuned) == len(table):
        return f"Each was tuned on validation, with {listed(tuned, ' or ')}."
    return f"Only those marked “tuned” had a search, with {listed(tuned, ' or ')}."
