"""A project whose trial takes no time, and whose score shows which inputs it was given."""

import csv
import io
import json
import os
import pkgutil
import zipfile
from dataclasses import dataclass, replace

import numpy as np

from sortsweep.planning.snapshot import snapshot
from sortsweep.report.dvc_files import dvc_files
from sortsweep.report.results import load_results
from sortsweep.report.sections.contribution import study_rows
from sortsweep.report.sections.sorting import users_study
from sortsweep.store.rows import runs_csv
from sortsweep.studies.project import load_project
from sortsweep.training.archive import pack, unpack
from sortsweep.trial import Result

TRIAL = "stand_in:trial"
FAILING_LR, DIVERGING_LR = 8, 9
SEARCH = "search: {trials: 2, space: {weight_decay: {log: [0.1, 1]}}}\n"


def trial(settings, arrays, _context):
    if settings["lr"] == FAILING_LR:
        raise ValueError("a bad rate")
    if settings["lr"] == DIVERGING_LR and settings["seed"] == 2:
        return Result({}, "diverged", details={"reason": "the loss was NaN"})
    top = max(float(arrays[f"{split}_keys"].max()) for split in ("train", "valid", "test"))
    code = pkgutil.resolve_name(settings["scorer"])(item_shape=(1,))
    score = score_of(settings["lr"], settings["steps"], settings["batch_size"], top - 99, code)
    curve = [{"step": settings["steps"], "valid_ew": score}]
    return Result(
        dict.fromkeys(["test_em", "test_ew", "valid_ew"], score),
        curve=curve,
        details={"made_by": os.getcwd()},
        weights=pack({"made_by": os.getcwd(), "settings": settings}),
    )


def makers_of(store):
    """For each run with weights, the project that made its record, and that of its weights."""
    for weights in filter(zipfile.is_zipfile, store.glob("*/weights.pt")):
        record = json.loads(weights.with_name("record.json").read_text())
        yield record["details"]["made_by"], unpack(weights.read_bytes(), "")["made_by"]


def score_of(lr, steps, batch_size, data, code):
    return float(lr + 10 * steps + 100 * batch_size + 1000 * data + 10_000 * code)


@dataclass(frozen=True)
class Inputs:
    """Each lies in another file. Every edit keeps the file's size."""

    steps: int = 1  # in the study
    batch_size: int = 1  # a default of the profile
    data: int = 1
    code: int = 1  # in a file that the plug-in imports
    name: str = "mine"
    rates: tuple = (1, 2)
    more: str = ""
    store: str = "runs"

    def score(self, lr):
        return score_of(lr, self.steps, self.batch_size, self.data, self.code)

    def write(self, project, before=None):
        """Write the files that differ from `before`."""
        if before and before.name != self.name:
            (project.root / "sweeps" / f"{before.name}.yaml").unlink()
        for name, text in self._texts().items():
            if before is None or before._texts().get(name) != text:
                project.write(name, text)
        if before is None or before.data != self.data:
            values = np.arange(100.0) + self.data
            np.savez(project.root / "rows.npz", features=np.eye(100)[:, :99], values=values)
        return self

    def edit(self, project, **changes):
        return replace(self, **changes).write(project, self)

    def _texts(self):
        return {
            "params.yaml": f"store: {self.store}\n"
            "profile: quick\ndata: {rows: {source: rows.npz}}\nprofiles:\n"
            f"  quick: {{defaults: {{sorting: {{batch_size: {self.batch_size}}}}}}}\n",
            f"sweeps/{self.name}.yaml": "trial: {task: rows, n: 3, scorer: 'model:build', "
            f"steps: {self.steps}}}\ngrid: {{lr: {list(self.rates)}}}\nseeds: [1, 2]\n{self.more}",
            "model.py": "from layers import CODE\ndef build(item_shape):\n    return CODE\n",
            "layers.py": f"CODE = {self.code}\n",
        }


@dataclass
class Shown:
    """What the report's files would say now. Only the drawing is left out."""

    cells: list
    runs: list
    metrics: dict
    entries: list

    @classmethod
    def of(cls, project):
        found = snapshot(load_project(project.root))
        profile = load_results(found)
        tables = map(users_study.table, profile.studies)
        return cls(
            cells=[cell for study in profile.studies for cell in study_rows(study)],
            runs=list(csv.DictReader(io.StringIO(runs_csv(found.manifests, found.records)))),
            metrics=json.loads(dvc_files(profile, [])["metrics.json"]),
            entries=[row.entries[table.labels] for table in tables for row in table.rows],
        )
