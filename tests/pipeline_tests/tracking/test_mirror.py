"""The records in MLflow, on SQLite."""

from mlflow import MlflowClient
from project_support import TINY

GRID = f"trial: {{{TINY}}}\ngrid: {{steepness: [5, 20]}}\n"


def mlflow_runs(project, study="mine"):
    client = MlflowClient(f"sqlite:///{project.root / 'mlflow.db'}")
    return client, client.search_runs([client.get_experiment_by_name(study).experiment_id])


def test_track_logs_each_run_once_and_rebuilds_a_lost_database(project):
    plan, ran = project.train(project.study(GRID))
    project.run("sortsweep", "track")
    project.train(project.study(GRID.replace("[5, 20]", "[20, 7]")))
    assert "3 runs, 1 of them new" in project.run("sortsweep", "track")
    (project.root / "mlflow.db").unlink()
    assert "3 runs, 3 of them new" in project.run("sortsweep", "track")

    client, runs = mlflow_runs(project)
    assert sorted(run.data.tags["run"] for run in runs) == sorted(project.records())
    [run] = [run for run in runs if run.info.run_name == "steepness=20 seed=42"]
    record = plan.records[ran[1].run]
    curve = client.get_metric_history(run.info.run_id, "curve/valid_ew")
    assert run.data.params["steepness"] == "20.0"
    assert run.data.metrics["test_em"] == record.metrics["test_em"]
    assert [(m.step, m.value) for m in curve] == [(p["step"], p["valid_ew"]) for p in record.curve]
