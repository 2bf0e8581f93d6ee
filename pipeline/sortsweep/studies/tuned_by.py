"""Give a study's cells the searches of their counterparts in another study."""

from collections.abc import Set
from dataclasses import replace

from sortsweep.experiments.kind import Kind
from sortsweep.settings.values import Settings
from sortsweep.studies.mistakes import Node
from sortsweep.studies.model import Cell, Study
from sortsweep.text import describe


def starting_values(study: Study) -> Settings:
    """A value for each setting that the study searches."""
    pairs = ((c.settings, key) for c in study.cells if c.search for key in c.search.space)
    return {key: settings[key] for settings, key in pairs if key in settings}


def sharing_searches(
    cells: list[Cell], kind: Kind, other: Study, node: Node, written: Set[str]
) -> list[Cell]:
    """A counterpart has the cell's data and method, and its values on all of `other`'s axes."""
    places: dict[tuple[str, ...], dict[tuple[object, ...], list[Cell]]] = {}
    for theirs in other.cells if other.kind is kind else []:
        keys = tuple(dict.fromkeys([*theirs.axes, "method"]))
        places.setdefault(keys, {}).setdefault(_place(theirs, keys, kind), []).append(theirs)

    def tuned(cell: Cell) -> Cell:
        found = [c for keys, by in places.items() for c in by.get(_place(cell, keys, kind), [])]
        found = [c for c in found if len(c.axes) == max(len(each.axes) for each in found)]
        name = describe(cell.axes) or "this study"
        if cell.search:
            node.complain("cannot go with a `search` of the study's own. Keep one of the two.")
        elif len(found) != 1:
            count = "several cells" if found else "no cell"
            node.complain(f"{other.name} has {count} with the task, method and axes of {name}.")
        elif found[0].search:
            cell = _sharing(cell, found[0], other.name, node, written)
        return replace(cell, label=cell.label or found[0].label) if found else cell

    return [cell if cell.baseline or cell.skipped else tuned(cell) for cell in cells]


def _sharing(cell: Cell, theirs: Cell, study: str, node: Node, written: Set[str]) -> Cell:
    assert theirs.search
    for key in theirs.search.space:
        own, start = cell.settings.get(key), theirs.settings.get(key)
        # A copy of the other study may well repeat the value that its search starts from.
        if key in written and own != start:
            node.complain(f"{study} tunes {key}, so it cannot be given another value here.")
        elif own is None and start is not None:
            node.complain(
                f"{study} tunes {key}, which {describe(cell.axes) or 'this'} does not use."
            )
    return replace(cell, search=theirs.search, tuned_on=theirs.settings)


def _place(cell: Cell, keys: tuple[str, ...], kind: Kind) -> tuple[object, ...]:
    return (kind.data(cell.settings), *map((cell.settings | cell.axes).get, keys))
