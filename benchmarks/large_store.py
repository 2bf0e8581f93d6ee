"""The commands that read records, on a store of ten times the paper's runs.

The records are copies of one real run under the names that the study asks for. They serve the
timings alone, and are deleted with the project.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

from scratch_project import scratch_project, sortsweep

from sortsweep.planning import Plan, datasets
from sortsweep.studies import Where, load_studies
from sortsweep.studies.project import load_project

TRIAL = "task: mnist_fragments, n: 4, steps: 100, evaluations: 100, valid_sequences: 100"
LARGE = f"""
trial: {{{TRIAL}}}
grid:
  steepness: {list(range(1, 41))}
  lr: {[step / 10_000 for step in range(1, 21)]}
  hard_weight: [0, 0.1, 1]
seeds: [42, 84, 126, 168, 210]
"""


def fill(root: Path, curve_points: int) -> list[str]:
    project, everything = load_project(root), Where({})
    studies = load_studies(project, [Path("large")])
    data = datasets.gather(project, studies, everything, "all")
    plan = Plan(studies, project, data, everything)
    [one] = (manifest for manifest in project.store.manifests("quick") if manifest.study == "one")
    real = project.store.record(one.cells[0].runs[0])
    jobs = [job for cell in plan.cells for job in cell.finals.values()]
    noise = random.Random(0)
    for job in jobs:
        metrics = {name: value * noise.uniform(0.9, 1) for name, value in real.metrics.items()}
        copy = replace(real, run=job.run, settings=job.settings, metrics=metrics)
        path = project.store.record_path(job.run)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(replace(copy, curve=real.curve[:curve_points]).to_json())
    return [job.run for job in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--track", action="store_true", help="also fill MLflow, which takes minutes"
    )
    options = parser.parse_args()
    with scratch_project(one=f"trial: {{{TRIAL}}}", large=LARGE) as root:
        sortsweep(root, "run", "one", "--local", "--no-track")
        if options.track:
            fill(root, curve_points=1)  # short curves fill MLflow sooner
            sortsweep(root, "track")
            print(f"track with nothing new: {sortsweep(root, 'track'):.1f} s")
        runs = fill(root, curve_points=100)
        print(f"{len(runs):,} records")
        commands = (["status"], ["runs"], ["show", runs[0]], ["plan", "large"], ["run", "large"])
        for command in (*commands, ["report"]):
            print(f"{command[0]}: {sortsweep(root, *command):.1f} s")


if __name__ == "__main__":
    main()
