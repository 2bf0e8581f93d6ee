"""`dvc repro` through real DVC, Ray and MLflow, watched by strace where there is one."""

import csv
import re
import shutil

from mlflow import MlflowClient
from project_support import TINY

STUDY = f"""\
trial: {{{TINY.replace("steps: 20", "steps: 150")}}}
grid: {{method: [error_free, diffsort_optimal]}}
search: {{trials: 2, fraction: 0.2, space: {{lr: {{log: [2e-3, 1e-2]}}}}}}
examples: {{method: error_free}}
"""


def repro_on_loopback(project, status=0):
    if not shutil.which("strace"):
        return project.run("dvc", "repro", status=status)
    trace = project.root.parent / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    output = project.run(*strace, "-o", trace, "dvc", "repro", status=status)
    hosts = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', trace.read_text()))
    assert hosts - {"::1"} == {"127.0.0.1"}
    return output


def test_dvc_repro_trains_tracks_and_reports_once_and_stays_on_loopback(project):
    project.only_study(STUDY)

    output = repro_on_loopback(project)

    records = project.records()
    with (project.root / "reports" / "quick" / "runs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["method"] for row in rows] == ["error_free", "diffsort_optimal"]
    assert all(float(row["test_em"]) > 50 for row in rows)  # chance is 4
    assert re.search("2 of 2 runs.*4 of 4 tuning", output)
    assert str(project.root / "reports" / "quick" / "index.html") in output
    client = MlflowClient(f"sqlite:///{project.root / 'mlflow.db'}")
    experiment = client.get_experiment_by_name("mine").experiment_id
    assert len(client.search_runs([experiment], "tags.run != ''")) == 6

    assert "Ray:" not in project.run("dvc", "repro")
    assert project.records() == records
    assert "mine.error_free.acc_em" in project.run("dvc", "metrics", "show")


def test_a_failed_run_fails_the_stage_and_the_others_are_kept(project):
    # Ray reads some of what keeps it on loopback when it is imported, here by a plug-in.
    project.write(
        "own.py", "import ray\ndef broken(item_shape):\n    raise ValueError('no such layer')"
    )
    project.only_study(f"trial: {{{TINY}}}\ngrid: {{scorer: ['own:broken', cnn]}}")

    output = repro_on_loopback(project, status=255)

    assert re.search(r"mine own:broken seed=42 \(\w+\): ValueError: no such layer", output)
    assert "Traceback" not in output
    assert [record["settings"]["scorer"] for record in project.records().values()] == ["cnn"]
