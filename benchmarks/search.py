"""How much training a search needs to match the best cell of Table 14's 28-point grid.

The grid and the search train the same model on the same seed, over the same ranges, and are
compared on validation. The search starts from the paper's default rate, not from a good one.
"""

import argparse

from scratch_project import scratch_project, sortsweep

from sortsweep.store import Store

STEPS, BATCH = 540, 9
TRIAL = (
    f"task: mnist_digits, n: 3, hard_weight: 1, steps: {STEPS}, halve_lr_every: {STEPS // 3}, "
    "evaluations: 9, valid_sequences: 1000, test_sequences: 100"
)
GRID = """
trial: {%s}
grid:
  lr: [1e-4, 3.16e-4, 1e-3, 3.16e-3]
  steepness: [2, 4, 6, 8, 10, 12, 14]
seeds: [%d]
"""
SEARCH = """
trial: {%s, lr: 3.16e-4}
search:
  trials: %d
  batch: %d
  seed: %d
  halving: {factor: 3, rungs: 3}
  space:
    lr: {log: [1e-4, 3.16e-3]}
    steepness: {linear: [2, 14]}
"""


def compare(seed: int, trials: int, jobs: int) -> list[str]:
    studies = {"grid": GRID % (TRIAL, seed), "search": SEARCH % (TRIAL, trials, BATCH, seed)}
    with scratch_project(**studies) as root:
        sortsweep(root, "run", *studies, "--no-track", "--jobs", jobs)
        store = Store(root / "runs")
        grid, search = store.manifests("quick")
        scores = [store.record(cell.runs[0]).metrics["valid_ew"] for cell in grid.cells]
    ran = search.cells[0].search.trials

    # A batch is judged whole, so its steps count whole.
    best, within_a_third, matched = max(scores), 0.0, None
    for end in range(BATCH, len(ran) + 1, BATCH):
        share = sum(trial.steps for trial in ran[:end]) / (len(scores) * STEPS)
        score = max(trial.score for trial in ran[:end] if trial.steps == STEPS)
        if share <= 1 / 3:
            within_a_third = score
        if score >= best and matched is None:
            matched = f"{share:.0%}"
    second = sorted(scores)[-2]
    never = f"not within {share:.0%}"
    return [f"{seed}", f"{best:.2f}", f"{second:.2f}", f"{within_a_third:.2f}", matched or never]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--trials", type=int, default=45)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    print("| Seed | Grid's best | Its second | Search, on a third | Share of steps to match |")
    for seed in options.seeds:
        print("|", " | ".join(compare(seed, options.trials, options.jobs)), "|", flush=True)


if __name__ == "__main__":
    main()
