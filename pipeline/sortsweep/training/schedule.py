"""When a run is evaluated, and its learning rate and steepness at each step."""

from sortsweep.settings.values import Settings

_WARM_UP = 0.15  # of a one-cycle schedule


def evaluation_steps(settings: Settings) -> list[int]:
    """Evenly spaced steps, of which the last is the run's last."""
    steps = settings["steps"]
    count = min(settings["evaluations"], steps)
    return [steps * index // count for index in range(1, count + 1)]


def learning_rate(settings: Settings, step: int) -> float:
    """The rate of step number `step`, counted from 1."""
    if settings.get("schedule") == "one_cycle":
        done = (step - 0.5) / settings["steps"]
        return float(settings["lr"] * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))
    return float(settings["lr"] * 0.5 ** ((step - 1) // settings["halve_lr_every"]))


def steepness(settings: Settings, step: int) -> float:
    """It grows geometrically, to `steepening` times its start at the last step."""
    done = (step - 1) / max(settings["steps"] - 1, 1)
    return float(settings["steepness"] * settings["steepening"] ** done)
