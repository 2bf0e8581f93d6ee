"""A scorer that looks at each item alone."""

from collections.abc import Sequence

from torch import Tensor, nn

from sortcore.scorers.layers import Convolutions, Embedding, Readout, single_items


class CNNScorer(nn.Module):
    """Convolutions and one hidden layer. The defaults are Table 4 of Kim et al. (2024).

    Args:
        item_shape: (channels, height, width), or (features,) for a multilayer perceptron.
        hidden: The size of the hidden layer.
    """

    def __init__(
        self,
        item_shape: Sequence[int],
        *,
        convolutions: Convolutions = Convolutions(),  # noqa: B008 (frozen)
        hidden: int = 64,
    ) -> None:
        super().__init__()
        self.embedding = Embedding(item_shape, convolutions, hidden)
        self.head = nn.Sequential(nn.ReLU(), Readout(hidden, 1))

    def forward(self, items: Tensor) -> Tensor:
        """Score (batch, n, *item_shape) as (batch, n)."""
        scores: Tensor = self.head(self.embedding(single_items(items, self.embedding.item_shape)))
        return scores.view(items.shape[:2])
