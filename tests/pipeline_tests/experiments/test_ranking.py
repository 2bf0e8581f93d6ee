"""Training on ranking data: its batches, its losses, its scores and its studies."""

import numpy as np
import pytest
import torch
from ranking_support import clicks, prepare_frame, svmlight
from scipy.stats import spearmanr
from sklearn.metrics import ndcg_score

from sortsweep import losses
from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.ranking import kind, trial
from sortsweep.parts.tasks.ranking import Ranking
from sortsweep.parts.tasks.sequences.lists import Lists
from sortsweep.planning.unneeded import find_unneeded
from sortsweep.studies.project import load_project
from sortsweep.trial import Context

pytestmark = pytest.mark.usefixtures("one_thread")
RANKING = KINDS["ranking"]


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    frame = clicks(120)
    frame = frame.assign(a=frame.a * 1e9, c=frame.c.where(frame.c > 0))
    return prepare_frame(tmp_path_factory.mktemp("lists"), frame).arrays()


def settings(**given):
    return RANKING.resolve({"task": "own", "seed": 1, "steps": 40, "evaluations": 4} | given, {})


def test_the_scores_are_those_of_scikit_learn_and_scipy(arrays):
    rows, lengths = arrays["train_rows"], arrays["train_lengths"]
    scores = np.random.default_rng(0).integers(4, size=len(rows)).astype(np.float32)
    parts = (np.split(x, lengths.cumsum()[:-1]) for x in (scores, arrays["values"][rows]))
    lists = list(zip(*parts, strict=True))
    found = Ranking.measure_lists({}, scores, arrays, "train")

    gains = [ndcg_score([2**grades - 1], [given], k=10) for given, grades in lists]
    ranks = [spearmanr(s, g).statistic if np.ptp(s) else 0 for s, g in lists if np.ptp(g)]
    assert len(ranks) < len(gains)
    assert found["train_ndcg"] == pytest.approx(np.mean(gains), abs=1e-6)
    assert found["train_spearman"] == pytest.approx(np.mean(ranks), abs=1e-6)


def test_a_batch_holds_different_rows_of_one_training_list_each(arrays):
    numbered = dict(arrays, features=np.arange(len(arrays["values"]))[:, None].astype(np.float32))
    lists, generator = Lists(numbered, 9, "cpu"), torch.Generator().manual_seed(0)
    frame = clicks(120).iloc[arrays["train_rows"]]
    ordered = frame[frame.groupby("query").grade.transform("nunique") > 1]
    query, sizes = ordered["query"].to_dict(), ordered["query"].value_counts().to_dict()

    batches = (lists.train_batch(20, generator)[0][..., 0] for _ in range(200))
    drawn = [rows for batch in batches for rows in batch.long().tolist()]
    for rows in drawn:
        [name] = {query[row] for row in rows}
        assert len(rows) == len(set(rows)) > min(9, sizes[name]) / 2**0.5
        assert len(rows) <= 9
    assert {row for rows in drawn for row in rows} == set(query)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [(losses.mse, 2.5), (losses.pairwise_logistic, 1.313262), (losses.listnet, 1.194059)],
)
def test_a_plain_loss_has_its_textbook_value_and_ignores_padding(loss, expected):
    scores = torch.tensor([[1.0, 0.0, 50.0]], requires_grad=True)
    value = loss(scores, torch.tensor([[0.0, 2.0, 9.0]]), torch.tensor([[True, True, False]]))
    value.backward()

    assert value.item() == pytest.approx(expected)
    assert scores.grad[0].sign().tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "given",
    [
        *({"loss": loss} for loss in ("order", "ndcg", "spearman")),
        {"method": "sortsweep.losses:listnet"},
        {"method": "lambdamart"},
    ],
    ids=lambda given: next(iter(given.values())),
)
def test_it_learns_despite_large_units_and_missing_features(arrays, given):
    result = trial.train(settings(**given), arrays, Context())

    assert result.metrics["test_spearman"] > 0.7


def test_selection_picks_the_checkpoint_and_is_what_a_search_maximises(arrays):
    cell = settings(selection="valid_spearman", lr=2e-4, evaluations=10)
    result = trial.train(cell, arrays, Context())

    best = max(result.curve, key=lambda point: point["valid_spearman"])
    assert result.metrics["best_step"] == best["step"]
    assert RANKING.objective(cell) == "valid_spearman"


def test_a_run_goes_on_from_its_checkpoint_to_the_same_result(arrays):
    saved = []
    trial.train(settings(), arrays, Context(stop_at=20, save=saved.append))
    resumed = trial.train(settings(), arrays, Context(load=saved.pop))

    assert resumed.curve == trial.train(settings(), arrays, Context()).curve


def test_the_data_decides_the_kind_of_a_study(project):
    frame = clicks()
    project.write("web/train.txt", svmlight(frame))
    np.savez(project.root / "a.npz", x=frame[["a"]], y=frame.grade, qid=frame["query"])
    params = (project.root / "params.yaml").read_text()
    own = "\ndata:\n  web: {source: web/}\n  arrays: {source: a.npz}\n"
    project.write("params.yaml", params.replace("\ndata:\n", own))

    assert project.load("trial: {task: web, n: 9}").kind is RANKING
    assert project.load("trial: {task: arrays}").kind is RANKING
    assert project.load("trial: {task: arrays, n: 5}").kind is KINDS["sorting"]  # as released


@pytest.mark.parametrize("profile", ["quick", "cpu", "paper"])
def test_without_its_data_the_comparison_is_skipped_and_says_where_to_get_it(project, profile):
    text = (project.root / "sweeps" / "mq2008.yaml").read_text().replace("name: mq2008\n", "")

    assert all("LETOR 4.0" in cell.skipped for cell in project.load(text, profile).cells)


def test_without_lightgbm_only_its_cell_is_skipped(project, monkeypatch):
    monkeypatch.setattr(kind, "find_spec", lambda _name: None)
    (project.root / "data" / "downloads" / "mq2008").mkdir(parents=True)
    study = project.load("trial: {task: mq2008}\ngrid: {method: [lapsum, lambdamart]}")

    assert study.cells[0].skipped is None
    assert "pip install lightgbm" in study.cells[1].skipped


def test_finished_runs_stay_when_what_trained_them_is_gone(project, monkeypatch):
    project.write("web/train.txt", svmlight(clicks()))
    params = (project.root / "params.yaml").read_text()
    project.write("params.yaml", params.replace("\ndata:\n", "\ndata:\n  web: {source: web}\n"))
    study = "trial: {task: web, method: lambdamart, steps: 2}\nseeds: "
    _, [job] = project.train(project.study(f"{study}[1]"))
    monkeypatch.setattr(kind, "find_spec", lambda _name: None)
    plan, ran = project.train(project.study(f"{study}[1, 2]"))

    assert ran == []
    assert job.run in plan.manifests()[0].run_names()
    assert find_unneeded(load_project(project.root), (), set).runs == []
