"""A slow scorer that says what it does, so that a test can strike at a known moment."""

import re
import shutil
import socket
from pathlib import Path

import psutil
from project_support import TINY, Folder

STEPS = 60
PLUGIN = """
    import os, signal, time
    import ray, torch
    from sortcore.scorers import build_scorer

    class Watched(torch.nn.Module):
        def __init__(self, item_shape, log, fault="none"):
            super().__init__()
            self.inner = build_scorer("transformer", item_shape, family="fragments", width=0.1)
            self.log, self.fault, self.seed = log, fault, torch.initial_seed()

        def forward(self, items):
            if self.fault == "raise":
                raise ValueError("bad layer")
            if self.fault == "allocate":
                torch.empty(2**50)
            if self.fault == "hoard":
                hoard = [(torch.ones(25_000_000), time.sleep(0.1)) for _ in range(50)]  # 5 GB
                time.sleep(10)
            if self.fault == "killed":  # as by the kernel, when memory runs out
                os.kill(os.getpid(), signal.SIGKILL)
            if self.training and ray.is_initialized():
                node = os.environ.get("TEST_NODE", "local")
                with open(self.log, "a") as log:
                    print(self.seed, os.getpid(), node, len(ray.get_gpu_ids()), file=log)
                time.sleep(0.1)
            return self.inner(items)
"""


def watched_study(project, seeds, extra=""):
    """Write the study. Returns a function that lists the steps so far: seed, pid, node, GPUs."""
    log = project.root.parent / "steps.log"
    log.touch()
    project.write("watched.py", PLUGIN)
    trial = f"{TINY.replace('steps: 20', f'steps: {STEPS}')}, scorer: 'watched:Watched'"
    project.study(f"trial: {{{trial}, log: '{log}'}}\nseeds: {seeds}\n{extra}")
    params = (project.root / "params.yaml").read_text()
    project.write("params.yaml", re.sub("  cpus: 1", "  checkpoint_seconds: 0.5", params))
    return lambda: [line.split() for line in log.read_text().split("\n")[:-1]]


def scores(project):
    return {run: (record["metrics"], record["curve"]) for run, record in project.records().items()}


def undisturbed(project, tmp_path):
    other = Folder(shutil.copytree(project.root, tmp_path / "undisturbed"))
    shutil.rmtree(other.root / "runs", ignore_errors=True)
    other.train(Path("sweeps/mine.yaml"))
    return scores(other)


def living(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
