"""One run of the kind `speed`."""

import torch

import sortcore
from sortsweep.experiments.measuring import Call, fastest, peak_bytes, seconds
from sortsweep.experiments.speed.lengths import SHORTEST, lengths
from sortsweep.parts.methods import method_of
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays, Context, Result

_SHARE_OF_CAP = 0.2  # the time spent on repeating each length
_CAPS_IN_A_RUN = 12


def run(settings: Settings, _arrays: Arrays, context: Context) -> Result:
    """Double the length until a pass is over a cap. That length is the first one dropped."""
    device, cap = context.device, settings["max_seconds"]
    sorter = method_of(settings).sorter().to(device)
    _forward_and_backward(sorter, settings, SHORTEST, device)()  # compiles
    curve: list[dict[str, float]] = []
    dropped = None
    for n in lengths(settings["max_n"]):
        try:
            call = _forward_and_backward(sorter, settings, n, device)
            taken = seconds(call, device)
            # A first call pays for fresh memory, and on a GPU for a kernel of this length.
            if taken < 4 * cap or device == "cuda":
                taken = fastest(call, device, within=_SHARE_OF_CAP * cap)
            if taken > cap:
                dropped = f"{taken:.3g} s at n = {n:,} is over the cap of {cap:g} s"
                break
            megabytes = peak_bytes(call, device) / 1e6
        except (MemoryError, torch.OutOfMemoryError):
            dropped = f"it does not fit the device's memory at n = {n:,}"
            break
        if megabytes > (most := settings["max_megabytes"]):
            dropped = f"{megabytes:,.4g} MB at n = {n:,} is over the cap of {most:,g} MB"
            break
        curve.append({"step": n, "ms": round(1000 * taken, 4), "mb": round(megabytes, 4)})
    last = curve[-1] if curve else {"step": 0}
    metrics = {f"longest_{'n' if key == 'step' else key}": value for key, value in last.items()}
    return Result(metrics, curve=curve, details={"dropped": dropped})


def seconds_per_cap(_settings: Settings, _arrays: Arrays, _device: str) -> float:
    """A faster machine climbs further before it meets the cap, and so takes as long."""
    return _CAPS_IN_A_RUN


def _forward_and_backward(sorter: sortcore.Sorter, settings: Settings, n: int, device: str) -> Call:
    generator = torch.Generator().manual_seed(settings["seed"])
    shape = (settings["batch_size"], n)
    # Neighbours are about 1 apart. Were they much closer, FastSort could rank them with no sort.
    scores = (n * torch.rand(shape, generator=generator)).to(device).requires_grad_()
    upstream = torch.randn(shape, generator=generator).to(device)
    return lambda: torch.autograd.grad(sorter.rank(scores), scores, upstream)
