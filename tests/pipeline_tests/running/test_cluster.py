"""Sweeps on real `ray start` nodes, whose workers see no code, project or data."""

import json
import os
import secrets
import shlex
import shutil
import tempfile
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import psutil
import pytest
from fault_support import STEPS, free_port, scores, undisturbed, watched_study
from project_support import REPOSITORY, Folder, family, finish, wait_until

pytestmark = [
    pytest.mark.faults,
    pytest.mark.skipif(os.geteuid() != 0, reason="hiding folders from a node needs root"),
    pytest.mark.skipif(
        any(face.isup for name, face in psutil.net_if_stats().items() if name != "lo"),
        reason="`ray start` listens everywhere, so this needs a network of loopback alone",
    ),
]


class Cluster:
    def __init__(self, project):
        self.project, self.nodes = project, {}
        self.home = Folder(Path(tempfile.mkdtemp(prefix="ray", dir="/tmp")))  # short, for sockets
        # With this file, and its own report address, a head asks no other host anything.
        self.home.write("ray_bootstrap_config.yaml", "{}")
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.env = {
            "HOME": str(self.home.root),
            "RAY_TMPDIR": str(self.home.root),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://{self.address}",
            "RAY_health_check_period_ms": "1000",
        }

    def start(self, name, *options):
        command = ["ray", "start", "--block", "--node-ip-address=127.0.0.1", *options]
        command += ["--object-store-memory=200000000", "--dashboard-agent-listen-port=0"]
        if name == "head":
            command += ["--head", f"--port={self.port}", "--include-dashboard=false"]
        else:
            hidden = (self.project.root, REPOSITORY / "sortcore", REPOSITORY / "pipeline")
            mounts = [shlex.join(["mount", "-t", "tmpfs", "tmpfs", str(path)]) for path in hidden]
            script = " && ".join([*mounts, f"exec {shlex.join(command)} --address={self.address}"])
            command = ["unshare", "--mount", "sh", "-c", script]
        env = self.env | {"TEST_NODE": name, "PYTHONUNBUFFERED": "1"}
        self.nodes[name] = node = self.home.start(*command, env=env)
        said = []
        while "Ray runtime started" not in "".join(said[-1:]):
            said.append(node.stdout.readline())
            assert said[-1], "".join(said)

    def kill(self, name):
        node = self.nodes.pop(name)
        for process in family(node) if node.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()
        node.stdout.close()

    def sortsweep(self, *arguments):
        return self.project.start(
            "sortsweep", *arguments, env=self.env | {"RAY_ADDRESS": self.address}
        )


@pytest.fixture
def cluster(project):
    cluster = Cluster(project)
    yield cluster
    for name in list(cluster.nodes):
        cluster.kill(name)
    shutil.rmtree(cluster.home.root, ignore_errors=True)


def succeeds(process):
    output = finish(process)
    assert process.returncode == 0, output
    return output


def test_the_trials_of_a_dead_node_move_to_another_with_the_same_results(
    project, cluster, tmp_path
):
    steps = watched_study(project, [1, 2])
    cluster.start("head", "--num-cpus=0")
    cluster.start("a", "--num-cpus=1")
    cluster.start("b", "--num-cpus=1")
    driver = cluster.sortsweep("run", "mine", "--no-track")

    def steps_on(node):
        return [seed for seed, _, where, _ in steps() if where == node]

    wait_until(lambda: len(steps_on("a")) >= STEPS // 2, driver)
    cluster.kill("a")
    succeeds(driver)

    moved = steps_on("a")[0]
    assert 0 < steps_on("b").count(moved) < STEPS
    assert scores(project) == undisturbed(project, tmp_path)


def test_whole_and_fractional_gpus_are_scheduled_and_too_much_is_refused(project, cluster):
    steps = watched_study(project, [1, 2, 3, 4])
    cluster.start("head", "--num-cpus=0")
    cluster.start("gpu", "--num-cpus=2", "--num-gpus=1")

    def turns(seeds):
        return len(list(groupby(seed for seed, *_ in steps() if seed in seeds)))

    whole = succeeds(cluster.sortsweep("run", "mine", "--no-track", "--where", "seed=1,2"))
    plan = succeeds(cluster.sortsweep("plan", "mine", "--json", "--time", "--gpus", "0.5"))
    timed_on = {node for seed, _, node, _ in steps() if seed == "0"}
    halves = succeeds(cluster.sortsweep("run", "mine", "--no-track", "--gpus", "0.5"))

    assert "1 at a time, each on 1 CPU and 1 GPU" in whole
    assert "2 at a time, each on 1 CPU and 0.5 GPU" in halves
    assert turns("12") == 2 < turns("34")
    assert {gpus for *_, gpus in steps()} == {"1"}
    assert timed_on == {"gpu"}
    assert json.loads(plan[plan.index("{") :])["hours"] * 3600 > STEPS * 0.1

    watched_study(project, [5])
    refused = cluster.sortsweep("run", "mine", "--cpus", "3")
    assert "no node has as much" in finish(refused, timeout=60)
    assert refused.returncode == 1

    waiting = cluster.sortsweep("run", "mine", "--no-track", "--cpus", "3", "--gpus", "0", "--wait")
    assert any("waiting for 3 CPUs" in line for line in iter(waiting.stdout.readline, ""))
    cluster.start("added", "--num-cpus=3")
    succeeds(waiting)
    assert steps()[-1][2] == "added"
