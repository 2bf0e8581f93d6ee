"""The data of Figures 1-4 and 6, from the swap networks of sortcore."""

import torch

import sortcore
from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.networks.wiring import layers
from sortsweep.settings.values import Settings
from sortsweep.trial import Result

_LENGTHS = (2, 3, 5, 7, 9, 12, 15, 20, 26, 32)
_SEEDS = 5
_PAIRS = ((4.0, 0.0), (8.0, 0.0))
_SWAPS = 40


def _networks(steepness: float) -> dict[str, sortcore.Sorter]:
    soft = {f"diffsort_{name}": sortcore.DiffSort(steepness, sigmoid=name) for name in SIGMOIDS}
    return {**soft, "error_free": sortcore.ErrorFreeSort(steepness)}


def sorting_accuracy(settings: Settings) -> Result:
    """Figure 1: how often a network's own output is in order (Eq. 19, 20), and how far it moves."""
    networks = _networks(settings["steepness"])
    found: dict[str, dict[str, list[float]]] = {
        name: {"acc_em": [], "acc_ew": [], "error": []} for name in networks
    }
    generators = [torch.Generator().manual_seed(settings["seed"] + i) for i in range(_SEEDS)]
    each = settings["lists"] // _SEEDS
    for n in _LENGTHS:
        # In float32 the wires draw so close that rounding would decide their order.
        draws = [torch.rand(each, n, generator=g, dtype=torch.float64) for g in generators]
        lists = 20 * torch.cat(draws) - 10
        exact = lists.sort().values
        for name, network in networks.items():
            wires = network.sort(lists)
            found[name]["acc_em"].append(100 * float(sortcore.acc_em(wires, exact)))
            found[name]["acc_ew"].append(100 * float(sortcore.acc_ew(wires, exact)))
            found[name]["error"].append(float((wires - exact).abs().max()))
    details = {"lengths": _LENGTHS, "lists": each * _SEEDS, "seeds": _SEEDS, "methods": found}
    return Result({"error_free_error": max(found["error_free"]["error"])}, details=details)


def repeated_swaps(settings: Settings) -> Result:
    """Figure 2: two values after each of many swaps, as `methods[name][pair][swap]`."""
    found = {}
    for name, network in _networks(settings["steepness"]).items():
        history = [torch.tensor(_PAIRS, dtype=torch.float64)]
        for _ in range(_SWAPS):
            history.append(network.sort(history[-1]))  # on two wires, a network is one comparator
        found[name] = torch.stack(history, dim=1).tolist()
    return Result({}, details={"methods": found})


def wiring(settings: Settings) -> Result:
    """Figure 3: the comparators of each network."""
    networks = {name: layers(name, settings["n"]) for name in ("odd_even", "bitonic")}
    return Result({}, details={"networks": networks})


def sigmoids(_settings: Settings) -> Result:
    """Figure 4: each sigmoid at steepness 1."""
    gaps = torch.linspace(-3, 3, 241, dtype=torch.float64)
    curves = {name: sigmoid(gaps, 1.0).tolist() for name, sigmoid in SIGMOIDS.items()}
    return Result({}, details={"gaps": gaps.tolist(), "sigmoids": curves})


def split(settings: Settings) -> Result:
    """Figure 6: a hard permutation matrix, and the blocks that the hard loss cuts it into."""
    n = settings["n"]
    scores = torch.randperm(n, generator=torch.Generator().manual_seed(settings["seed"])).double()
    permutation = sortcore.ErrorFreeSort().permutation(scores)

    # Ask the loss itself: it sees two neighbours change places only if they share a block.
    identity, blocks = torch.eye(n), [[0]]
    for item in range(1, n):
        order = [*range(item - 1), item, item - 1, *range(item + 1, n)]
        if sortcore.hard_loss(identity[order], torch.arange(n), identity) > 0:
            blocks[-1].append(item)
        else:
            blocks.append([item])
    details = {"scores": scores.tolist(), "permutation": permutation.tolist(), "blocks": blocks}
    return Result({}, details=details)
