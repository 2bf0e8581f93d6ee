"""`sortsweep run --local`."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time

import pytest
from fault_support import HELD_AT, STEPS, Watched, as_in_a_terminal, cause_of, scores
from project_support import TINY, finish

from sortsweep import cli
from sortsweep.running import progress
from sortsweep.running.machine import usable_cpus
from sortsweep.store import Store
from sortsweep.store.progress import running_now

RUN = ["run", "mine", "--local"]


def test_it_needs_no_other_tool_and_ends_with_143_at_sigterm_and_loses_nothing(project, tmp_path):
    watched = Watched(project, [1, 2])
    watched.hold(2)
    for tool in ("ray", "dvc", "mlflow", "optuna"):
        project.write(tmp_path / "absent" / f"{tool}.py", f"raise SystemExit('imported {tool}')")
    path = os.pathsep.join(filter(None, [str(tmp_path / "absent"), os.environ.get("PYTHONPATH")]))
    env = {"PYTHONPATH": path, "RAY_ADDRESS": "auto"}
    driver = project.start("sortsweep", *RUN, env=env, preexec_fn=as_in_a_terminal)
    watched.wait_until_held(2, driver)
    [running] = running_now(Store(project.root / "runs"))

    driver.terminate()
    output = finish(driver)
    assert {step.pid for step in watched.steps()} == {str(driver.pid)}
    watched.go_on()

    assert (driver.returncode, "Traceback" in output, "imported" in output) == (143, False, False)
    assert (running.settings["seed"], running.steps) == (2, STEPS)
    assert [point["step"] for point in running.curve] == [5, 10]
    assert watched.counts() == {"1": STEPS, "2": STEPS + 1}
    assert scores(project) == watched.undisturbed()


def test_a_terminal_shows_the_trial_and_a_breakpoint_in_a_plug_in_works(project):
    stop_here = """
    note = Watched.note
    def with_breakpoint(self):
        note(self)
        if self.steps == 19:
            breakpoint()
    Watched.note = with_breakpoint
    """
    Watched(project, [1, 2], plugin=stop_here)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 100))
    env = os.environ | {"TERM": "xterm", "TEST_STEP_SECONDS": "0.1", "PYTHONBREAKPOINT": ""}
    command = [sys.executable, "-m", "sortsweep", *RUN]
    driver = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env)

    def read_until(text):
        seen = ""
        while text not in seen:
            assert select.select([ours], [], [], 120)[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")
        return seen

    try:
        shown = read_until("(Pdb)")
        os.write(ours, b"p self.steps * 1000\n")
        read_until("19000")
        os.write(ours, b"quit\n")
        assert driver.wait(timeout=60) == 128 + signal.SIGINT
    finally:
        driver.kill()
        os.close(ours)
        os.close(theirs)
    figures = r"step 1\d/20, loss [\d.]+, best validation [\d.]+, \d+ s left"
    assert re.search(rf"\r\[0/2\] {figures}: mine seed=1", shown), shown


def test_failed_runs_are_named_and_a_fatal_cuda_error_fails_only_its_own(project, capsys):
    watched = Watched(project, [1], "grid: {fault: [raise, exit, assert, none]}")

    assert cli.main(RUN) == 1

    errors = capsys.readouterr().err
    assert "3 runs failed" in errors
    assert cause_of("raise seed=1", errors).endswith("ValueError: bad layer")
    assert "SystemExit" in cause_of("exit seed=1", errors)
    assert cause_of("assert seed=1", errors).endswith("device-side assert triggered")
    assert [record["settings"]["fault"] for record in project.records().values()] == ["none"]
    assert watched.steps()[-1].pid != str(os.getpid())


@pytest.mark.skipif(usable_cpus() < 2, reason="it needs two cores")
def test_runs_train_side_by_side_and_one_that_kills_its_process_fails_alone(project):
    watched = Watched(project, [1, 2])
    watched.hold(1, 2)
    trial = f"{TINY}, scorer: 'watched:Watched', notes: '{watched.notes}', fault: killed"
    project.write("sweeps/fatal.yaml", f"trial: {{{trial}}}")
    driver = project.start("sortsweep", "run", "mine", "fatal", "--local", "--jobs", "2")
    for seed in (1, 2):
        watched.wait_until_held(seed, driver)
    watched.release()

    output = finish(driver)

    assert driver.returncode == 1
    assert "its process died" in cause_of("fatal", output)
    assert len({step.pid for step in watched.steps()} - {str(driver.pid)}) == 2
    assert scores(project) == watched.undisturbed()


def test_a_budget_saves_a_checkpoint_that_the_next_command_goes_on_from(
    project, monkeypatch, capsys
):
    watched, now = Watched(project, [1, 2]), time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + 1000 * (watched.counts()["1"] >= HELD_AT))
        assert cli.main([*RUN, "--budget", "10m"]) == 0
    assert re.search("budget.*2 runs left", capsys.readouterr().out)
    assert watched.counts() == {"1": HELD_AT}

    watched.go_on()

    assert watched.counts() == {"1": STEPS, "2": STEPS}


def test_a_log_gets_two_lines_of_a_short_sweep_and_the_trials_of_a_long_one(
    project, monkeypatch, caplog
):
    project.study(f"trial: {{{TINY}, batch_size: 8, evaluations: 2}}\nseeds: [1, 2]")
    caplog.set_level("INFO", "sortsweep")

    assert cli.main([*RUN, "--where", "seed=1"]) == 0
    short = [r.message for r in caplog.records if r.name.startswith("sortsweep.running")]
    monkeypatch.setattr(progress, "_FIRST_IN_LOG", 0)
    monkeypatch.setattr(progress, "_RAREST_IN_LOG", 0)
    assert cli.main(RUN) == 0

    assert len(short) == 2
    assert re.search(r"1 of 2 runs done.\n  step 10/20, loss .*: mine seed=2", caplog.text)


def test_plan_times_a_step_in_this_process(project, capsys):
    watched = Watched(project, [1])

    assert cli.main(["plan", "mine", "--local", "--json", "--time"]) == 0

    assert json.loads(capsys.readouterr().out)["hours"] > 0
    assert {step.pid for step in watched.steps()} == {str(os.getpid())}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--address", "auto"], "cannot go with --address"),
        (["--cpus", "1000"], "asks for 1000 CPUs"),
        (["--gpus", "1"], "CUDA_VISIBLE_DEVICES hides every GPU"),
    ],
)
def test_what_this_process_cannot_give_is_refused(project, monkeypatch, capsys, flags, message):
    project.study(f"trial: {{{TINY}}}")
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")

    assert cli.main([*RUN, *flags]) == 1

    assert message in capsys.readouterr().err
