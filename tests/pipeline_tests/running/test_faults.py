"""Strike real processes, run the command again, and find nothing lost."""

import os
import signal
import socket
import subprocess
from collections import Counter

import psutil
import pytest
from fault_support import STEPS, free_port, living, scores, undisturbed, watched_study
from mlflow import MlflowClient
from project_support import Folder, family, finish, wait_until

pytestmark = pytest.mark.faults
RUN = ("sortsweep", "run", "mine", "--no-track")


def as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it ignored


def counts(steps):
    return Counter(seed for seed, *_ in steps())


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_process_and_loses_nothing(project, tmp_path, sent):
    steps = watched_study(project, [1, 2])
    driver = project.start(*RUN, "--jobs", 1, preexec_fn=as_in_a_terminal)
    wait_until(lambda: counts(steps)["2"] >= STEPS // 2, driver)
    processes = family(driver)

    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if sent == signal.SIGINT else os.kill)(driver.pid, sent)
    assert driver.wait(timeout=15) != 0
    if sent == signal.SIGKILL:
        # Ray's two idle agents try to report the death for a minute or two before they end.
        for agent in [p for p in living(processes) if "Agent" in " ".join(p.cmdline())]:
            agent.kill()
    psutil.wait_procs(living(processes), timeout=15 if sent == signal.SIGKILL else 1)
    assert [process.cmdline() for process in living(processes)] == []
    assert "Traceback" not in finish(driver)
    project.run(*RUN)

    assert counts(steps)["1"] == STEPS
    assert STEPS <= counts(steps)["2"] < STEPS + STEPS // 2
    assert scores(project) == undisturbed(project, tmp_path)


def test_a_killed_worker_is_replaced_and_goes_on_from_its_checkpoint(project, tmp_path):
    steps = watched_study(project, [1])
    driver = project.start(*RUN)
    wait_until(lambda: len(steps()) >= STEPS // 2, driver)

    os.kill(int(steps()[-1][1]), signal.SIGKILL)
    output = finish(driver)

    assert driver.returncode == 0, output
    assert "lost its worker" in output
    assert len({pid for _, pid, *_ in steps()}) == 2
    assert len(steps()) < STEPS + STEPS // 2
    assert scores(project) == undisturbed(project, tmp_path)


def test_trials_that_raise_or_run_out_of_memory_are_named_and_the_others_finish(project):
    watched_study(project, [1], "grid: {fault: [killed, raise, allocate, none]}")

    summary = project.run(*RUN, status=1).partition("3 runs failed")[2]

    assert "ValueError: bad layer" in summary.partition("raise seed=1")[2].split("\n")[0]
    assert "allocate memory" in summary.partition("allocate seed=1")[2].split("\n")[0]
    assert "lack of memory" in summary.partition("killed seed=1")[2].split("\n")[0]
    assert [record["settings"]["fault"] for record in project.records().values()] == ["none"]


def test_a_trial_that_ray_kills_for_its_memory_does_not_end_the_sweep(project):
    memory = psutil.virtual_memory()
    if memory.available < 10e9:
        pytest.skip("it needs 10 GB of free memory")
    watched_study(project, [1], "grid: {fault: [hoard, none]}")
    threshold = (memory.total - memory.available + 4e9) / memory.total

    output = project.run(
        *RUN, "--jobs", 1, status=1, env={"RAY_memory_usage_threshold": f"{threshold}"}
    )

    assert "hoard seed=1" in output.partition("1 run failed")[2], output
    [log] = project.root.glob("runs/failures/*.log")
    assert "low on memory" in log.read_text()
    assert [record["settings"]["fault"] for record in project.records().values()] == ["none"]


def test_a_time_budget_saves_a_checkpoint_that_the_next_command_goes_on_from(project):
    steps = watched_study(project, list(range(1, 13)))

    output = project.run(*RUN, "--jobs", 1, "--budget", "60s")
    [last] = list(counts(steps))[-1:]
    project.run(*RUN, "--where", f"seed={last}")

    assert "The budget is spent" in output
    assert set(counts(steps).values()) == {STEPS}


def test_two_commands_at_once_train_no_run_twice(project):
    steps = watched_study(project, [1, 2])

    both = [project.start(*RUN), project.start(*RUN)]
    outputs = [finish(process) for process in both]

    assert [process.returncode for process in both] == [0, 0], outputs
    assert sum("Waiting for another sortsweep run" in output for output in outputs) == 1
    assert counts(steps) == {"1": STEPS, "2": STEPS}


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_overwrites_nothing(project, tmp_path):
    steps = watched_study(project, [1, 2])
    (store := project.root / "runs").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", store], check=True)
    try:
        driver = project.start(*RUN, "--jobs", 1)
        wait_until(lambda: counts(steps)["2"] >= STEPS // 2, driver)
        kept = project.records()
        with pytest.raises(OSError, match="No space left"):
            (store / "filler").write_bytes(bytes(8 << 20))
        # A checkpoint that was being replaced just then frees its room again.
        while driver.poll() is None:
            subprocess.run(
                ["dd", "if=/dev/zero", "oflag=append", "conv=notrunc", f"of={store}/filler"],
                capture_output=True,
            )
        output = finish(driver)

        assert driver.returncode == 1
        assert "checkpoint.pt: No space left on device" in output
        assert "Traceback" not in output
        assert project.records() == kept
        (store / "filler").unlink()
        project.run(*RUN)
        assert counts(steps)["1"] == STEPS
        assert counts(steps)["2"] < STEPS + STEPS // 2
        assert scores(project) == undisturbed(project, tmp_path)
    finally:
        subprocess.run(["umount", store], check=True)


def test_a_tracking_server_that_is_down_costs_no_training(project):
    watched_study(project, [1])

    with socket.socket() as unanswered:  # ours, and not listening
        unanswered.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        output = project.run("sortsweep", "run", "mine", env={"MLFLOW_TRACKING_URI": uri})

    assert f"Cannot log to {uri}" in output
    assert len(project.records()) == 1


def test_runs_reach_a_remote_server_while_the_sweep_goes_on(project, tmp_path):
    watched_study(project, list(range(1, 41)))
    port = free_port()
    host = Folder.init(tmp_path / "host")
    server = host.start("sortsweep", "ui", "--no-browser", "--port", port)
    try:
        assert any("UI is at" in line for line in iter(server.stdout.readline, ""))
        client = MlflowClient(uri := f"http://127.0.0.1:{port}")

        def logged():
            experiment = client.get_experiment_by_name("mine")
            return experiment and client.search_runs([experiment.experiment_id])

        driver = project.start("sortsweep", "run", "mine", env={"MLFLOW_TRACKING_URI": uri})
        try:
            wait_until(logged, driver)
            assert len(project.records()) < 40
        finally:
            driver.terminate()
            finish(driver)
    finally:
        processes = family(server)
        server.terminate()
        finish(server)
    wait_until(lambda: not living(processes), timeout=15)
