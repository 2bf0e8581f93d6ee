"""Curves reach MLflow while their runs train."""

import os
import sys
import threading
from contextlib import contextmanager

import pytest
from project_support import wait_until
from tracking_support import SHORT

from sortsweep.store.progress import RunProgress, progress_writer
from sortsweep.studies.project import load_project
from sortsweep.tracking import follower
from sortsweep.tracking.live import live_tracking


@contextmanager
def following(project, monkeypatch):
    for name in ("_FIRST_LOOK", "_LOOK_EVERY", "_REST"):
        monkeypatch.setattr(follower, name, 0.05)
    reading, writing = os.pipe()
    with open(reading) as standard_input:
        monkeypatch.setattr(sys, "stdin", standard_input)
        thread = threading.Thread(target=follower.follow, args=(project,))
        thread.start()
        try:
            yield
        finally:
            os.close(writing)
            thread.join()


def report(writer, record, points):
    curve = record.curve[:points]
    figures = (1.0, 2.0, curve[-1]["step"], 4, None, None, None, curve)
    writer.write(RunProgress(record.run, "mine", "", "sorting", record.settings, *figures))


def test_a_run_that_ends_while_it_is_logged_gets_its_whole_curve_in_rising_time(tracked):
    plan, [job] = tracked.train(tracked.study(f"trial: {{{SHORT}}}"))
    with progress_writer(plan.store) as writer:
        report(writer, plan.records[job.run], points=1)
        tracked.track()
    tracked.track()

    run = tracked.runs()["mine seed=42"].info
    assert run.status == "FINISHED"
    history = tracked.client.get_metric_history(run.run_id, "curve/loss")
    first, second = sorted(history, key=lambda point: point.step)
    assert first.timestamp < second.timestamp


@pytest.mark.parametrize("under_dvc", [False, True])
def test_a_sweep_ends_with_its_runs_logged_unless_dvc_tracks_next(tracked, monkeypatch, under_dvc):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    if under_dvc:
        monkeypatch.setenv("DVC_STAGE", "sweep")
    tracked.train(tracked.study(f"trial: {{{SHORT}}}"))

    with live_tracking(load_project(tracked.root), enabled=True):
        pass

    assert (tracked.client.get_experiment_by_name("mine") is None) == under_dvc
    assert under_dvc or tracked.roles()["mine seed=42"] == "final"


def test_an_address_that_fails_costs_a_sweep_one_warning(tracked, monkeypatch, caplog):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///absent/runs.db")
    tracked.train(tracked.study(f"trial: {{{SHORT}}}"))
    caplog.clear()

    with live_tracking(load_project(tracked.root), enabled=True):
        pass

    [warning] = caplog.messages
    assert "absent/runs.db" in warning


def test_a_curve_grows_in_one_mlflow_run_through_an_interruption(tracked, monkeypatch):
    _, [job] = tracked.train(tracked.study(f"trial: {{{SHORT}}}"))
    project, client = load_project(tracked.root), tracked.client
    record, folder = project.store.record(job.run), tracked.root / "runs" / job.run
    hidden = folder.rename(tracked.root / "not yet")

    def shown():
        experiment = client.get_experiment_by_name("mine")
        runs = experiment and client.search_runs([experiment.experiment_id], "tags.run != ''")
        return [
            (run.info.run_name, run.info.status, len(steps))
            for run in runs or []
            for steps in [client.get_metric_history(run.info.run_id, "curve/loss")]
        ]

    with following(project, monkeypatch):
        with progress_writer(project.store) as writer:
            for points in (1, 2):
                report(writer, record, points)
                wait_until(lambda p=points: shown() == [("mine seed=42", "RUNNING", p)], timeout=60)
        wait_until(lambda: shown() == [("unfinished mine seed=42", "KILLED", 2)], timeout=60)
        hidden.rename(folder)
        wait_until(lambda: shown() == [("mine seed=42", "FINISHED", 2)], timeout=60)
