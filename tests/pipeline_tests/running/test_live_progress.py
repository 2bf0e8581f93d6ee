"""What a trial reports while it trains, and what readers of the store see of it."""

import subprocess
import sys

import pytest
from project_support import TINY
from training_support import settings

from sortsweep.experiments.sorting.trial import train
from sortsweep.running.attempt import Ending
from sortsweep.running.progress import Progress
from sortsweep.store.progress import progress_writer, running_now
from sortsweep.trial import Context, Update

pytestmark = pytest.mark.usefixtures("one_thread")


def test_reports_come_at_each_evaluation_or_when_due_and_change_no_result(digits):
    seldom, often = [], []
    quiet = train(settings(), digits, Context(report=seldom.append, report_seconds=1e9))
    busy = train(settings(), digits, Context(report=often.append, report_seconds=0))

    assert (quiet.metrics, quiet.curve) == (busy.metrics, busy.curve)
    assert [update.step for update in often] == list(range(1, 31))
    assert [(u.step, u.steps, u.curve) for u in seldom] == [
        (10 * count, 30, quiet.curve[:count]) for count in (1, 2, 3)
    ]
    assert [update.loss for update in seldom] == [point["loss"] for point in quiet.curve]
    assert (often[0].best_score, often[-1].best_score) == (None, quiet.metrics["valid_ew"])
    assert often[10].seconds_left > often[-1].seconds_left == 0


def test_a_run_is_listed_from_its_start_to_its_end(project):
    queue = project.queue(project.study(f"trial: {{{TINY}}}\nseeds: [1]"))
    plan = queue.plan
    with progress_writer(plan.store) as writer:
        progress, job = Progress(queue, writer, None, lambda: None), queue.next_job()
        progress.update({job.run: None})
        [started] = running_now(plan.store)
        progress.update({job.run: Update(5, 20, loss=0.5), "ended": Update(1, 2)})
        [later] = running_now(plan.store)
        queue.end(job, Ending(out_of_time=True))
        progress.update({})

        assert running_now(plan.store) == []
    assert (started.run, started.study, started.step) == (job.run, "mine", None)
    assert (later.step, later.steps, later.loss) == (5, 20, 0.5)
    assert later.started_at == started.started_at < later.updated_at


def test_what_a_killed_sweep_left_is_ignored_and_then_deleted(project):
    store = project.plan(project.study(f"trial: {{{TINY}}}")).store
    script = """if True:
        import pathlib
        from sortsweep.store import Store
        from sortsweep.store.progress import RunProgress, progress_writer
        with progress_writer(Store(pathlib.Path("runs"))) as writer:
            writer.write(RunProgress("a", "mine", "", "sorting", {}, 0, 0))
            input("written\\n")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as sweep:
        sweep.stdout.readline()
        with progress_writer(store):
            assert [each.run for each in running_now(store)] == ["a"]
        sweep.kill()

    assert running_now(store) == []
    with progress_writer(store):
        pass
    assert list((store.folder / "running").iterdir()) == []


def test_a_pipe_hears_of_a_short_sweep_often_and_of_a_long_one_seldom(project, monkeypatch, caplog):
    queue, clock, heard = project.queue(project.study(f"trial: {{{TINY}}}")), [0], []
    monkeypatch.setattr("sortsweep.running.progress.time.monotonic", lambda: clock[0])
    caplog.set_level("INFO", "sortsweep")
    with progress_writer(queue.plan.store) as writer:
        progress = Progress(queue, writer, None, lambda: None)
        for clock[0] in range(3600):
            caplog.clear()
            progress.update({})
            heard += clock * len(caplog.messages)

    assert sum(second < 120 for second in heard) >= 5
    assert len(heard) < 25
