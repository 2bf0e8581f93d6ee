"""Add a part to a copy of the package as docs/architecture.md says: one file and one line."""

import csv
import json
import re
import shutil
from pathlib import Path

from project_support import REPOSITORY, TINY

ARCHITECTURE = (REPOSITORY / "docs" / "architecture.md").read_text(encoding="utf-8")
TOY_TASK = """
from sortsweep.parts.tasks.metrics import Metric
from sortsweep.parts.tasks.task import Task

class Lowest(Task):
    title, dataset, source, family = "Lowest tile", "mnist", "fragments:Fragments", "fragments"
    metrics = (Metric("hit", "hit_rate", percent=False),)

    def training_defaults(self):
        return {"steps": 6, "halve_lr_every": 3}

    def measure(self, scores, keys, split):
        return {f"{split}_hit": float((scores.argmin(1) == keys.argmin(1)).float().mean())}
"""
STUDIES = {
    "order": f"trial: {{{TINY}, method: nearest}}\ngrid: {{sharpness: [2, 5]}}\nexamples: {{n: 4}}",
    "classes": "kind: topk\ntrial: {task: mnist, method: nearest, steps: 2, width: 0.05, "
    "evaluations: 1}",
    "labels": "kind: label_ranking\ntrial: {task: mine, method: nearest, inner_folds: 2}\nfolds: 2",
    "timing": "kind: speed\ntrial: {method: nearest, max_n: 8, max_seconds: 0.05}",
    "lowest": "trial: {task: lowest, n: 4, valid_sequences: 50, test_sequences: 50}\n"
    "search: {trials: 2, space: {lr: {log: [1e-4, 1e-2]}}}",
}
SCRIPT = """
import sys
from project_support import *
from sortsweep.experiments.catalog import KINDS

Folder(Path.cwd()).train(*map(Path, sys.argv[1:]))
assert cli.main(["report"]) == 0
print(KINDS["figures"].run_name({"figure": "sigmoids", "seed": 42}, None))
"""


def add_line(table, after, line):
    assert after in table.read_text()
    table.write_text(table.read_text().replace(after, f"{after}\n    {line}"))


def test_a_new_sorter_runs_in_every_kind_and_a_new_task_brings_its_own_metric(project, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    source = shutil.copytree(REPOSITORY / "pipeline", tmp_path / "source", ignore=ignored)
    shipped = Path("reports", "published", "findings.json")  # a report quotes it
    (tmp_path / shipped).parent.mkdir(parents=True)
    shutil.copy(REPOSITORY / shipped, tmp_path / shipped)
    parts = source / "sortsweep" / "parts"
    (parts / "methods" / "nearest.py").write_text(
        re.search(r"```python\n(# parts/methods/nearest.py.*?)```", ARCHITECTURE, re.S)[1]
    )
    add_line(parts / "methods" / "__init__.py", "    __name__,", 'nearest="nearest:Nearest",')
    (parts / "tasks" / "lowest.py").write_text(TOY_TASK)
    add_line(parts / "tasks" / "__init__.py", "    __name__,", 'lowest="lowest:Lowest",')
    rows = "".join(f"{i},{i % 3},{1 + i % 2},{2 - i % 2},3\n" for i in range(16))
    project.write("mine.csv", f"x1,x2,rank1,rank2,rank3\n{rows}")
    params = project.root / "params.yaml"
    params.write_text(
        params.read_text().replace("\ndata:\n", "\ndata:\n  mine: {source: mine.csv}\n")
    )
    for name, text in STUDIES.items():
        project.study(text, name)

    path = f"{source}:{Path(__file__).parents[1]}"
    output = project.run("python", "-c", SCRIPT, *STUDIES, env={"PYTHONPATH": path})

    records = project.records().values()
    assert {r["kind"] for r in records if r["settings"]["method"] == "nearest"} == {
        *("sorting", "examples", "topk", "label_ranking", "speed")
    }
    assert {r["outcome"] for r in records} == {"finished"}
    report = project.root / "reports" / "quick"
    cells = list(csv.DictReader((report / "cells.csv").open()))
    assert [c["sharpness"] for c in cells if c["study"] == "order"] == ["2.0", "5.0"]
    assert "Nearest score" in (report / "tables" / "study_order.md").read_text()
    [final] = [
        r for r in records if r["settings"].get("task") == "lowest" and r["settings"]["seed"] == 42
    ]
    table = (report / "tables" / "study_lowest.md").read_text()
    assert "hit_rate" in table
    assert f"{final['metrics']['test_hit']:.3f}" in table
    assert "hit_rate" in json.loads((report / "metrics.json").read_text())["lowest"]
    # It renamed no shipped figure.
    assert (REPOSITORY / "reports" / "published" / "runs" / output.split()[-1]).is_dir()
