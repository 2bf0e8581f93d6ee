"""Real DVC, a local remote and MLflow, from `init` to a colleague who loads the model."""

import csv
import json

import mlflow
import numpy as np
from project_support import TINY, Folder

import sortsweep

STUDY = f"trial: {{{TINY.replace('steps: 20', 'steps: 60')}, steepness: 6}}\n"
IDENTITY = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}


def commit(project):
    project.run("git", "add", "--all")
    project.run("git", "commit", "--quiet", "--message", "Run")


def reported(project):
    with (project.root / "reports" / "quick" / "runs.csv").open() as file:
        [row] = csv.DictReader(file)
    return float(row["steepness"]), float(row["test_em"])


def values(node, key):
    """Every value of `key`, however deep in the JSON that DVC prints."""
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    own = [node[key]] if isinstance(node, dict) and key in node else []
    return own + [found for child in children for found in values(child, key)]


def test_experiments_are_compared_applied_and_shared_without_training_twice(
    project, tmp_path, monkeypatch
):
    for name, value in IDENTITY.items():
        monkeypatch.setenv(name, value)
    project.only_study(STUDY)
    project.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    output = project.run("dvc", "repro")
    commit(project)
    own = reported(project)
    assert f"test_em {own[1]:.1f}" in output.rpartition("Running stage")[2]

    project.run("dvc", "exp", "run", "--queue", "-S", "sweeps/mine.yaml:trial.steepness=30,0.1")
    project.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    scores = {
        r["settings"]["steepness"]: r["metrics"]["test_em"] for r in project.records().values()
    }
    [_, baseline] = json.loads(project.run("dvc", "exp", "show", "--json"))
    shown = {}
    for experiment in baseline["experiments"]:
        [revision] = experiment["revs"]
        [steepness] = values(revision["data"]["params"]["sweeps/mine.yaml"], "steepness")
        shown[steepness] = revision["name"], *values(revision["data"]["metrics"], "acc_em")

    assert len(set(scores.values())) == 3
    assert {key: score for key, (_, score) in shown.items()} == {k: scores[k] for k in (30, 0.1)}
    assert reported(project) == own
    assert "Out of date" not in project.run("sortsweep", "status")

    records = project.records()
    project.run("dvc", "exp", "apply", shown[30][0])
    assert reported(project) == (30, scores[30])
    assert "trial.steepness" in project.run("dvc", "params", "diff")
    assert project.records() == records  # its checkout took no record away
    commit(project)
    project.run("dvc", "push")

    project.run("git", "clone", "--quiet", ".", tmp_path / "colleague")
    colleague = Folder(tmp_path / "colleague")
    colleague.run("dvc", "pull")
    assert reported(colleague) == (30, scores[30])
    output = colleague.run("dvc", "repro")

    [(run, record)] = colleague.records().items()
    assert record == records[run]
    assert "Ray" not in output
    assert reported(colleague) == (30, scores[30])

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{colleague.root / 'mlflow.db'}")
    [logged] = mlflow.search_runs(
        filter_string=f"tags.run = '{run}'", search_all_experiments=True, output_format="list"
    )
    model = mlflow.pyfunc.load_model(f"runs:/{logged.info.run_id}/model")
    tiles = model.input_example
    expected = sortsweep.load_scorer(run, project.root, raw=True)(tiles).detach()
    np.testing.assert_allclose(model.predict(tiles), expected, atol=1e-6)


def test_no_value_of_params_yaml_reaches_the_shell(project):
    params = (project.root / "params.yaml").read_text()
    project.write("params.yaml", params.replace("profile: quick", 'profile: "quick; touch X #"', 1))

    assert "is not a profile" in project.run("dvc", "repro", status=255)
    assert not (project.root / "X").exists()
