"""Strike real processes, run the command again, and find nothing lost.

Starting Ray takes longer than anything else here, so one sweep meets several faults.
"""

import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from fault_support import (
    HELD_AT,
    LATE_CLOCK,
    STEPS,
    Watched,
    as_in_a_terminal,
    cause_of,
    free_port,
    living,
    scores,
)
from project_support import TINY, Folder, family, finish, wait_until

from sortsweep.store import Store
from sortsweep.store.progress import running_now

pytestmark = pytest.mark.faults
RUN = ("sortsweep", "run", "mine", "--no-track")
# It gives a run up at its first death, which spares new workers. It loses the names it is given.
IMPATIENT_RUN = """if True:
    import sys
    from sortsweep import cli
    from sortsweep.running import job_queue
    from sortsweep.running.on_ray import private_parts
    job_queue._MOST_DEATHS = 1
    for name in sys.argv[1:]:
        setattr(private_parts, name, getattr(private_parts, name) + "_moved")
    sys.exit(cli.main(["run", "mine", "--no-track", "--jobs", "1"]))
"""


def stop_and_go_on(watched, driver, sent, status):
    """Stop a driver whose second run is held: it must leave no process, and lose nothing."""
    store = Store(watched.project.root / "runs")
    watched.wait_until_held(2, driver)
    wait_until(lambda: [len(each.curve) for each in running_now(store)] == [2], driver)
    processes = family(driver)

    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if sent == signal.SIGINT else os.kill)(driver.pid, sent)
    assert driver.wait(timeout=30) == status
    if sent == signal.SIGKILL:
        # Ray's two idle agents try to report the death for a minute or two before they end.
        for agent in [p for p in living(processes) if "Agent" in " ".join(p.cmdline())]:
            agent.kill()
    wait_until(lambda: not living(processes), timeout=30 if sent == signal.SIGKILL else 2)
    assert "Traceback" not in finish(driver)
    assert running_now(store) == []
    watched.go_on()

    assert watched.counts() == {"1": STEPS, "2": STEPS + 1}
    assert scores(watched.project) == watched.undisturbed()


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_driver_leaves_no_process_and_loses_nothing(project, sent, status):
    watched = Watched(project, [1, 2])
    watched.hold(2)

    driver = project.start(*RUN, "--jobs", 1, preexec_fn=as_in_a_terminal)

    stop_and_go_on(watched, driver, sent, status)


def test_a_killed_worker_a_second_command_and_a_dead_tracking_server_cost_no_training(project):
    watched = Watched(project, [1, 2])
    watched.hold(1)
    with socket.socket() as unanswered:  # ours, and not listening
        unanswered.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        env = {"MLFLOW_TRACKING_URI": uri, "SORTSWEEP_PROJECT": "ours"}
        driver = project.start(*RUN[:-1], "--jobs", 1, env=env)
        watched.wait_until_held(1, driver)
        second = project.start(*RUN)
        assert any("Waiting for another" in line for line in iter(second.stdout.readline, ""))

        os.kill(int(watched.steps()[-1].pid), signal.SIGKILL)
        watched.release()
        outputs = [finish(driver), finish(second)]

    assert [driver.returncode, second.returncode] == [0, 0], outputs
    assert "lost its worker" in outputs[0]
    assert "Waiting for another" not in outputs[0]
    assert f"Cannot log to {uri}" in outputs[0]
    assert len({step.pid for step in watched.steps()}) == 2
    assert watched.counts() == {"1": STEPS + 1, "2": STEPS}
    assert scores(project) == watched.undisturbed()


def little_memory():
    """An environment in which Ray kills the `hoard` fault, or None if memory is too scarce."""
    memory = psutil.virtual_memory()
    threshold = (memory.total - memory.available + 5e9) / memory.total
    return {"RAY_memory_usage_threshold": f"{threshold}"} if memory.available > 12e9 else None


def assert_killed_for_its_memory(output):
    assert "lack of memory" in cause_of("hoard seed=1", output), output
    log = re.search(r"hoard seed=1 \(.*\n *The traceback is in (.*)", output)[1]
    assert "low on memory" in Path(log).read_text()


def test_trials_that_fail_in_any_way_are_named_and_the_others_finish(project):
    env = little_memory()
    faults = ["killed", "raise", "allocate", "unsaved", "assert", *["hoard"] * bool(env), "none"]
    Watched(project, [1], f"grid: {{fault: {faults}}}")
    plan = project.plan(Path("sweeps/mine.yaml"))
    [unsaved] = [cell.finals[1] for cell in plan.cells if cell.settings["fault"] == "unsaved"]
    plan.store.checkpoint_path(unsaved.run).mkdir(parents=True)

    output = project.run("python", "-c", IMPATIENT_RUN, status=1, env=env)

    assert f"{len(faults) - 1} runs failed" in output, output
    assert "Traceback" not in output
    assert "ValueError: bad layer" in cause_of("raise seed=1", output)
    assert "allocate memory" in cause_of("allocate seed=1", output)
    assert "lack of memory" in cause_of("killed seed=1", output)
    assert "checkpoint.pt: Is a directory" in cause_of("unsaved seed=1", output)
    assert "device-side assert" in cause_of("assert seed=1", output)
    assert [record["settings"]["fault"] for record in project.records().values()] == ["none"]
    if env:
        assert_killed_for_its_memory(output)


def test_a_sweep_outlives_a_memory_kill_if_ray_has_moved_its_private_names(project):
    env = little_memory() or pytest.skip("it needs 12 GB of free memory")
    moved = ("TASK_FAILED", "IDLE_WORKERS", "START_MONITOR")
    Watched(project, [1], "grid: {fault: [hoard, none]}")

    output = project.run("python", "-c", IMPATIENT_RUN, *moved, status=1, env=env)

    assert_killed_for_its_memory(output)
    assert [record["settings"]["fault"] for record in project.records().values()] == ["none"]


def test_a_budget_ends_a_sweep_on_a_machine_with_a_useless_gpu_and_an_odd_tmpdir(project, tmp_path):
    watched = Watched(project, [1, 2, 3], plugin=LATE_CLOCK)
    watched.hold(1, 2)
    with TemporaryDirectory(prefix="é" * 11, dir="/tmp") as odd:  # 24 characters, but 35 bytes
        env = {"TEST_LATE": str(tmp_path / "late"), "TMPDIR": odd, "CUDA_VISIBLE_DEVICES": "99"}
        env["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 2, "GPU": 1}'  # as Ray sees Apple Silicon
        driver = project.start(*RUN, "--budget", "10m", env=env)
        watched.wait_until_held(1, driver)
        watched.wait_until_held(2, driver)
        (tmp_path / "late").touch()
        watched.release()
        output = finish(driver)

    assert driver.returncode == 0, output
    warning, _, rest = output.partition("2 at a time, each on 1 CPU.")
    assert "that torch cannot use" in warning
    assert "The budget is spent" in rest
    assert watched.counts()["1"] == watched.counts()["2"] == HELD_AT
    watched.go_on()
    assert set(watched.counts().values()) == {STEPS}


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_overwrites_nothing(project):
    watched = Watched(project, [1, 2])
    watched.hold(2)
    (store := project.root / "runs").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", store], check=True)
    try:
        driver = project.start(*RUN, "--local")
        watched.wait_until_held(2, driver)
        kept = project.records()
        with pytest.raises(OSError, match="No space left"):
            (store / "filler").write_bytes(bytes(8 << 20))
        watched.release()
        output = finish(driver)

        assert driver.returncode == 1
        assert "checkpoint.pt: No space left on device" in output
        assert "Traceback" not in output
        assert project.records() == kept
        (store / "filler").unlink()
        watched.go_on()
        assert watched.counts() == {"1": STEPS, "2": STEPS + 1}
        assert scores(project) == watched.undisturbed()
    finally:
        subprocess.run(["umount", store], check=True)


def test_runs_reach_a_remote_server_during_a_sweep_that_sigterm_then_stops(project, tmp_path):
    from mlflow import MlflowClient

    watched = Watched(project, [1, 2])
    watched.hold(2)
    port = free_port()
    host = Folder.init(tmp_path / "host")
    server = host.start("sortsweep", "ui", "--no-browser", "--port", port)
    try:
        assert any("UI is at" in line for line in iter(server.stdout.readline, ""))
        client = MlflowClient(uri := f"http://127.0.0.1:{port}")

        def logged():
            time.sleep(1)  # each question costs the server more than the sweep costs
            experiment = client.get_experiment_by_name("ours/mine")
            return experiment and client.search_runs([experiment.experiment_id])

        env = {"MLFLOW_TRACKING_URI": uri, "SORTSWEEP_PROJECT": "ours"}
        driver = project.start(*RUN[:-1], "--jobs", 1, env=env)
        try:
            wait_until(logged, driver)
            assert len(project.records()) < 2
            stop_and_go_on(watched, driver, signal.SIGTERM, 143)
        finally:
            if driver.poll() is None:
                driver.terminate()
                finish(driver)
    finally:
        processes = family(server)
        server.terminate()
        finish(server)
    wait_until(lambda: not living(processes), timeout=15)


def test_ray_runs_no_more_trials_than_fit_in_the_memory(project):
    project.write(
        "alone.py",
        f"""
        import os, time
        def loss(scores, keys, mask):
            os.mkdir("{project.root}/in a step")
            time.sleep(0.3)
            os.rmdir("{project.root}/in a step")
            return scores.mean()
        """,
    )
    project.study(f"trial: {{{TINY}, method: 'alone:loss', evaluations: 1}}\nseeds: [1, 2]")
    on_2_gib = """if True:
        import os, sys
        from sortsweep import cli
        real = os.sysconf
        os.sysconf = lambda name: 2**31 // real("SC_PAGE_SIZE") if "PHYS" in name else real(name)
        sys.exit(cli.main(["run", "mine", "--no-track"]))
    """

    assert "1 at a time" in project.run("python", "-c", on_2_gib)
