"""A checked study, as one profile runs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sortsweep.errors import not_among
from sortsweep.experiments.kind import Kind
from sortsweep.settings.values import Settings


@dataclass(frozen=True)
class Range:
    scale: str  # log, linear or choice
    values: tuple[Any, ...]  # the two ends, or the choices
    whole: bool = False


@dataclass(frozen=True)
class Halving:
    """At each of `rungs` - 1 early stops, only the best 1 / `factor` of the trials go on."""

    factor: int
    rungs: int


@dataclass(frozen=True)
class Search:
    space: dict[str, Range]
    trials: int
    batch: int
    seed: int
    fraction: float  # of the cell's steps
    halving: Halving | None


@dataclass(frozen=True)
class Where:
    """A choice of cells: each listed setting must have one of its listed values."""

    allowed: dict[str, list[Any]]

    def matches(self, *views: Settings) -> bool:
        """A cell's axes and its settings may spell one value in two ways. Either will do."""
        return all(
            any(view.get(key) in options for view in views) for key, options in self.allowed.items()
        )

    def unmatched(self, cells: "list[Cell]", whose: str) -> Iterator[str]:
        """A message for each listed value that none of the cells has."""
        for key, options in self.allowed.items():
            had = [view[key] for c in cells for view in (c.axes, c.settings) if key in view]
            for value in (value for value in options if value not in had):
                yield not_among(value, f"the {key} of a cell {whose}", map(str, dict.fromkeys(had)))


EVERYTHING = Where({})


@dataclass(frozen=True)
class Cell:
    axes: Settings
    settings: Settings  # complete but for the seed
    seeds: list[int]
    search: Search | None = None
    skipped: str | None = None
    baseline: bool = False
    skipped_here: bool = False  # only because this machine lacks its data or a package


@dataclass(frozen=True)
class Study:
    file: str
    name: str
    kind: Kind
    title: str
    table: str
    extends: str | None
    axes: list[str]
    cells: list[Cell]
    examples: Where | None
    is_variant: bool = False  # the command line has changed it, so it is not the file's study

    def chosen_seeds(self, cell: Cell, where: Where) -> list[int]:
        seeds, replicate = [] if cell.skipped else cell.seeds, self.kind.replicate
        return [s for s in seeds if where.matches(cell.axes, cell.settings, {replicate: s})]
