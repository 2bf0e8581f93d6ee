"""The plan of one study in one profile: which runs make up which cell.

A stored manifest says what a study was. `planning.snapshot` works out what it is now.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sortsweep.settings.values import Settings
from sortsweep.store.departures import Departure
from sortsweep.store.records import DamagedFile, read_versioned

# Format 1 lacks `file`, and the fields of a cell that follow `search`. Formats 1 and 2 have
# sentences in place of `departures`, which `planning.snapshot` works out anew for them.
FORMAT = 3


@dataclass(frozen=True)
class SearchTrial:
    run: str
    values: Settings  # of the searched settings only
    # Steps that this search gave it, and its objective by then. Its record may go further, if
    # another study shares the run. The score is None until then, and if it diverged.
    steps: int
    score: float | None
    stopped: bool  # early, by successive halving


@dataclass(frozen=True)
class SearchSummary:
    space: dict[str, dict[str, list[Any]]]  # setting -> {"log" | "linear" | "choice": [...]}
    budget: int  # trials
    steps: int  # of a trial that is not stopped early
    seed: int
    objective: str
    halving: dict[str, int] | None  # factor, rungs
    trials: list[SearchTrial]  # in the order in which they were suggested
    winner: Settings | None  # None until the search has ended
    importance: dict[str, float] = field(default_factory=dict)  # shares that sum to 1


@dataclass(frozen=True)
class ManifestCell:
    """One cell of a result. Whether its runs are done is for their records to say."""

    axes: Settings  # its values on the study's rows and grid
    settings: Settings  # all but the seed; with the winner's values once a search has ended
    seeds: list[int]  # or folds
    runs: list[str]  # one for each seed; empty while it is skipped or its search goes on
    skipped: str | None = None  # why it is not run
    departures: list[Departure] = field(default_factory=list)  # none on the paper's protocol
    baseline: bool = False  # it comes from the study that this one extends
    search: SearchSummary | None = None
    why_missing: str | None = None  # what happened to the runs that have no result
    left_out: bool = False  # by the --where of the last command that ran its study
    earlier_run: str | None = None  # while it has no result: a run from before its inputs changed
    out_of_date: str | None = None  # which inputs those are
    unchecked: str | None = None  # why `runs` could not be checked against the present inputs
    label: str = ""
    reference: bool = False  # the study's `compare` sets the others against it


@dataclass(frozen=True)
class Manifest:
    """`manifests/<profile>/<study>.json`."""

    study: str
    profile: str
    kind: str
    title: str
    table: str  # "1" for the paper's Table 1; the study's name unless it says otherwise
    extends: str | None
    replicate: str  # "seed" or "fold"
    axes: list[str]  # the keys of the rows, then those of the grid
    cells: list[ManifestCell]
    examples: list[str] = field(default_factory=list)  # runs of the kind `examples`
    file: str | None = None  # the study's, from the project's folder
    format: int = FORMAT

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), allow_nan=False).encode()

    def run_names(self) -> list[str]:
        """Every run that the study refers to: final ones, tuning ones and examples."""
        final = [run for cell in self.cells for run in cell.runs]
        tuning = [trial.run for cell in self.cells if cell.search for trial in cell.search.trials]
        return list(dict.fromkeys([*final, *tuning, *self.examples]))


def read_manifest(path: Path) -> Manifest:
    content = read_versioned(path, FORMAT)
    try:
        content["cells"] = [_cell(cell) for cell in content["cells"]]
        return Manifest(**content)
    except (KeyError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged ({error}).") from error


def _cell(content: dict[str, Any]) -> ManifestCell:
    search = content["search"]
    if search is not None:
        search = SearchSummary(**search | {"trials": [SearchTrial(**t) for t in search["trials"]]})
    content.pop("reductions", None)
    content["departures"] = [Departure(*each) for each in content.get("departures", ())]
    return ManifestCell(**content | {"search": search})
