"""Machines that differ from this one: their GPUs, limits, temporary folders and releases of Ray."""

import inspect
import json
import os
import platform
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from project_support import REPOSITORY, TINY

from sortsweep import cli
from sortsweep.errors import UserError
from sortsweep.running import gpus, local
from sortsweep.running.attempt import Ending
from sortsweep.running.on_ray import cluster, environment, private_parts
from sortsweep.running.on_ray.scratch import scratch_folder
from sortsweep.running.options import SweepOptions
from sortsweep.studies.project import Resources

CUDA_13 = ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120", "compute_120"]
ONE_RUN = f"trial: {{{TINY}, batch_size: 8, evaluations: 1}}"


@pytest.fixture
def pretend_card(monkeypatch):
    def pretend(capability=(9, 0), cuda="13.0", driver=True):
        monkeypatch.setattr(sys, "platform", "linux")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "card")

    return pretend


@pytest.fixture
def ray_init(project, monkeypatch):
    """Put a function in place of `ray.init`. The real one meets real faults in test_faults.py."""
    project.study(ONE_RUN)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(cluster, "stays_on_loopback", lambda: True)
    return lambda replacement: monkeypatch.setattr("ray.init", replacement)


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (12, 1), (13, 0)])
def test_a_card_that_torch_is_built_for_is_used(pretend_card, capability):
    pretend_card(capability)

    assert local.capacity(SweepOptions(Resources()), wants_gpu=True).gpus == 1
    assert local.capacity(SweepOptions(Resources(gpus=0)), wants_gpu=True).gpus == 0


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        ({"capability": (7, 0)}, "CUDA 12.6 for cards below sm_75"),
        ({"driver": False}, "driver 580"),
        ({"cuda": None}, "Install a CUDA build"),
    ],
)
def test_a_card_that_torch_cannot_use_is_named_with_what_to_install(
    project, pretend_card, monkeypatch, caplog, machine, advice
):
    pretend_card(**machine)
    monkeypatch.setattr("shutil.which", lambda name: f"/usr/bin/{name}")

    assert local.capacity(SweepOptions(Resources()), wants_gpu=True).gpus == 0
    assert advice in caplog.text


@pytest.mark.parametrize(
    ("system", "visible", "gpus_for_ray"),
    [("darwin", "0", 0), ("linux", "", 0), ("linux", "-1", 0), ("linux", "1,3", None)],
)
def test_ray_is_given_no_gpu_that_is_hidden_or_not_cuda(
    ray_init, monkeypatch, system, visible, gpus_for_ray
):
    given = {}
    ray_init(lambda _address, **options: given.update(options))
    monkeypatch.setattr(gpus, "sys", SimpleNamespace(platform=system))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    with cluster.connect(SweepOptions(Resources())):
        assert given["num_gpus"] == gpus_for_ray


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, (1, 1)),
        ({"gpus": 0.25}, (0.25, 8)),
        ({"gpus": 0.1}, (0.1, 11)),  # the memory
        ({"gpus": 0.25, "cpus": 4}, (0.25, 4)),
        ({"gpus": 0.25, "jobs": 3}, (0.25, 3)),
        ({"gpus": 1, "jobs": 6}, (1, 2)),
        ({"jobs": 8}, (0.25, 8)),
        ({"gpus": 0, "jobs": 99}, (0, 16)),
    ],
)
def test_local_trials_share_the_cards(pretend_card, monkeypatch, asked, expected):
    pretend_card()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-7f")
    monkeypatch.setattr(local, "usable_cpus", lambda: 16)
    monkeypatch.setattr(local, "trials_in_memory", lambda: 11)

    room = local.capacity(SweepOptions(Resources(**asked)), wants_gpu=True)

    assert (room.gpus, room.slots) == expected
    assert gpus.visible_cards() == ["5", "GPU-7f"]


def test_cuda_counts_as_broken_if_it_no_longer_answers(monkeypatch):
    def synchronize():
        raise RuntimeError("an illegal memory access was encountered")

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    assert not gpus.cuda_is_broken(torch.OutOfMemoryError("CUDA out of memory."))
    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    assert gpus.cuda_is_broken(RuntimeError("CUDNN_STATUS_EXECUTION_FAILED"))


@pytest.mark.skipif(os.geteuid() != 0 or sys.platform != "linux", reason="mounting needs root")
def test_a_container_s_limits_count_even_if_the_command_is_bound_to_more_cores():
    script = """if True:
        import os
        os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(16))
        from sortsweep.running.machine import trials_in_memory, usable_cpus
        print([usable_cpus(), trials_in_memory()])
    """
    quota = "mount -t tmpfs tmpfs /sys/fs/cgroup && echo 300000 100000 > /sys/fs/cgroup/cpu.max"
    quota += f" && echo {3 * 2**30} > /sys/fs/cgroup/memory.max"
    command = ["unshare", "--mount", "sh", "-c", f'{quota} && exec "$0" -c "$1"']

    assert json.loads(subprocess.check_output([*command, sys.executable, script])) == [3, 2]


def test_fewer_trials_run_once_memory_has_run_out_until_the_greedy_one_has_failed(project):
    queue = project.queue(project.study(f"{ONE_RUN}\nseeds: [1, 2, 3, 4]"), jobs=3)
    greedy, other, _ = iter(queue.next_job, None)

    queue.make_room(2)
    queue.lose(greedy, "killed")
    assert queue.next_job() is None
    queue.end(other, Ending(out_of_time=True))
    for _ in range(3):
        assert not queue.failures
        assert queue.next_job() is greedy
        queue.lose(greedy, "killed")

    assert "died 4 times" in queue.failures[greedy.run].cause
    assert queue.next_job().settings["seed"] == 4


@pytest.mark.parametrize("name", ["é" * 12, "a b", "x" * 30])
def test_a_temporary_folder_that_ray_cannot_use_is_passed_over(monkeypatch, name):
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", f"/tmp/{name}")

    with scratch_folder() as folder:
        assert Path(folder).parent == Path("/tmp")


def test_ray_tmpdir_is_made_if_it_is_missing_and_named_if_it_cannot_be(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        monkeypatch.chdir(short)
        monkeypatch.setenv("RAY_TMPDIR", "a/b")
        monkeypatch.setattr(os, "getcwd", lambda: short)  # a Mac would give /private/tmp
        with scratch_folder() as folder:
            assert Path(folder).parent == Path(short, "a/b")

        Path("file").touch()
        monkeypatch.setenv("RAY_TMPDIR", "file/b")
        with pytest.raises(UserError, match="Set RAY_TMPDIR"):
            scratch_folder()


def test_ray_timing_out_at_its_start_is_one_line(ray_init, capsys):
    def time_out(*_, **__):
        raise Exception("The current node timed out during startup. This could happen\nif")

    ray_init(time_out)

    assert cli.main(["run", "mine", "--no-track"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "(The current node timed out during startup)" in line
    assert "--local" in line


def test_sigterm_while_ray_starts_gives_143(ray_init):
    def terminated(*_, **__):
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(number))  # as ray.init does
        signal.raise_signal(signal.SIGTERM)

    ray_init(terminated)

    assert cli.main(["run", "mine", "--no-track"]) == 143


@pytest.mark.parametrize("name", ["START_DASHBOARD", "START_MONITOR", "TASK_FAILED"])
def test_ray_still_has_each_private_name(name):
    assert callable(private_parts.find(getattr(private_parts, name)))


def test_tune_still_keeps_idle_workers_under_the_private_name():
    from ray.tune.execution.tune_controller import TuneController
    from ray.tune.utils.object_cache import _ObjectCache

    cache = _ObjectCache()
    controller = SimpleNamespace(**{private_parts.IDLE_WORKERS: cache})

    assert f"self.{private_parts.IDLE_WORKERS} = _ObjectCache(" in inspect.getsource(TuneController)
    assert private_parts.keep_idle_workers(controller, "shape", 3)
    assert cache.total_max_objects == 3


@pytest.mark.parametrize("cause", ["moved", "imported"])
def test_a_ray_that_could_contact_other_hosts_is_not_started(
    project, ray_init, monkeypatch, caplog, cause
):
    ray_init(lambda *_, **__: pytest.fail("Ray was started"))
    if cause == "moved":
        monkeypatch.setattr(private_parts, "START_DASHBOARD", "ray._private.node:Node.moved")
    else:
        monkeypatch.setattr(cluster, "stays_on_loopback", environment.stays_on_loopback)
        monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)

    assert cli.main(["run", "mine", "--no-track"]) == 0

    assert "without Ray" in caplog.text
    assert len(project.records()) == 1


@pytest.mark.parametrize(
    ("system", "machine", "advice"), [("Windows", "AMD64", "WSL 2"), ("Darwin", "x86_64", "arm64")]
)
def test_an_unsupported_machine_is_told_so_at_once(
    tmp_path, monkeypatch, capsys, system, machine, advice
):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)

    assert cli.main(["init", str(tmp_path / "new")]) == 1

    assert advice in capsys.readouterr().err
    with pytest.raises(SystemExit, match=advice):  # as `make` runs it
        runpy.run_path(str(REPOSITORY / "pipeline/sortsweep/cli/supported.py"), run_name="__main__")


@pytest.mark.parametrize(
    ("method", "asked", "takes"), [("lapsum", None, 0), ("lapsum", 1, 1), ("lambdamart", 1, 0)]
)
def test_ranking_takes_a_gpu_only_if_it_is_asked_to(method, asked, takes):
    options = SweepOptions(Resources(gpus=asked))

    assert options.takes_gpu("ranking", {"method": method}) == takes
    assert options.takes_gpu("sorting", {"method": "lapsum"})
