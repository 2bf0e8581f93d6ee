"""The sorter under test, with the inputs and comparisons that the checks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from sortcore.sorter import Sorter


class NotApplicable(Exception):
    """A check has nothing to say about this sorter, for the reason given."""


class Subject:
    """A sorter, and seeded scores to try it on.

    Args:
        sorter: The sorter at its usual settings.
        sharp: The same at settings where it should be nearly exact, if they are known.
        device: Where the scores live.
    """

    def __init__(self, sorter: Sorter, sharp: Sorter | None = None, device: str = "cpu") -> None:
        self.sorter, self.sharp, self.device = sorter, sharp, device
        self._generator = torch.Generator().manual_seed(0)

    def scores(self, *shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
        """Standard normal scores."""
        return torch.randn(shape, generator=self._generator, dtype=dtype).to(self.device)

    def batches(self) -> Iterator[Tensor]:
        """Batches of many sizes and scales, for properties that hold on any input."""
        for batch, n in [(1, 2), (3, 3), (2, 4), (17, 5), (4, 8), (2, 13), (3, 22)]:
            for scale in (0.05, 1, 20):
                yield scale * self.scores(batch, n)

    def tensor(self, values: object, dtype: torch.dtype = torch.float64) -> Tensor:
        """Given values, on the device."""
        return torch.tensor(values, dtype=dtype, device=self.device)

    def calls(self) -> dict[str, Callable[..., Tensor]]:
        """The methods that need only scores and give a result for each item or position."""
        sorter = self.sorter
        calls: dict[str, Callable[..., Tensor]] = {
            "sort": sorter.sort,
            "rank": sorter.rank,
            "topk_weights": partial(sorter.topk_weights, k=1),
        }
        return calls | ({"permutation": sorter.permutation} if sorter.has_permutation else {})

    def is_straight_through(self) -> bool:
        """Whether the ranks are exact, so that their gradient can only be a surrogate."""
        ranks = self.sorter.rank(1e-3 * self.scores(4, 5))
        return bool((ranks.sort().values == self.tensor([1, 2, 3, 4, 5])).all())


def require(condition: bool | Tensor, failure: str) -> None:
    """Fail the check unless ``condition`` holds everywhere."""
    if not torch.as_tensor(condition).all():
        raise AssertionError(failure)


def close(result: Tensor, expected: Tensor, what: str, tolerance: float = 1e-5) -> None:
    """Fail the check unless two tensors agree in shape, type and value."""
    torch.testing.assert_close(
        result, expected, rtol=tolerance, atol=tolerance, msg=lambda text: f"{what}: {text}"
    )


def probe(result: Tensor) -> Tensor:
    """A scalar that depends on each entry differently. A plain sum is often constant."""
    weights = torch.arange(result.numel(), dtype=result.dtype, device=result.device).cos()
    return (result * weights.reshape(result.shape)).sum()


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The gradient of ``probe(function(x))``."""
    x = x.detach().requires_grad_()
    return torch.autograd.grad(probe(function(x)), x)[0]


@contextmanager
def or_refusal() -> Iterator[None]:
    """Accept an error that says a derivative is unsupported, but not a wrong derivative."""
    try:
        yield
    except NotImplementedError:
        pass
    except RuntimeError as error:
        if not any(word in str(error) for word in ("jvp", "derivative", "differentiate twice")):
            raise
