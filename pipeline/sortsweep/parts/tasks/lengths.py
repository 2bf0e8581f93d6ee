"""The further lengths on which one trained model is tested, and the names of their metrics."""

from sortsweep.settings.values import Settings


def other_lengths(settings: Settings) -> list[int]:
    listed = settings.get("also_test_n", "none")
    return [] if listed == "none" else [n for n in map(int, listed.split()) if n != settings["n"]]


def at_length(metric: str, n: int) -> str:
    """Such as `test_em_n32` for `test_em`."""
    return f"{metric}_n{n}"
