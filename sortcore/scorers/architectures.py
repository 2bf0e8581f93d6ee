"""The architectures of Tables 4 to 13 of Kim et al. (2024), and their like for other items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import nn

from sortcore.scorers.cnn import CNNScorer
from sortcore.scorers.layers import Convolutions
from sortcore.scorers.transformer import TransformerScorer

_HEADS = 8
_FEEDFORWARD = 2048
_LAST_SIDE = 8  # a general architecture halves the image until no side is longer


@dataclass(frozen=True)
class _Architecture:
    convolutions: Convolutions
    hidden: int
    encoder_layers: int = 0
    released_attention: str = "across"


_DIGITS = Convolutions((32, 64))
_SVHN = Convolutions((32, 64, 128, 256))
_PAPER = {
    "mnist_digits": {
        "cnn": _Architecture(_DIGITS, 64),
        "transformer_s": _Architecture(_DIGITS, 16, 6, "all"),
        "transformer_l": _Architecture(_DIGITS, 64, 8, "all"),
    },
    "svhn": {
        "cnn": _Architecture(_SVHN, 64),
        "transformer_s": _Architecture(Convolutions((32, 64, 64, 128)), 32, 6),
        "transformer_l": _Architecture(_SVHN, 64, 8),
    },
    "fragments": {
        "cnn": _Architecture(Convolutions((32, 64), 3, pooling=False), 64),
        "transformer": _Architecture(Convolutions((32, 32), 3, pooling=False), 16, 1),
    },
}


def build_scorer(
    name: str,
    item_shape: Sequence[int],
    *,
    family: str = "general",
    width: float = 1.0,
    attention: str = "within",
) -> nn.Module:
    """A scorer by its name in the paper.

    Args:
        name: `cnn`, `transformer_s` or `transformer_l`; for fragments, `cnn` or `transformer`.
            The general family has all four.
        item_shape: (channels, height, width), or (features,).
        family: `mnist_digits` (Tables 4–6), `svhn` (7–9), `fragments` (10–13), or `general`,
            whose depth follows `item_shape`.
        width: Multiplies the channels, the hidden layer and the feed-forward width. A
            Transformer's embedding stays a multiple of its 8 heads, and at least 16.
        attention: `within`, or `released` for what the paper's released code does in that family.

    >>> build_scorer("cnn", (1, 28, 28))(torch.rand(2, 5, 1, 28, 28)).shape
    torch.Size([2, 5])
    """
    families = {**_PAPER, "general": _general(item_shape)}
    _check("family", family, list(families))
    _check("name", name, list(families[family]))
    _check("attention", attention, ["within", "released"])
    if not 0 < width < math.inf:
        raise ValueError(f"width must be above 0, but is {width}.")

    def scaled(size: int) -> int:
        return max(4, round(size * width))

    chosen = families[family][name]
    convolutions = replace(
        chosen.convolutions, channels=tuple(map(scaled, chosen.convolutions.channels))
    )
    if not chosen.encoder_layers:
        return CNNScorer(item_shape, convolutions=convolutions, hidden=scaled(chosen.hidden))
    return TransformerScorer(
        item_shape,
        convolutions=convolutions,
        hidden=_HEADS * max(2, round(chosen.hidden * width / _HEADS)),
        layers=chosen.encoder_layers,
        heads=_HEADS,
        feedforward=scaled(_FEEDFORWARD),
        attention=chosen.released_attention if attention == "released" else attention,
    )


def _general(item_shape: Sequence[int]) -> dict[str, _Architecture]:
    if len(item_shape) == 3:
        depth = max(2, math.ceil(math.log2(max(item_shape[1:]) / _LAST_SIDE)))
        stack = Convolutions(tuple(min(32 << layer, 128) for layer in range(depth)), 3)
    else:
        stack = Convolutions((128,))
    return {
        "cnn": _Architecture(stack, 64),
        "transformer": _Architecture(stack, 32, 1),
        "transformer_s": _Architecture(stack, 32, 6),
        "transformer_l": _Architecture(stack, 64, 8),
    }


def _check(argument: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(choices)}, but is {value!r}.")
