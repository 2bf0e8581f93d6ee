"""A small project on disk, and ways to run its studies with and without Ray."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from sortsweep import cli
from sortsweep.planning import Plan, datasets
from sortsweep.running.attempt import Ending
from sortsweep.running.job_queue import JobQueue
from sortsweep.running.local import Trainer
from sortsweep.running.options import SweepOptions
from sortsweep.studies import Where, load_studies
from sortsweep.studies.project import Resources, load_project

REPOSITORY = Path(__file__).resolve().parents[2]
TINY = "task: mnist_fragments, n: 4, steps: 20, valid_sequences: 100, test_sequences: 100"


@dataclass
class Folder:
    root: Path

    @classmethod
    def init(cls, root):
        assert cli.main(["init", str(root)]) == 0
        return cls(root)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text))
        return Path(name)

    def study(self, text, name="mine"):
        return self.write(f"sweeps/{name}.yaml", text)

    def only_study(self, text):
        self.study(text)
        params = (self.root / "params.yaml").read_text()
        self.write("params.yaml", re.sub(r"studies:\n(  - .*\n)+", "studies: [mine]\n", params))

    def load(self, text, profile=None):
        [study] = load_studies(load_project(self.root, profile), [self.study(text)])
        return study

    def plan(self, *paths, where=None):
        project, where = load_project(self.root), Where(where or {})
        studies = load_studies(project, paths)
        data = datasets.gather(project, studies, where, "all")
        return Plan(studies, project, data, where)

    def queue(self, *paths, where=None, **resources):
        return JobQueue(self.plan(*paths, where=where), SweepOptions(Resources(**resources)))

    def trainer(self, queue):
        return Trainer(queue.plan.store, queue.data_in_use(), queue.options)

    def train(self, *paths, where=None, backwards=False, most=None):
        """Run studies in this process, as --local would. Returns the plan and its jobs."""
        queue, ran = self.queue(*paths, where=where), []
        trainer = self.trainer(queue)
        while queue.has_work and len(ran) != most:
            started = list(iter(queue.next_job, None))
            for job in reversed(started) if backwards else started:
                if len(ran) != most:
                    trainer.train(job)
                    queue.end(job, Ending())
                    ran.append(job)
        queue.publish()
        return queue.plan, ran

    def records(self):
        paths = self.root.glob("runs/*/record.json")
        return {path.parent.name: json.loads(path.read_text()) for path in paths}

    def start(self, *command, env=None, **options):
        tools = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "MLFLOW_"))}
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.root,
            env=inherited | tools | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *command, status=0, env=None):
        process = self.start(*command, env=env)
        output = finish(process)
        assert process.returncode == status, output
        return output


def finish(process, timeout=600):
    try:
        return process.communicate(timeout=timeout)[0]
    finally:
        if process.poll() is None:
            for child in family(process):
                child.kill()


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def wait_until(condition, process=None, timeout=180):
    deadline = time.monotonic() + timeout
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
