"""The lengths at which the kind `speed` times a sorter."""

SHORTEST = 4


def lengths(most: int) -> list[int]:
    """The powers of two that a run climbs through, unless it passes a cap first."""
    return [SHORTEST << step for step in range((most // SHORTEST).bit_length())]
