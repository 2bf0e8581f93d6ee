"""The records in MLflow, on SQLite."""

import math
import re
import shutil
import statistics

import pytest
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import ENDPOINT_NOT_FOUND
from tracking_support import GRID, OWN, SHORT

from sortsweep.tracking import description as descriptions

SEARCH = "search: {trials: 2, fraction: 0.5, space: {lr: {log: [1e-3, 1e-2]}}}\n"
HEAVY = (
    "import sys; from sortsweep.cli import main; main(['track']);"
    "print('loaded', sorted({'torch', 'mlflow'} & set(sys.modules)))"
)


def parent_of(run, runs):
    [name] = (n for n, r in runs.items() if r.info.run_id == run.data.tags["mlflow.parentRunId"])
    return name


def test_a_cell_is_the_parent_of_its_seeds_and_tuning_runs_are_apart(tracked):
    grid = "grid: {method: [error_free], steepness: [5, 20]}\nseeds: [1, 2]\n"
    title = "title: 'A <b>bold</b> | [link](x)'\n"
    tracked.train(tracked.study(f"{title}trial: {{{SHORT}}}\n{grid}{SEARCH}"))
    tracked.track()

    runs, records = tracked.runs(), tracked.records()
    tuning = [run for run in runs.values() if run.data.tags["role"] == "tuning"]
    assert [parent_of(run, runs) for run in tuning] == ["tuning runs"] * 4
    assert len(runs) == 4 + 1 + 4 + 2
    seeds = [runs[f"steepness=20 seed={seed}"] for seed in (1, 2)]  # the method does not vary
    assert [parent_of(run, runs) for run in seeds] == ["steepness=20"] * 2
    scores = [records[run.data.tags["run"]]["metrics"]["test_ew"] for run in seeds]
    mean, spread, cell = statistics.mean(scores), statistics.stdev(scores), runs["steepness=20"]
    assert cell.data.metrics["test_ew_mean"] == pytest.approx(mean)
    assert cell.data.metrics["test_ew_std"] == pytest.approx(spread)
    assert cell.data.params["steepness"] == "20.0"
    assert f" {mean:.1f} ± {spread:.1f} 2 measured" in " ".join(tracked.description().split())
    assert not {"<", "|", "["} & set(tracked.description().splitlines()[0])

    def history(key):
        found = tracked.client.get_metric_history(seeds[0].info.run_id, key)
        return [(metric.step, metric.value) for metric in found]

    record = records[seeds[0].data.tags["run"]]
    assert history("test_ew") == [(0, scores[0])]  # MLflow draws a bar for step 0 alone
    assert history("curve/loss") == [(point["step"], point["loss"]) for point in record["curve"]]
    assert seeds[0].data.tags["data.digest"] == record["data"]["digest"]
    assert seeds[0].data.tags["revision.trainer"] == str(record["revisions"]["trainer"])


def test_a_run_that_is_trained_again_under_a_new_revision_is_superseded(tracked):
    study = tracked.study(f"trial: {{{SHORT}, scorer: 'own:linear'}}")

    def train(revision):
        tracked.write("own.py", f"{OWN}    linear.revision = {revision}\n")
        tracked.train(study)
        tracked.track()
        return {
            run.data.tags["role"]: run.data.tags["revision.scorer"]
            for run in tracked.runs().values()
            if "run" in run.data.tags
        }

    assert train(1) == {"final": "revision 1"}
    assert train(2) == {"final": "revision 2", "superseded": "revision 1"}
    assert tracked.roles() == {
        "mine": "cell",
        "mine seed=42": "final",
        "superseded runs": "group",
        "superseded mine seed=42": "superseded",
    }
    assert train(1) == {"final": "revision 1", "superseded": "revision 2"}
    assert parent_of(tracked.runs()["mine seed=42"], tracked.runs()) == "mine"


def test_a_deleted_run_is_superseded_and_leaves_its_cells_mean(tracked):
    _, [first, second] = tracked.train(tracked.study(f"trial: {{{SHORT}}}\nseeds: [1, 2]"))
    tracked.track()
    shutil.rmtree(tracked.root / "runs" / second.run)
    tracked.track()

    cell = tracked.runs()["mine"].data
    assert tracked.roles()["superseded mine seed=2"] == "superseded"
    assert cell.metrics["test_ew_mean"] == tracked.records()[first.run]["metrics"]["test_ew"]
    assert math.isnan(cell.metrics["test_ew_std"])
    assert cell.tags["seeds"] == "1 of 2"


def test_an_edit_supersedes_runs_before_anything_is_trained_again(tracked):
    tracked.write("own.py", OWN)
    tracked.train(tracked.study(f"trial: {{{SHORT}}}\ngrid: {{scorer: ['own:linear', cnn]}}"))
    tracked.track()

    tracked.write("own.py", OWN.replace("layer", "weights"))
    tracked.track()
    assert tracked.roles()["superseded own:linear seed=42"] == "superseded"
    assert {"cnn", "cnn seed=42"} < set(tracked.roles())
    assert re.search(r"(?s)Out of date: 1 cell.*own\.py", tracked.description())

    (tracked.root / "sweeps" / "mine.yaml").rename(tracked.root / "sweeps" / "renamed.yaml")
    tracked.write(
        "params.yaml", (tracked.root / "params.yaml").read_text().replace("mine", "renamed")
    )
    tracked.track()
    assert set(tracked.roles().values()) == {"superseded", "group"}
    assert tracked.roles("renamed") == {"cnn": "cell", "cnn seed=42": "final"}


def test_what_a_user_has_done_in_mlflow_stays(tracked):
    tracked.train(tracked.study(GRID))
    tracked.track()
    client, runs = tracked.client, tracked.runs()
    experiment = runs["steepness=5"].info.experiment_id
    client.set_experiment_tag(experiment, "mlflow.note.content", f"{tracked.description()}\nMine.")
    client.create_run(experiment, run_name="by hand")
    for name in ("steepness=5", "steepness=5 seed=42"):
        client.delete_run(runs[name].info.run_id)

    tracked.train(tracked.study(GRID.replace("20]", "20, 7]")))
    tracked.track()

    assert tracked.description().endswith("below.\n\nMine.")
    assert tracked.description().count("measured") == 3
    assert set(tracked.runs(view=ViewType.DELETED_ONLY)) == {"steepness=5", "steepness=5 seed=42"}
    assert {"by hand", "steepness=7 seed=42"} < set(tracked.runs())
    assert "steepness=5" not in tracked.runs()


def test_a_long_table_loses_rows_and_keeps_its_notes(tracked, monkeypatch):
    monkeypatch.setattr(descriptions, "_MOST_CHARACTERS", 500)
    tracked.train(tracked.study("table: 3\n" + GRID.replace("5, 20", "1, 2, 3, 4, 5, 6")))
    tracked.track()

    assert 1 <= tracked.description().count("reduced") < 6
    assert "test digits" in " ".join(tracked.description().split())


def test_a_copy_for_a_dvc_experiment_adds_its_runs_and_changes_nothing(tracked, monkeypatch):
    tracked.train(tracked.study(GRID))
    tracked.track()
    before, description = tracked.roles(), tracked.description()
    copy = tracked.copy(tracked.root / ".dvc" / "tmp" / "exps" / "standalone" / "tmpcopy")
    with monkeypatch.context() as patch:
        patch.setenv("DVC_ROOT", str(tracked.root))
        patch.setenv("DVC_EXP_NAME", "sharp")
        patch.chdir(copy.root)
        copy.train(copy.study(GRID.replace("20]", "7]")))
        copy.track()

    added = {"DVC experiment sharp": "group", "sharp steepness=7 seed=42": "dvc_exp"}
    assert tracked.roles() == before | added
    assert tracked.description() == description

    tracked.train(tracked.study(GRID.replace("20]", "7]")))  # as after `dvc exp apply`
    tracked.track()
    assert tracked.roles()["steepness=7 seed=42"] == "final"
    assert "DVC experiment sharp" not in tracked.roles()


def test_a_lost_database_is_rebuilt_inside_a_folder_with_an_odd_name(tracked, load_model, tmp_path):
    tracked.train(tracked.study(GRID))
    tracked.track()
    odd = tracked.copy(tmp_path / "outer" / "my%20study, does it sort? #1")
    (odd.root / "mlflow.db").unlink()

    first, second = (odd.run("python", "-c", HEAVY) for _ in range(2))
    assert re.search(r"2 runs, 2 .*\nloaded \['mlflow'\]", first)
    assert re.search(r"2 runs, 0 .*\nloaded \[\]", second)
    assert odd.uri in first
    assert list(odd.root.parent.iterdir()) == [odd.root]
    assert odd.roles() == tracked.roles()
    model = load_model(odd.uri, odd.runs()["steepness=5 seed=42"])
    assert model.predict(model.input_example).shape == (2,)


def test_cells_differ_in_colour_and_a_long_update_shows_its_progress(tracked, monkeypatch, caplog):
    monkeypatch.setattr("sortsweep.tracking.experiments._REPORT_EVERY", 0)
    caplog.set_level("INFO", "sortsweep")
    tracked.train(tracked.study(f"trial: {{{SHORT}}}\ngrid: {{method: [softsort, neuralsort]}}"))

    tracked.track()

    finals = [run for run in tracked.runs().values() if run.data.tags["role"] == "final"]
    assert len({run.data.tags["mlflow.runColor"] for run in finals}) == 2
    assert "1 of 2 runs" in caplog.text


def test_an_older_server_gets_the_runs_with_one_warning(tracked, monkeypatch, caplog):
    client, set_tag = type(tracked.client), type(tracked.client).set_experiment_tag

    def absent(*_arguments, **_options):
        raise MlflowException("no such call", ENDPOINT_NOT_FOUND)

    def set_short_tag(self, experiment, key, value):
        if len(value) > 5000:
            raise MlflowException.invalid_parameter_value("too long")
        set_tag(self, experiment, key, value)

    monkeypatch.setattr(client, "search_logged_models", absent)
    monkeypatch.setattr(client, "set_experiment_tag", set_short_tag)
    tracked.train(tracked.study(GRID))
    tracked.track()
    tracked.client.set_experiment_tag("1", "mlflow.note.content", "my notes " * 550)
    tracked.train(tracked.study(GRID.replace("20]", "20, 30]")))
    caplog.clear()

    tracked.track()

    [warning] = caplog.messages
    assert "their models" in warning
    assert list(tracked.roles().values()).count("final") == 3
