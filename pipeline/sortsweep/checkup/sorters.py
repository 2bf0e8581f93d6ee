"""Time the sorters, forward and backward, beside `diffsort` and plain PyTorch."""

import importlib.util
from functools import partial

import torch

from sortcore import SORTERS, DiffSort, ErrorFreeSort, FastSort, LapSum
from sortcore.networks.definition import NetworkCall, plain_network
from sortsweep.checkup.items import Figures, Turn
from sortsweep.checkup.timing import Step, interleaved, training_step
from sortsweep.experiments.measuring import peak_bytes

HAS_DIFFSORT = importlib.util.find_spec("diffsort") is not None
_BATCH, _STEEPNESS = 100, 10.0


def network_steps(n: int, sigmoid: str, network: str, device: str) -> dict[str, Step]:
    """A pass through `permutation` for `diffsort`, if it is installed, and for our two networks."""
    x = torch.randn(_BATCH, n, device=device)
    soft = DiffSort(_STEEPNESS, sigmoid=sigmoid, network=network)
    exact = ErrorFreeSort(_STEEPNESS, sigmoid=sigmoid, network=network)
    calls = {"DiffSort": soft.permutation, "ErrorFreeSort": exact.permutation}
    steps = {name: training_step(call, [x]) for name, call in calls.items()}
    if not HAS_DIFFSORT:
        return steps
    import diffsort

    distribution = {"logistic_art": "logistic_phi"}.get(sigmoid, sigmoid)
    peer = diffsort.DiffSortNet(network, n, device, steepness=_STEEPNESS, distribution=distribution)
    if network == "odd_even" or n.bit_count() == 1:  # else the two bitonic networks differ
        torch.testing.assert_close(soft.permutation(x[:4]), peer(x[:4])[1], rtol=0, atol=1e-2)
    return {"diffsort": training_step(lambda x: peer(x)[1], [x]), **steps}


def time_networks(turn: Turn, n: int) -> Figures:
    call = NetworkCall("permutation", 0, "odd_even", "cauchy", False, _STEEPNESS)
    steps = network_steps(n, call.sigmoid, call.network, turn.device)
    x = torch.randn(_BATCH, n, device=turn.device)
    return _measure(turn, steps | {"plain": training_step(partial(plain_network, call=call), [x])})


def time_rank(turn: Turn, sorter: str, shape: tuple[int, int]) -> Figures:
    # At that strength FastSort pools many small blocks, which is its most work.
    built = FastSort(2 / shape[1]) if sorter == "FastSort" else SORTERS[sorter]()
    x = torch.randn(shape, device=turn.device)
    return _measure(turn, {"ours": training_step(built.rank, [x]), "torch.sort": x.sort})


def time_top_k(turn: Turn, shape: tuple[int, int], k: int) -> Figures:
    x, weights = torch.randn(shape, device=turn.device), partial(LapSum().topk_weights, k=k)
    return _measure(turn, {"ours": training_step(weights, [x]), "torch.sort": x.sort})


def _measure(turn: Turn, steps: dict[str, Step]) -> Figures:
    figures: Figures = {
        "seconds": interleaved(steps, seconds=turn.timing_seconds, device=turn.device)
    }
    if turn.device == "cuda":  # A CPU's count needs the profiler, which is slow to start.
        figures["bytes"] = {name: peak_bytes(step, "cuda") for name, step in steps.items()}
    return figures
