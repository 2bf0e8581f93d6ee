"""Times the calls that training makes most, each beside what one would write without sortcore.

    python benchmarks/common_calls.py [--parts calls growth softtorch] [--threads N] [--cpu-time]

Each time is that of a forward and a backward pass. The part `softtorch` needs that package.
"""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial

import torch
from timing import Stopwatch, describe_machine, print_table, sorter_options
from torch import Tensor

from sortcore import FastSort, LapSum, NeuralSort, SoftSort
from sortsweep.checkup.timing import Step, training_step
from sortsweep.experiments.measuring import peak_bytes

Call = Callable[[Tensor], Tensor]
Case = tuple[str, str, dict[str, Step]]  # the work, the baseline, and a step for both


def formula(x: Tensor, k: int) -> Tensor:
    """The usual soft top-k, whose weights do not sum to k."""
    return (x - x.topk(k + 1).values[..., -2:].mean(-1, keepdim=True)).sigmoid()


def gated_gather(x: Tensor, k: int, tokens: Tensor) -> Tensor:
    scores, chosen = x.topk(k)
    index = chosen[..., None].expand(-1, -1, tokens.shape[2])
    return tokens.gather(1, index) * scores.sigmoid()[..., None]


def plain_neuralsort_loss(x: Tensor, keys: Tensor) -> Tensor:
    n = x.shape[1]
    distances = (x[:, :, None] - x[:, None]).abs().sum(2, keepdim=True)
    logits = x[:, :, None] * torch.arange(1 - n, n, 2, device=x.device) - distances
    return -logits.log_softmax(1).gather(1, keys.argsort()[:, None]).mean()


def pair(ours: Call, theirs: Call, *shape: int, device: str) -> dict[str, Step]:
    inputs = list(torch.randn(4, *shape, device=device))
    return {"ours": training_step(ours, inputs), "theirs": training_step(theirs, inputs)}


def token_steps(batch: int, device: str) -> dict[str, Step]:
    x = torch.randn(batch, 1024, device=device, requires_grad=True)
    tokens = torch.randn(batch, 1024, 48, device=device, requires_grad=True)
    weights = torch.randn(batch, 400, 48, device=device)

    def step(choose: Callable[[Tensor, int, Tensor], Tensor]) -> Step:
        return lambda: torch.autograd.grad(choose(x, 400, tokens), (x, tokens), weights)

    return {"ours": step(LapSum().topk), "theirs": step(gated_gather)}


def cases(device: str) -> Iterator[Case]:
    both = partial(pair, device=device)
    for batch, n, k in [
        (1, 2_000_000, 3_000),
        (1, 2_000_000, 1_000_000),
        (64, 50_000, 50),
        (8_192, 48, 4),
    ]:
        steps = both(partial(LapSum().topk_weights, k=k), partial(formula, k=k), batch, n)
        yield f"`LapSum().topk_weights`, {batch:,} × {n:,}, k = {k:,}", "The formula", steps
    for batch in (1, 16):
        work = f"`LapSum().topk`, {batch} × 400 of 1,024 tokens of size 48"
        yield work, "A gather of gated tokens", token_steps(batch, device)
    keys = torch.randn(16, 512, device=device)
    steps = both(
        partial(NeuralSort().loss, keys=keys), partial(plain_neuralsort_loss, keys=keys), 16, 512
    )
    yield "`NeuralSort().loss`, 16 × 512", "Its definition in PyTorch", steps

    keys = torch.randn(128, 200, device=device)
    for name, arguments in {"rank": (), "sort": (), "topk_weights": (20,), "loss": (keys,)}.items():
        ours, fixed = (getattr(sorter, name) for sorter in (LapSum(), LapSum(0.15)))
        steps = both(*(lambda x, f=f, rest=arguments: f(x, *rest) for f in (ours, fixed)), 128, 200)
        yield f"`LapSum().{name}`, 128 × 200", "A fixed sharpness", steps
    steps = both(FastSort().rank, FastSort(4 / 200).rank, 128, 200)
    yield "`FastSort().rank`, 128 × 200", "A fixed sharpness", steps

    keys = torch.randn(60, 80, device=device)
    mask = (torch.arange(80) < torch.linspace(9, 80, 60).round()[:, None]).to(device)
    for sorter in (NeuralSort(), SoftSort()):
        for name, call in {"rank": sorter.rank, "loss": partial(sorter.loss, keys=keys)}.items():
            work = f"`{type(sorter).__name__}().{name}`, 60 lists of 9 to 80"
            yield work, "The dense call", both(partial(call, mask=mask), call, 60, 80)


def softtorch_cases(device: str) -> Iterator[Case]:
    import softtorch  # its default method is NeuralSort

    both = partial(pair, device=device)

    def their_weights(x: Tensor, k: int) -> Tensor:
        return softtorch.topk(x, k, dim=-1).indices.sum(-2)

    for sorter in (LapSum(), NeuralSort()):
        name = f"{type(sorter).__name__}()"
        for batch, n, k in [(8_192, 48, 4), (16, 1_024, 400)]:
            steps = both(partial(sorter.topk_weights, k=k), partial(their_weights, k=k), batch, n)
            yield f"`{name}.topk_weights`, {batch:,} × {n:,}, k = {k}", "`softtorch.topk`", steps
        steps = both(sorter.rank, partial(softtorch.rank, dim=-1), 128, 200)
        yield f"`{name}.rank`, 128 × 200", "`softtorch.rank`", steps


def ratios(found: Iterator[Case], stopwatch: Stopwatch, device: str) -> Iterator[list[str]]:
    yield ["Work", "Baseline", "ms", "Time / baseline, burst", "single", "MB", "Baseline's MB"]
    for work, baseline, steps in found:
        ways = stopwatch(steps)
        yield [
            *(work, baseline, f"{ways[0]['ours'] * 1e3:.3g}"),
            *(f"{way['ours'] / way['theirs']:.2g}" for way in ways),
            *(f"{peak_bytes(step, device) / 1e6:.1f}" for step in steps.values()),
        ]


def growth(stopwatch: Stopwatch, device: str) -> Iterator[list[str]]:
    yield ["Lists", "Sorter", "ns an item", "Bytes an item", "Gain from a second thread"]
    threads = torch.get_num_threads()

    def on(count: int, step: Step) -> None:
        torch.set_num_threads(count)
        step()
        torch.set_num_threads(threads)

    for batch, n in [(1, 1_000_000), (1, 3_000_000), (1, 10_000_000), (8_192, 48)]:
        x, k = torch.randn(batch, n, device=device), max(n // 1_000, 4)
        for name, sorter in {"LapSum()": LapSum(), "LapSum(0.15)": LapSum(0.15)}.items():
            step = training_step(partial(sorter.topk_weights, k=k), [x])
            times = stopwatch({"one": partial(on, 1, step), "two": partial(on, 2, step)})[0]
            yield [
                *(f"{batch:,} × {n:,}", f"`{name}`", f"{times['one'] / x.numel() * 1e9:.1f}"),
                f"{peak_bytes(step, device) / x.numel():.0f}",
                f"{times['one'] / times['two']:.1f}×",
            ]


def main() -> None:
    parser = sorter_options(__doc__, seconds=1)
    parts = ["calls", "growth", "softtorch"]
    has_peer = importlib.util.find_spec("softtorch") is not None
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[: 2 + has_peer])
    options = parser.parse_args()
    stopwatch, device = Stopwatch(options), options.device
    tables = {
        "calls": ratios(cases(device), stopwatch, device),
        "growth": growth(stopwatch, device),
        "softtorch": ratios(softtorch_cases(device), stopwatch, device),
    }
    print(describe_machine(device))
    for name in options.parts:
        print()
        print_table(next(tables[name]), tables[name])


if __name__ == "__main__":
    main()
