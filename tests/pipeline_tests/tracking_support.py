"""A project's runs as MLflow shows them."""

import re
import shutil
from dataclasses import dataclass

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType
from project_support import Folder

from sortsweep import cli
from sortsweep.tracking.address import sqlite_uri

SHORT = (
    "task: mnist_fragments, n: 4, steps: 4, evaluations: 2, valid_sequences: 50, test_sequences: 50"
)
GRID = f"trial: {{{SHORT}}}\ngrid: {{steepness: [5, 20]}}\n"
OWN = """
    import torch

    def linear(item_shape):
        layer = torch.nn.Linear(torch.Size(item_shape).numel(), 1)
        return torch.nn.Sequential(torch.nn.Flatten(2), layer, torch.nn.Flatten(1))
"""


@dataclass
class Tracked(Folder):
    @property
    def uri(self):
        return sqlite_uri(self.root / "mlflow.db")

    @property
    def client(self):
        return MlflowClient(self.uri)

    def track(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            assert cli.main(["track"]) == 0

    def runs(self, study="mine", client=None, view=ViewType.ACTIVE_ONLY):
        """By their names in MLflow, which have to differ."""
        client = client or self.client
        experiment = client.get_experiment_by_name(study).experiment_id
        runs = client.search_runs([experiment], run_view_type=view)
        named = {run.info.run_name: run for run in runs}
        assert len(named) == len(runs)
        return named

    def roles(self, study="mine", client=None):
        return {name: run.data.tags["role"] for name, run in self.runs(study, client).items()}

    def description(self, study="mine"):
        return self.client.get_experiment_by_name(study).tags["mlflow.note.content"]

    def copy(self, root):
        return Tracked(shutil.copytree(self.root, root, ignore=shutil.ignore_patterns("exps")))

    def list_only(self, study):
        params = (self.root / "params.yaml").read_text()
        self.write("params.yaml", re.sub(r"studies:\n(  - .*\n)+", f"studies: [{study}]\n", params))
