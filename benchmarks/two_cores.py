"""The same sweep on one core and on two, Ray's start included. Linux only."""

import argparse
import os
import shutil
import statistics

from scratch_project import scratch_project, sortsweep

from sortsweep.store import Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--steps", type=int, default=2200, help="for 30 to 40 s a run")
    options = parser.parse_args()
    study = f"trial: {{task: mnist_digits, n: 3, steps: {options.steps}}}\n"
    study += f"seeds: {list(range(options.runs))}"
    available = sorted(os.sched_getaffinity(0))
    seconds = {}
    with scratch_project(sweep=study) as root:
        store = Store(root / "runs")
        for count in (2, 1):  # if anything has to be compiled, two cores pay for it
            shutil.rmtree(store.folder, ignore_errors=True)
            cores = set(available[:count])
            seconds[count] = sortsweep(root, "run", "sweep", "--no-track", cores=cores)
            each = statistics.mean(store.record(run).seconds for run in store.run_names())
            print(
                f"{count} core(s): {seconds[count]:.0f} s for {options.runs} runs of {each:.0f} s"
            )
    print(f"Two cores are {seconds[1] / seconds[2]:.2f} times as fast.")


if __name__ == "__main__":
    main()
