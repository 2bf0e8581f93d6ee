"""PyTorch's encoder layer, with a faster way to train it on a CPU."""

from functools import partial

import torch
from torch import Tensor, nn

from sortcore._runtime.execution import is_plain_cpu, without_autocast


class EncoderLayer(nn.TransformerEncoderLayer):
    """It has the parameters and the function of its base. Only the dropout's draws differ."""

    def __init__(self, size: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__(size, heads, feedforward, dropout, batch_first=True)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        unmasked = src_mask is None and src_key_padding_mask is None and not is_causal
        is_batch = src.ndim == 3 and src.numel() > 0
        if not (is_plain_cpu(src) and unmasked and is_batch and self._trains_as_built()):
            return super().forward(src, src_mask, src_key_padding_mask, is_causal)
        from sortcore.scorers.kernels.attention import attend  # Numba loads slowly
        from sortcore.scorers.kernels.dropout import draw_mask, thinned
        from sortcore.scorers.kernels.feedforward import feed_forward

        kept = 1 - self.dropout.p
        draw = partial(draw_mask, self.dropout.p)
        x = src.to(self.norm1.weight.dtype)
        # These products are too small to gain from half precision.
        with without_autocast(x):
            attention = self.self_attn
            projected = nn.functional.linear(x, attention.in_proj_weight, attention.in_proj_bias)
            heads = projected.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 4, 1)
            queries, keys, values = heads.flatten(1, 2)  # each (batch · heads, head size, n)
            mixed = attend(queries * attention.head_dim**-0.5, keys, values, draw())
            attended = attention.out_proj(mixed.view(len(x), -1, x.shape[1]).mT / kept)
        x = self.norm1(torch.add(x, thinned(attended, draw()), alpha=1 / kept))
        first = self.linear1.weight, self.linear1.bias
        second = self.linear2.weight / kept, self.linear2.bias
        fed = feed_forward(x.flatten(0, 1), first, second, draw()).view_as(x)
        result: Tensor = self.norm2(torch.add(x, thinned(fed, draw()), alpha=1 / kept))
        return result

    def _trains_as_built(self) -> bool:
        """The fast path reads its parts' weights, and would miss any other change to them."""
        rates = {self.self_attn.dropout, self.dropout.p, self.dropout1.p, self.dropout2.p}
        parts = [part for child in self.children() for part in child.modules()]
        return (
            rates == {self.dropout.p}
            and 0 < self.dropout.p < 1
            and type(self.linear1) is type(self.linear2) is nn.Linear
            and all(part.training for part in parts)
            and not any(
                p._forward_pre_hooks or p._forward_hooks or p._backward_hooks for p in parts
            )
        )
