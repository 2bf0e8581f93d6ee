"""The blocks of a study file, and how a profile or an extending study changes them."""

import math
from dataclasses import dataclass, field, replace

from sortsweep.settings import values
from sortsweep.studies.mistakes import Entries, Node

MAX_RUNS = 100_000
BLOCKS = ["trial", "rows", "grid", "seeds", "folds", "search", "skip"]
_CONTENDERS = ("method", "scorer", "label")
SEARCH_KEYS = ["space", "trials", "batch", "seed", "fraction", "halving", "then"]
MAX_ROUNDS = 32
_OFF = ("none", "false", "no", "off")


@dataclass(frozen=True)
class Skip:
    where: Entries
    reason: str


@dataclass(frozen=True)
class Round:
    """A further round of a search."""

    block: Entries
    space: dict[str, Node]  # the ranges that it adds or replaces


@dataclass(frozen=True)
class Outline:
    """A study's blocks, with its settings still unparsed: plug-ins decide which keys exist."""

    trial: dict[str, Node] = field(default_factory=dict)
    rows: list[dict[str, Node]] = field(default_factory=lambda: [{}])
    grid: dict[str, list[Node]] = field(default_factory=dict)
    seeds: Node | None = None
    folds: Node | None = None
    search: dict[str, Node] | None = None  # all but its space
    space: dict[str, Node] = field(default_factory=dict)
    then: list[Round] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)

    @property
    def axes(self) -> list[str]:
        return list(dict.fromkeys([*(key for row in self.rows for key in row), *self.grid]))

    @property
    def cell_count(self) -> int:
        return len(self.rows) * math.prod(len(axis) for axis in self.grid.values())

    def entries(self) -> list[tuple[str, Node]]:
        """Every value that the study gives to a setting."""
        fixed = [entry for block in (self.trial, *self.rows) for entry in block.items()]
        return fixed + [(key, node) for key, axis in self.grid.items() for node in axis]

    def ranges(self) -> list[tuple[str, Node]]:
        """Every range that a round of the search gives to a setting."""
        spaces = (self.space, *(each.space for each in self.then))
        return [entry for space in spaces for entry in space.items()]

    def changed_by(self, block: Entries) -> "Outline":
        """Lay a study's or a profile's blocks over this outline."""
        trial = block.child("trial").mapping()
        grid = {key: node.elements() for key, node in block.child("grid").mapping().items()}
        new_rows: list[dict[str, Node]] = []
        if "rows" in block:
            new_rows = [row.mapping() for row in block["rows"].elements()]
        for key, node in [*trial.items(), *(entry for row in new_rows for entry in row.items())]:
            if key in grid:
                node.complain("is also an axis of the grid. Keep one of the two.")
        # A later value replaces an earlier one, in whichever block either stands.
        replaced = {*trial, *grid}
        old_rows = [_without(row, replaced) for row in self.rows]
        narrowed = {key: [node] for key, node in trial.items() if key in self.axes}
        in_new_rows = {key for row in new_rows for key in row}
        axes = {k: v for k, v in (self.grid | narrowed).items() if k not in in_new_rows}
        changed = replace(
            self,
            trial=self.trial | trial,
            rows=new_rows or old_rows,
            grid=axes | grid,
            seeds=block.get("seeds", self.seeds),
            folds=block.get("folds", self.folds),
            space=_without(self.space, replaced),
            then=[replace(each, space=_without(each.space, replaced)) for each in self.then],
            skips=[*self.skips, *_skips(block)],
        )
        return changed._with_search(block["search"]) if "search" in block else changed

    def _with_search(self, node: Node) -> "Outline":
        if values.spelling(node.value) in _OFF:
            return replace(self, search=None)
        block = node.mapping(SEARCH_KEYS)
        space = block.child("space").mapping()
        then = _rounds(block["then"], self.then) if "then" in block else self.then
        for key, entry in Outline(space=space, then=then).ranges():
            if key in self.axes:
                entry.complain("is also an axis of the grid or the rows. Keep one of the two.")
        budget = {key: entry for key, entry in block.items() if key not in ("space", "then")}
        if not self.space and not space:
            block.child("space").complain("must give a range, such as `lr: {log: [1e-4, 3e-3]}`.")
        search = (self.search or {}) | budget
        return replace(self, search=search, space=self.space | space, then=then)


def _without(entries: dict[str, Node], keys: set[str]) -> dict[str, Node]:
    return {key: node for key, node in entries.items() if key not in keys}


def _rounds(node: Node, before: list[Round]) -> list[Round]:
    """A profile's or an extending study's rounds follow those before, which keep their trials."""
    if values.spelling(node.value) in _OFF:
        return []
    listed = node.elements()
    if len(listed) > MAX_ROUNDS:
        node.complain(f"has {len(listed):,} rounds, more than the limit of {MAX_ROUNDS}.")
    blocks = [each.mapping(["trials", "space"]) for each in listed[:MAX_ROUNDS]]
    return [*before, *(Round(block, block.child("space").mapping()) for block in blocks)]


def split_extension(parent: Outline, blocks: list[Entries]) -> tuple[Outline, Outline]:
    """The baselines and the own rows of a study that extends `parent`.

    The study's seeds, skips and values for the parent's grid hold for both, so that the rows can
    be paired. All else is for its own rows alone, and the baselines keep their records.
    """
    rest = [{k: v for k, v in row.items() if k not in _CONTENDERS} for row in parent.rows]
    own = replace(parent, rows=rest if any(rest) else [{}])
    for block in blocks:
        own = own.changed_by(block)
    # Where the profile turns the parent's search off, adding a range must not tune one side only.
    if parent.search is None and parent.space and "trials" not in (own.search or {}):
        own = replace(own, search=None)
    # `trial: {method: ...}` is a row of the table, as the parent's methods are.
    row_keys = {key for row in parent.rows for key in row}
    label = {key: node for key, node in own.trial.items() if key in row_keys - set(own.grid)}
    own = replace(own, rows=[label | row for row in own.rows])
    shared = {
        key: own.grid.get(key, axis) if key not in _CONTENDERS else axis
        for key, axis in parent.grid.items()
    }
    baselines = replace(parent, grid=shared, seeds=own.seeds, folds=own.folds, skips=own.skips)
    return baselines, own


def _skips(block: Entries) -> list[Skip]:
    if "skip" not in block:
        return []
    entries = [node.mapping(["where", "reason"]) for node in block["skip"].elements()]
    return [
        Skip(entry.child("where").mapping(), entry.child("reason").parse(values.text, ""))
        for entry in entries
    ]
