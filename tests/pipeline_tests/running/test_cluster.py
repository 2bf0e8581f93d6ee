"""Sweeps on real `ray start` nodes, whose workers see no code, project or data."""

import json
import os
import re
import secrets
import shlex
import shutil
import tempfile
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import psutil
import pytest
from fault_support import HELD_AT, STEPS, Watched, free_port, scores
from project_support import REPOSITORY, Folder, family, finish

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
        command += ["--object-store-memory=200000000"]
        command += [f"--dashboard-agent-listen-port={free_port()}"]
        # Two clusters may run at once, and would hand the same ports to their workers.
        command += ["--min-worker-port=0", "--max-worker-port=0"]
        if name == "head":
            command += ["--head", f"--port={self.port}", "--no-monitor", "--num-cpus=0"]
            command += [f"--ray-client-server-port={free_port()}"]
        else:
            hidden = (self.project.root, REPOSITORY / "sortcore", REPOSITORY / "pipeline")
            mounts = [shlex.join(["mount", "-t", "tmpfs", "tmpfs", str(path)]) for path in hidden]
            script = " && ".join([*mounts, f"exec {shlex.join(command)} --address={self.address}"])
            command = ["unshare", "--mount", "sh", "-c", script]
        env = self.env | {"TEST_NODE": name, "TEST_STEP_SECONDS": "0.1", "PYTHONUNBUFFERED": "1"}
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


def test_a_submitted_job_moves_the_trials_of_a_dead_node_to_another_with_the_same_results(
    project, cluster
):
    watched, dashboard = Watched(project, [1]), free_port()
    watched.hold(1)
    cluster.start("head", "--include-dashboard=true", f"--dashboard-port={dashboard}")
    cluster.start("a", "--num-cpus=1")
    sweep = f"cd {shlex.quote(str(project.root))} && sortsweep run mine --no-track"
    submit = ["ray", "job", "submit", "--address", f"http://127.0.0.1:{dashboard}"]
    job = cluster.home.start(*submit, "--", "sh", "-c", sweep, env=cluster.env)

    watched.wait_until_held(1, job)
    cluster.start("b", "--num-cpus=1")
    cluster.kill("a")
    watched.release()

    assert "1 of 1 runs done" in succeeds(job)
    assert [step.node for step in watched.steps()] == ["a"] * HELD_AT + ["b"] * (
        STEPS - HELD_AT + 1
    )
    assert scores(project) == watched.undisturbed()


def test_whole_and_fractional_gpus_are_scheduled_and_too_much_is_refused(project, cluster):
    watched, run = Watched(project, [1, 2, 3, 4]), ("run", "mine", "--no-track")
    cluster.start("head", "--include-dashboard=false")
    cluster.start("gpu", "--num-cpus=2", "--num-gpus=1")

    whole = succeeds(cluster.sortsweep(*run, "--gpus", "1", "--where", "seed=1,2"))
    turns = [seed for seed, _ in groupby(step.seed for step in watched.steps())]
    plan = succeeds(cluster.sortsweep("plan", "mine", "--json", "--time", "--gpus", "0.5"))
    watched.hold(3, 4)
    driver = cluster.sortsweep(*run, "--gpus", "0.5")
    watched.wait_until_held(3, driver)
    watched.wait_until_held(4, driver)
    watched.release()
    halves = succeeds(driver)

    assert re.search("1 at a time.* 1 GPU", whole)
    assert re.search(r"2 at a time.* 0\.5 GPU", halves)
    assert sorted(turns) == ["1", "2"]
    assert {step.gpus for step in watched.steps()} == {"1"}
    assert {step.node for step in watched.steps() if step.seed == "0"} == {"gpu"}
    assert json.loads(plan[plan.index("{") :])["hours"] * 3600 > STEPS * 0.1

    Watched(project, [5])
    refused = cluster.sortsweep(*run, "--cpus", "3", "--gpus", "0")
    assert "no node has as much" in finish(refused, timeout=60)
    assert refused.returncode == 1

    waiting = cluster.sortsweep(*run, "--cpus", "3", "--gpus", "0", "--wait")
    assert any("waiting for 3 CPUs" in line for line in iter(waiting.stdout.readline, ""))
    cluster.start("added", "--num-cpus=3")
    succeeds(waiting)
    assert watched.steps()[-1].node == "added"
