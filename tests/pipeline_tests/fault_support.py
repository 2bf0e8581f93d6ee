"""A scorer that logs its steps and can be held at one, so that a test strikes at a known moment."""

import os
import re
import shutil
import signal
import socket
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psutil
from project_support import TINY, Folder, wait_until

from sortsweep import cli

STEPS, HELD_AT = 20, 12
PLUGIN = """
    import os, pathlib, signal, sys, time
    import torch
    from sortcore.scorers import build_scorer

    cuda = {"broken": False}  # like CUDA's state, it lasts as long as the process

    class Watched(torch.nn.Module):
        def __init__(self, item_shape, notes, fault="none"):
            super().__init__()
            self.inner = build_scorer("transformer", item_shape, family="fragments", width=0.1)
            self.notes, self.fault, self.seed = pathlib.Path(notes), fault, torch.initial_seed()
            self.steps = 0

        def forward(self, items):
            if self.fault == "assert" or cuda["broken"]:
                cuda["broken"] = True
                raise torch.AcceleratorError("CUDA error: device-side assert triggered\\nAdvice.")
            if self.fault == "raise":
                raise ValueError("bad layer")
            if self.fault == "exit":
                sys.exit(0)
            if self.fault == "allocate":
                torch.empty(2**50)
            if self.fault == "hoard":
                hoard = [torch.ones(25_000_000) for _ in range(80)]  # 8 GB
                time.sleep(10)
            if self.fault == "killed":  # as by the kernel, when memory runs out
                os.kill(os.getpid(), signal.SIGKILL)
            if self.training and (self.notes / "steps").exists():
                self.note()
            return self.inner(items)

        def note(self):
            ray, node = sys.modules.get("ray"), os.environ.get("TEST_NODE", "local")
            gpus = len(ray.get_gpu_ids()) if ray and ray.is_initialized() else 0
            with open(self.notes / "steps", "a") as log:
                print(self.seed, os.getpid(), node, gpus, file=log)
            self.steps += 1
            while self.steps == HELD_AT and (self.notes / f"hold{self.seed}").exists():
                time.sleep(0.05)
            time.sleep(float(os.environ.get("TEST_STEP_SECONDS", 0)))
""".replace("HELD_AT", str(HELD_AT))

# Imported by the driver and by each worker, it moves their clocks on once the test says so.
LATE_CLOCK = """
    if "TEST_LATE" in os.environ:
        now, late = time.time, pathlib.Path(os.environ["TEST_LATE"])
        time.time = lambda: now() + 1000 * late.exists()
"""


class Step(NamedTuple):
    seed: str
    pid: str
    node: str
    gpus: str


class Watched:
    """The study `mine`, whose runs save a checkpoint after every step."""

    def __init__(self, project, seeds, extra="", plugin=""):
        self.project, self.notes = project, project.root.parent / "notes"
        self.notes.mkdir(exist_ok=True)
        (self.notes / "steps").touch()
        project.write("watched.py", PLUGIN + plugin)
        trial = f"{TINY}, batch_size: 8, evaluations: 4, scorer: 'watched:Watched'"
        project.study(f"trial: {{{trial}, notes: '{self.notes}'}}\nseeds: {seeds}\n{extra}")
        params = (project.root / "params.yaml").read_text()
        project.write("params.yaml", re.sub("  cpus: 1", "  checkpoint_seconds: 1e-6", params))

    def steps(self):
        lines = (self.notes / "steps").read_text().split("\n")[:-1]
        return [Step(*line.split()) for line in lines]

    def counts(self):
        return Counter(step.seed for step in self.steps())

    def hold(self, *seeds):
        for seed in seeds:
            (self.notes / f"hold{seed}").touch()

    def wait_until_held(self, seed, driver):
        wait_until(lambda: self.counts()[str(seed)] >= HELD_AT, driver)

    def release(self):
        for path in self.notes.glob("hold*"):
            path.unlink()

    def go_on(self, *arguments):
        """Give the command again, in this process, which spares the start of another Ray."""
        self.release()
        assert cli.main(["run", "mine", "--local", *arguments]) == 0

    def undisturbed(self):
        """The scores of the same study in a new store. It ends the log of steps."""
        (self.notes / "steps").unlink()
        root, no_runs = self.project.root, shutil.ignore_patterns("runs")
        other = Folder(shutil.copytree(root, root.parent / "undisturbed", ignore=no_runs))
        other.train(Path("sweeps/mine.yaml"))
        return scores(other)


def scores(project):
    return {run: (record["metrics"], record["curve"]) for run, record in project.records().items()}


def cause_of(label, output):
    """What the command's closing list of failures says about that run."""
    return output.rpartition("failed. The finished")[2].partition(label)[2].split("\n")[0]


def as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it ignored


def living(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
