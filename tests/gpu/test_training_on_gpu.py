"""The trainer on a GPU. It needs ruamel.yaml too, and MNIST in SORTSWEEP_DATA."""

import math
import os
from pathlib import Path

import pytest
import torch

pytest.importorskip("ruamel.yaml")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
    pytest.mark.skipif("SORTSWEEP_DATA" not in os.environ, reason="SORTSWEEP_DATA is not set"),
]

from sortsweep import data  # noqa: E402
from sortsweep.experiments.catalog import KINDS  # noqa: E402
from sortsweep.experiments.sorting.trial import (  # noqa: E402
    Learner,
    train,
)
from sortsweep.parts.methods import METHODS  # noqa: E402
from sortsweep.running.execution import fresh_state  # noqa: E402
from sortsweep.studies import load_studies  # noqa: E402
from sortsweep.studies.project import load_project  # noqa: E402
from sortsweep.training.graph import SETTLING_STEPS  # noqa: E402
from sortsweep.trial import Context  # noqa: E402

SORTING = KINDS["sorting"]
SMALL = {"task": "mnist_fragments", "n": 4, "seed": 42, "steps": 200, "lr": 1e-3, "shift": 1}
RECIPE = {"optimizer": "muon", "schedule": "one_cycle", "clip": 1.0, "precision": "mixed"}


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    return lambda cell: data.prepare(SORTING.data(cell), {"source": "download"}, root).arrays()


@pytest.fixture(autouse=True)
def _as_in_a_sweep():
    with fresh_state(torch.get_num_threads()):
        yield


@pytest.mark.parametrize("scorer", ["cnn", "transformer"])
def test_a_resumed_run_learns_and_ends_as_one_that_was_never_stopped(arrays, scorer):
    chosen = SORTING.resolve(
        SMALL | {"scorer": scorer, "evaluations": 2, "deterministic_algorithms": True}, {}
    )
    saved = [None]
    context = {"device": "cuda", "load": lambda: saved[-1], "save": saved.append}

    train(chosen, arrays(chosen), Context(**context, stop_at=100))
    resumed = train(chosen, arrays(chosen), Context(**context))
    on_cpu = train(chosen, arrays(chosen), Context(**context | {"device": "cpu"}))
    whole = train(chosen, arrays(chosen), Context("cuda"))

    assert resumed.metrics == whole.metrics
    assert min(whole.metrics["test_em"], on_cpu.metrics["test_em"]) > 80


@pytest.mark.parametrize(
    "given",
    [
        *({"method": method} for method in METHODS),
        RECIPE | {"scorer": "jigsaw"},
        RECIPE | {"scorer": "digit_cells", "task": "mnist_digits", "level_weight": 1},
    ],
    ids=lambda given: given.get("method") or given["scorer"],
)
def test_a_step_is_captured_and_never_waits_for_the_device(arrays, given):
    chosen = SORTING.resolve(SMALL | given | {"n": 9}, {})
    learner = Learner(chosen, arrays(chosen), "cuda")
    for step in range(1, SETTLING_STEPS + 1):  # kernels and the graph are checked in these
        learner.step(step)
    assert learner.captured

    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = learner.step(SETTLING_STEPS + 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")

    assert loss.isfinite()


@pytest.mark.parametrize("given", [{"scorer": "transformer"}, RECIPE], ids=["dropout", "recipe"])
def test_a_graph_trains_as_eager_mode_does(arrays, monkeypatch, given):
    chosen = SORTING.resolve(SMALL | given | {"steps": 30, "deterministic_algorithms": True}, {})

    def losses(graphs):
        monkeypatch.setenv("SORTSWEEP_CUDA_GRAPHS", str(graphs))
        learner = Learner(chosen, arrays(chosen), "cuda")
        found = [float(learner.step(step)) for step in range(1, 31)]
        assert learner.captured == bool(graphs)
        return found

    assert losses(1) == pytest.approx(losses(0), rel=1e-3)


def test_every_model_of_the_paper_trains_on_whole_batches_of_its_longest_sequence():
    longest = {}
    for study in load_studies(load_project(Path(__file__).parents[2], "paper")):
        for cell in study.cells if study.table.isdigit() else []:
            key = tuple(cell.settings[part] for part in ("task", "scorer", "method"))
            longest[key] = max(longest.get(key, cell.settings), cell.settings, key=lambda s: s["n"])

    assert len(longest) == 39
    for key, cell in longest.items():
        learner = Learner(cell | {"seed": 42}, data.blank(SORTING.data(cell)), "cuda")
        assert all(math.isfinite(learner.step(step)) for step in (1, 2, 3)), key
