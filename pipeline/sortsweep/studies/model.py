"""A checked study, as one profile runs it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sortsweep.errors import not_among
from sortsweep.experiments.kind import Kind
from sortsweep.settings.values import Settings

# Values of `table` under which a sorting study reruns, or goes beyond, the error-free paper.
PAPERS_TABLES = {"1", "2", "3", *map(str, range(14, 21))}
PAPERS_TABLES |= {"attention", "beyond", "beyond_ablation", "match", "match_control"}


@dataclass(frozen=True)
class Range:
    scale: str  # log, linear or choice
    values: tuple[Any, ...]  # the two ends, or the choices
    whole: bool = False
    when: dict[str, list[Any]] = field(default_factory=dict)  # other settings' values that it needs

    def holds(self, value: Any) -> bool:
        if self.scale == "choice":
            return value in self.values
        return bool(self.values[0] <= value <= self.values[1])


@dataclass(frozen=True)
class Halving:
    """At each of `rungs` - 1 early stops, only the best 1 / `factor` of the trials go on."""

    factor: int
    rungs: int


@dataclass(frozen=True)
class Search:
    """A search up to and with its last round, whose ranges are `space`."""

    space: dict[str, Range]
    trials: int  # with those of the earlier rounds
    batch: int
    seed: int
    fraction: float  # of the cell's steps
    halving: Halving | None
    earlier: "Search | None" = None

    @property
    def trials_before(self) -> int:
        """Those of the earlier rounds."""
        return self.earlier.trials if self.earlier else 0

    def rounds(self) -> "list[Search]":
        """The search as it stands after each of its rounds."""
        return [*self.earlier.rounds(), self] if self.earlier else [self]

    def applying(self, values: Settings) -> Settings:
        """Those of the searched values whose conditions the others meet."""
        return {
            key: values[key]
            for key, found in self.space.items()
            if key in values and Where(found.when).matches(values)
        }

    def explored(self) -> dict[str, Range]:
        """For each setting, a range that holds those of all rounds."""
        space = self.earlier.explored() if self.earlier else {}
        for key, new in self.space.items():
            old = space.get(key, new)
            both = tuple(dict.fromkeys([*old.values, *new.values]))
            if old.scale == new.scale == "choice":
                space[key] = Range("choice", both)
            else:
                is_log = "linear" not in (old.scale, new.scale) and min(both) > 0
                whole = all(isinstance(value, int) for value in both)
                space[key] = Range("log" if is_log else "linear", (min(both), max(both)), whole)
        return space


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
    label: str = ""  # its row's name in tables and figures
    reference: bool = False  # `compare` sets the others against it
    tuned_on: Settings | None = None  # with `tuned_by`: the cell whose search this one shares

    @property
    def searched_settings(self) -> Settings:
        return self.tuned_on or self.settings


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
    has_protocol: bool  # it reruns a paper's experiment, so that a cell can depart from that
    is_variant: bool = False  # the command line has changed it, so it is not the file's study

    def chosen_seeds(self, cell: Cell, where: Where) -> list[int]:
        seeds, replicate = [] if cell.skipped else cell.seeds, self.kind.replicate
        return [s for s in seeds if where.matches(cell.axes, cell.settings, {replicate: s})]
