"""Trains one small network through each sorter on real data, and reports quality and time.

    python benchmarks/quality.py DATA [--jobs correlation …] [--seeds 3] [--split test]

DATA holds regression/cadata.csv and mq2008/S1.txt.gz to S5.txt.gz. Every sorter has its default
setting and standardize=True. The last step's network is scored: nothing is tuned or selected.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_svmlight_file
from timing import describe_machine, print_table
from torch import Tensor, nn

import sortcore
from sortcore import Sorter

STEPS = 300
QUERIES_IN_A_BATCH = 16
TOP_SHARE = 0.1
QUANTILE = 0.95


class Rows(NamedTuple):
    features: Tensor
    targets: Tensor
    groups: Tensor | None = None


@cache
def districts(data: Path) -> dict[str, Rows]:
    """cadata, split 60:20:20 at random. Its prices are in units of $100,000."""
    table = torch.from_numpy(np.loadtxt(data / "regression/cadata.csv", delimiter=",", skiprows=1))
    table = table[torch.randperm(len(table), generator=torch.Generator().manual_seed(0))].float()
    train, valid, test = table.tensor_split([len(table) * 3 // 5, len(table) * 4 // 5])
    mean, deviation = train[:, :-1].mean(0), train[:, :-1].std(0)
    parts = {"train": train, "valid": valid, "test": test}
    return {k: Rows((x[:, :-1] - mean) / deviation, x[:, -1] / 1e5) for k, x in parts.items()}


@cache
def queries(data: Path) -> dict[str, Rows]:
    """Fold 1 of MQ2008."""

    def read(*numbers: int) -> Rows:
        files = [data / f"mq2008/S{number}.txt.gz" for number in numbers]
        parts = [load_svmlight_file(str(file), n_features=46, query_id=True) for file in files]
        x, y, ids = zip(*((x.toarray(), y, ids) for x, y, ids in parts), strict=True)
        x, y, ids = (torch.from_numpy(np.concatenate(each)) for each in (x, y, ids))
        return Rows(x.float(), y.float(), ids)

    return {"train": read(1, 2, 3), "valid": read(4), "test": read(5)}


def draw(rows: Rows, n: int) -> Rows:
    """One list of n rows, or some whole queries."""
    if rows.groups is None:
        chosen = torch.randint(len(rows.targets), (n,))
        return Rows(rows.features[chosen], rows.targets[chosen])
    ids = rows.groups.unique_consecutive()
    chosen = torch.isin(rows.groups, ids[torch.randperm(len(ids))[:QUERIES_IN_A_BATCH]])
    return Rows(*(part[chosen] for part in rows))


def value_of_the_top(scores: Tensor, rows: Rows) -> Tensor:
    k = round(TOP_SHARE * len(scores))
    return rows.targets[scores.topk(k).indices].sum() / rows.targets.topk(k).values.sum()


def top_loss(sorter: Sorter, scores: Tensor, rows: Rows) -> Tensor:
    k = max(round(TOP_SHARE * len(scores)), 1)
    return -(sorter.topk_weights(scores, k) * rows.targets).sum() / k


def correlation(scores: Tensor, rows: Rows) -> Tensor:
    return sortcore.spearman(scores, rows.targets)


def ndcg(scores: Tensor, rows: Rows) -> Tensor:
    return sortcore.ndcg(scores, rows.targets, groups=rows.groups).mean()


def order_loss(sorter: Sorter, scores: Tensor, rows: Rows) -> Tensor:
    return sorter.loss(scores, rows.targets, groups=rows.groups)


@dataclass(frozen=True)
class Job:
    title: str
    data: Callable[[Path], dict[str, Rows]]
    loss: Callable[[Sorter, Tensor, Rows], Tensor]
    quality: Callable[[Tensor, Rows], Tensor]


JOBS = {
    "correlation": Job(
        "`spearman_loss`: ρ",
        districts,
        lambda sorter, x, rows: sortcore.spearman_loss(x, rows.targets, sorter=sorter),
        correlation,
    ),
    "order": Job("`loss`: ρ", districts, order_loss, correlation),
    "quantile": Job(
        "`quantile`: 95% error",
        districts,
        lambda sorter, x, rows: sorter.quantile((x - rows.targets).abs(), QUANTILE),
        lambda x, rows: (x - rows.targets).abs().quantile(QUANTILE),
    ),
    "top": Job("`topk_weights`: value", districts, top_loss, value_of_the_top),
    "ndcg": Job(
        "`ndcg_loss`: NDCG@10",
        queries,
        lambda sorter, x, rows: sortcore.ndcg_loss(
            x, rows.targets, sorter=sorter, groups=rows.groups
        ),
        ndcg,
    ),
    "grades": Job("`loss`: NDCG@10", queries, order_loss, ndcg),
}


def train(
    job: Job, sorter: Sorter | None, seed: int, *, data: Path, split: str, n: int, scale: float = 1
) -> tuple[float, float]:
    """The quality, and the median seconds of a step. With no sorter the loss is squared error."""
    torch.manual_seed(seed)
    parts = job.data(data)
    width = parts["train"].features.shape[1]
    layers = nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    model = nn.Sequential(*layers, nn.Flatten(0))
    optimizer, seconds = torch.optim.Adam(model.parameters(), lr=1e-2, fused=True), []
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = 1e-2 * (1 - step / STEPS)
        rows, start = draw(parts["train"], n), time.thread_time()
        scores = scale * model(rows.features)
        if sorter is None:
            nn.functional.mse_loss(scores, rows.targets).backward()
        else:
            job.loss(sorter, scores, rows).backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.thread_time() - start)
    with torch.no_grad():
        quality = job.quality(scale * model(parts[split].features), parts[split])
    return float(quality), statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--sorters", nargs="+", choices=sortcore.SORTERS, default=sortcore.SORTERS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--length", type=int, default=128, help="of a list of districts")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the scores")
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)  # Poor choices of sorter are measured too.
    run = partial(train, data=options.data, split=options.split, n=options.length)

    def cell(job: Job, sorter: Sorter | None) -> str:
        runs = [run(job, sorter, seed, scale=options.scale) for seed in range(options.seeds)]
        qualities, seconds = zip(*runs, strict=True)
        spread = f" ± {statistics.stdev(qualities):.3f}" if options.seeds > 1 else ""
        return f"{statistics.mean(qualities):.3f}{spread} ({statistics.median(seconds) * 1e3:.1f})"

    jobs = [JOBS[name] for name in options.jobs]
    sorters = {f"`{name}`": sortcore.SORTERS[name](standardize=True) for name in options.sorters}
    print(f"{describe_machine()}. Mean ± deviation over the seeds (milliseconds for a step).\n")
    print_table(
        ["Sorter", *(job.title for job in jobs)],
        (
            [name, *(cell(job, sorter) for job in jobs)]
            for name, sorter in (sorters | {"Squared error": None}).items()
        ),
    )


if __name__ == "__main__":
    main()
