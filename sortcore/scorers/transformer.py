"""A scorer whose items attend to one another."""

from collections.abc import Sequence

from torch import Tensor, nn

from sortcore.scorers.encoder import EncoderLayer
from sortcore.scorers.layers import Convolutions, Embedding, Readout, single_items

ATTENTION = ("within", "across", "all")


class TransformerScorer(nn.Module):
    """Convolutions and a Transformer encoder. The defaults are Table 5 of Kim et al. (2024).

    There is no positional embedding, so reordering the items only reorders their scores.

    Args:
        item_shape: (channels, height, width), or (features,).
        hidden: The size of an item's embedding; a multiple of `heads`.
        attention: What an item attends to. `within`: its own sequence. `across`: the items at
            its index in every sequence of the batch. `all`: the whole batch. The last two are
            what the paper's released code does; they make a score depend on the batch.
    """

    def __init__(
        self,
        item_shape: Sequence[int],
        *,
        convolutions: Convolutions = Convolutions(),  # noqa: B008 (frozen)
        hidden: int = 16,
        layers: int = 6,
        heads: int = 8,
        feedforward: int = 2048,
        dropout: float = 0.1,
        attention: str = "within",
    ) -> None:
        super().__init__()
        if attention not in ATTENTION:
            raise ValueError(f"attention must be one of {ATTENTION}, but is {attention!r}.")
        if hidden % heads:
            raise ValueError(f"hidden must be a multiple of heads ({heads}), but is {hidden}.")
        self.attention = attention
        self.embedding = Embedding(item_shape, convolutions, hidden)
        layer = EncoderLayer(hidden, heads, feedforward, dropout)
        self.encoder = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.head = nn.Sequential(nn.ReLU(), Readout(hidden, 1))

    def forward(self, items: Tensor) -> Tensor:
        """Score (batch, n, *item_shape) as (batch, n)."""
        tokens = self.embedding(single_items(items, self.embedding.item_shape))
        sequences = tokens.unflatten(0, items.shape[:2])
        if self.attention == "within":
            encoded = self.encoder(sequences)
        elif self.attention == "across":
            encoded = self.encoder(sequences.transpose(0, 1)).transpose(0, 1)
        else:
            encoded = self.encoder(tokens.unsqueeze(0))
        scores: Tensor = self.head(encoded)
        return scores.reshape(items.shape[:2])
