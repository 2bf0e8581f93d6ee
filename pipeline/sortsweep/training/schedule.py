"""When a run is evaluated, and its learning rate at each step."""

from sortsweep.values import Settings


def evaluation_steps(settings: Settings) -> list[int]:
    """Evenly spaced steps, of which the last is the run's last."""
    steps = settings["steps"]
    count = min(settings["evaluations"], steps)
    return [steps * index // count for index in range(1, count + 1)]


def learning_rate(settings: Settings, step: int) -> float:
    """The rate of step number `step`, counted from 1."""
    return float(settings["lr"] * 0.5 ** ((step - 1) // settings["halve_lr_every"]))
