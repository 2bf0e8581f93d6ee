"""Trains a small network on real data with each loss at its defaults, and compares the losses.

    python benchmarks/quality.py DATA [--tasks cadata …] [--seeds 10] [--optimizer sgd]

DATA holds regression/cadata.csv; S1.txt.gz to S5.txt.gz in mq2008/ and in ohsumed/; and
gb1/gb1.csv, with the columns `variant` (the four changed letters), `fitness`, and one for each of
FLIP's splits that says train, valid or test.

A run takes 600 steps, and is tested at the checkpoint that was best on validation. A seed gives
every loss the same first weights and batches and, for the search results, picks the fold.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import stats
from sklearn.datasets import load_svmlight_file
from timing import print_table
from torch import Tensor, nn

import sortcore
from sortsweep import losses

STEPS, STEPS_A_CHECKPOINT = 600, 50
LIST_LENGTH = 128
QUERIES_A_STEP, DOCUMENTS_A_QUERY = 16, 64
OPTIMIZERS = {
    "adam": partial(torch.optim.Adam, lr=3e-3, fused=True),
    "sgd": partial(torch.optim.SGD, lr=3e-2, momentum=0.9),
}

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # of scores, targets and a mask: (lists, n)
PLAIN: dict[str, Loss] = {
    "Squared error": losses.mse,
    "Pairwise logistic": losses.pairwise_logistic,
    "ListNet": losses.listnet,
}
OURS: dict[str, Loss] = {
    "`LapSum().loss`": lambda x, y, mask: sortcore.LapSum().loss(x, y, mask=mask),
    "`spearman_loss`": lambda x, y, mask: sortcore.spearman_loss(x, y, mask=mask),
    "`ndcg_loss`": lambda x, y, mask: sortcore.ndcg_loss(x, y, mask=mask),
}


class Rows(NamedTuple):
    features: Tensor
    targets: Tensor
    lists: Tensor | None = None  # for search results: each query's rows, padded with -1


Parts = dict[str, Rows]  # train, valid and test


@cache
def proteins(split: str, data: Path, fold: int) -> Parts:
    """GB1, with each of its four letters one-hot."""
    table = pd.read_csv(data / "gb1/gb1.csv")
    letters = pd.get_dummies(pd.DataFrame(map(list, table["variant"])))
    x, y = (torch.tensor(each.to_numpy(np.float32)) for each in (letters, table["fitness"]))
    chosen = {part: np.flatnonzero(table[split] == part) for part in ("train", "valid", "test")}
    return {part: Rows(x[rows], y[rows]) for part, rows in chosen.items()}


@cache
def districts(data: Path, fold: int) -> Parts:
    """cadata, split 60:20:20 at random. Its prices are in units of $100,000."""
    table = torch.tensor(pd.read_csv(data / "regression/cadata.csv").to_numpy(np.float32))
    table = table[torch.randperm(len(table), generator=torch.Generator().manual_seed(0))]
    parts = table.tensor_split([len(table) * 3 // 5, len(table) * 4 // 5])
    return standardized(*(Rows(x[:, :-1], x[:, -1] / 1e5) for x in parts))


@cache
def queries(name: str, data: Path, fold: int) -> Parts:
    """One of LETOR's five folds."""

    def read(*offsets: int) -> Rows:
        files = [data / name / f"S{(fold + offset) % 5 + 1}.txt.gz" for offset in offsets]
        parts = [load_svmlight_file(str(file), query_id=True) for file in files]
        x, y, ids = zip(*((x.toarray(), y, ids) for x, y, ids in parts), strict=True)
        x, y, ids = (torch.from_numpy(np.concatenate(each)) for each in (x, y, ids))
        lists = [(ids == each).nonzero()[:, 0] for each in ids.unique()]
        return Rows(x.float(), y.float(), nn.utils.rnn.pad_sequence(lists, True, -1))

    return standardized(read(0, 1, 2), read(3), read(4))


def standardized(train: Rows, valid: Rows, test: Rows) -> Parts:
    mean, deviation = train.features.mean(0), train.features.std(0).clamp(min=1e-6)
    parts = {"train": train, "valid": valid, "test": test}
    return {k: x._replace(features=(x.features - mean) / deviation) for k, x in parts.items()}


TASKS: dict[str, Callable[[Path, int], Parts]] = {
    "two_vs_rest": partial(proteins, "two_vs_rest"),
    "three_vs_rest": partial(proteins, "three_vs_rest"),
    "low_vs_high": partial(proteins, "low_vs_high"),
    "cadata": districts,
    "mq2008": partial(queries, "mq2008"),
    "ohsumed": partial(queries, "ohsumed"),
}


def draw(rows: Rows) -> Tensor:
    """The rows of one step's lists, padded with -1."""
    if rows.lists is None:
        return torch.randperm(len(rows.targets))[None, :LIST_LENGTH]
    lists = rows.lists[torch.randperm(len(rows.lists))[:QUERIES_A_STEP]]
    lists = lists.gather(1, (torch.rand(lists.shape) + (lists < 0)).argsort())
    return lists[:, : min(DOCUMENTS_A_QUERY, int((lists >= 0).sum(1).max()))]


@torch.no_grad()
def quality(model: nn.Module, rows: Rows) -> float:
    """Spearman's correlation or, for search results, NDCG@10."""
    scores, lists = model(rows.features), rows.lists
    if lists is None:
        return float(sortcore.spearman(scores, rows.targets))
    return float(sortcore.ndcg(scores[lists], rows.targets[lists], mask=lists >= 0).mean())


def train(parts: Parts, loss: Loss, optimizer: str, seed: int, part: str) -> float:
    torch.manual_seed(seed)
    rows = parts["train"]
    layers = nn.Linear(rows.features.shape[1], 128), nn.ReLU(), nn.Linear(128, 1)
    model = nn.Sequential(*layers, nn.Flatten(0))
    steps, checkpoints = OPTIMIZERS[optimizer](model.parameters()), []
    for step in range(1, STEPS + 1):
        lists = draw(rows)
        mask = lists >= 0
        scores = torch.zeros(lists.shape).masked_scatter(mask, model(rows.features[lists[mask]]))
        steps.zero_grad()
        loss(scores, rows.targets[lists], mask).backward()
        steps.step()
        if step % STEPS_A_CHECKPOINT == 0:
            checkpoints.append((quality(model, parts["valid"]), quality(model, parts[part])))
    return max(checkpoints, key=lambda scores: np.nan_to_num(scores[0], nan=-1))[1]


def lead(ours: np.ndarray, theirs: np.ndarray) -> str:
    """The mean difference over the seeds, with its 95% interval."""
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    return f"{(ours - theirs).mean():+.3f} [{low:+.3f}, {high:+.3f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="adam")
    parser.add_argument("--part", choices=["valid", "test"], default="test")
    options = parser.parse_args()
    torch.set_num_threads(1)
    means, leads = [], []
    for task in options.tasks:
        folds = [TASKS[task](options.data, seed % 5) for seed in range(options.seeds)]
        run = partial(train, optimizer=options.optimizer, part=options.part)
        found = {
            name: np.array([run(parts, loss, seed=seed) for seed, parts in enumerate(folds)])
            for name, loss in (PLAIN | OURS).items()
            if folds[0]["test"].lists is not None or "ndcg" not in name
        }
        best = max(PLAIN, key=lambda name: found[name].mean())
        means.append(
            [task, *(f"{found[x].mean():.3f}" if x in found else "" for x in PLAIN | OURS)]
        )
        over_best = (lead(found[name], found[best]) if name in found else "" for name in OURS)
        leads.append([task, *over_best, lead(found[next(iter(OURS))], found["Squared error"])])
    print_table(["Task", *PLAIN, *OURS], means)
    print("\nLeads over the best plain loss:\n")
    print_table(["Task", *OURS, "The first, over squared error"], leads)


if __name__ == "__main__":
    main()
