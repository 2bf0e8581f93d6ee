"""The models in MLflow, and MLflow's IDs as names of runs."""

import shutil
import sys
from dataclasses import replace

import mlflow
import numpy as np
import pytest
import torch
from PIL import Image
from tracking_support import OWN, SHORT

import sortsweep
from sortsweep import cli

TILES = np.random.default_rng(0).integers(256, size=(4, 1, 14, 14), dtype=np.uint8)


def test_a_model_scores_raw_items_without_the_project_or_its_plugin(tracked, tmp_path):
    tracked.write("pkg/__init__.py", "from pkg.layers import linear")
    tracked.write("pkg/layers.py", OWN)
    _, [job] = tracked.train(tracked.study(f"trial: {{{SHORT}, scorer: 'pkg:linear'}}"))
    with torch.no_grad():
        expected = sortsweep.load_scorer(job.run)(torch.from_numpy(TILES)[None] / 255)[0]
    tracked.track()
    [folder] = (path.parent for path in tracked.root.glob("mlruns/**/MLmodel"))
    [weights] = folder.rglob("weights.pt")
    assert not weights.samefile(tracked.root / "runs" / job.run / "weights.pt")
    assert not list(folder.rglob("*.pkl"))

    moved = shutil.copytree(folder, tmp_path / "model")
    for name in ("pkg", "runs", "data", "mlruns"):
        shutil.rmtree(tracked.root / name)
    sys.modules["pkg"].linear = None  # what this process has imported must not count
    model = mlflow.pyfunc.load_model(moved)

    np.testing.assert_allclose(model.predict(TILES), expected, atol=1e-6)
    assert model.metadata.get_input_schema().inputs[0].shape == (-1, 1, 14, 14)
    assert sys.modules["pkg"].linear is None


def test_a_model_on_features_takes_raw_rows_and_comes_back_if_it_is_deleted(tracked, load_model):
    rows = np.random.default_rng(0).normal([1e3, 0, 5], [100, 1e-3, 1], size=(80, 3))
    np.savez("rows.npz", features=rows, values=rows[:, 1])
    params = (tracked.root / "params.yaml").read_text()
    tracked.write(
        "params.yaml", params.replace("\ndata:\n", "\ndata:\n  rows: {source: rows.npz}\n")
    )
    _, [job] = tracked.train(
        tracked.study(f"trial: {{{SHORT.replace('mnist_fragments', 'rows')}}}")
    )
    tracked.track()
    shutil.rmtree(tracked.root / "mlruns")
    tracked.track()

    model = load_model(tracked.uri, tracked.runs()["mine seed=42"])

    expected = sortsweep.load_scorer(job.run, raw=True)(rows).detach()
    np.testing.assert_array_equal(model.predict(rows), expected)
    assert len(list(tracked.root.glob("mlruns/**/MLmodel"))) == 1


def test_a_classifier_gives_its_recorded_accuracy_on_raw_images(tracked, load_model):
    trial = "task: mnist, method: cross_entropy, steps: 10, width: 0.05, evaluations: 1"
    plan, [job] = tracked.train(tracked.study(f"kind: topk\ntrial: {{{trial}}}"))
    tracked.track()
    arrays = plan.cells[0].data.arrays()

    scores = load_model(tracked.uri, tracked.runs()["mine seed=42"]).predict(arrays["test_items"])

    accuracy = 100 * (scores.argmax(axis=1) == arrays["test_keys"]).mean()
    assert accuracy == pytest.approx(plan.records[job.run].metrics["test_top1"], abs=1e-3)


def test_mlflows_id_names_a_run(tracked, capsys):
    _, [job] = tracked.train(tracked.study(f"trial: {{{SHORT}}}"))
    tracked.track()
    ids = {name: run.info.run_id for name, run in tracked.runs().items()}
    Image.fromarray(TILES[0, 0]).save("tile.png")
    capsys.readouterr()

    assert cli.main(["predict", ids["mine seed=42"], "tile.png"]) == 0
    by_id = sortsweep.load_scorer(ids["mine seed=42"], raw=True)(TILES[:1]).item()
    assert by_id == sortsweep.load_scorer(job.run[:32], raw=True)(TILES[:1]).item()
    assert float(capsys.readouterr().out.split()[1]) == pytest.approx(by_id, rel=1e-4)
    with pytest.raises(sortsweep.UserError, match="no weights"):
        sortsweep.load_scorer(ids["mine"])
    with pytest.raises(sortsweep.UserError, match="Neither"):
        sortsweep.load_scorer("0" * 32)


def test_damaged_weights_cost_only_their_own_model(tracked, caplog):
    _, [job, _] = tracked.train(tracked.study(f"trial: {{{SHORT}}}\nseeds: [1, 2]"))
    tracked.write(f"runs/{job.run}/weights.pt", "cut short")

    tracked.track()

    assert f"Run {job.run[:12]} gets no model" in caplog.text
    assert len(tracked.runs()) == 3
    assert len(list(tracked.root.glob("mlruns/**/MLmodel"))) == 1


def test_a_registered_model_outlasts_retraining_and_gc(tracked, load_model, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracked.uri)
    study = tracked.study(f"trial: {{{SHORT}}}")
    plan, [job] = tracked.train(study)
    tracked.track()
    first = tracked.runs()["mine seed=42"]
    assert f"runs:/{first.info.run_id}/model" in first.data.tags["mlflow.note.content"]
    tracked.client.create_registered_model("draft")
    tracked.client.create_model_version("draft", f"runs:/{first.info.run_id}/model")

    tracked.study(f"trial: {{{SHORT}, lr: 0.1}}")
    assert cli.main(["gc", "--yes"]) == 0
    said = capsys.readouterr().out
    assert "registry" in said
    assert "mlruns" not in said  # deleting that folder would lose the model
    assert job.run in tracked.records()
    mlflow.register_model(f"runs:/{first.info.run_id}/model", "prod")
    scores = mlflow.pyfunc.load_model("models:/prod/1").predict(TILES)

    # Another machine's training ends with other weights, and is copied over this one's.
    _, [other] = tracked.train(study)
    record = replace(plan.store.record(other.run), run=job.run, settings=job.settings)
    plan.store.weights_path(job.run).write_bytes(plan.store.weights_path(other.run).read_bytes())
    plan.store.write_record(record, None)
    tracked.study(f"trial: {{{SHORT}}}")
    tracked.track()

    np.testing.assert_array_equal(mlflow.pyfunc.load_model("models:/prod/1").predict(TILES), scores)
    runs = tracked.runs()
    assert runs["superseded mine seed=42"].info.run_id == first.info.run_id
    assert not np.allclose(load_model(tracked.uri, runs["mine seed=42"]).predict(TILES), scores)
