"""The one way from a fused kernel to autograd, ``torch.compile`` and ``torch.func``."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._runtime.execution import has_cpu_kernels, is_eager
from sortcore._runtime.torch_internals import is_forward_mode


class Kernel:
    """One use of a kernel, which is called as a differentiable function of one tensor.

    An eager call is ``forward`` and then ``backward``. A traced call, a device without the kernel
    and any higher derivative take ``by_operators``.
    """

    state_views_input: ClassVar[bool] = False  # so that an edit of ``x`` would change the state

    def __call__(self, x: Tensor) -> Tensor:
        if is_eager(x) and self.runs_on(x) and not is_forward_mode():
            result: Tensor = _Eager.apply(x, self)
            return result
        return self.by_operators(x)

    def runs_on(self, x: Tensor) -> bool:
        return has_cpu_kernels(x)

    def borrowed(self) -> tuple[Tensor | None, ...]:
        """The caller's other tensors that the result depends on."""
        return ()

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        """The result, and the state that ``backward`` needs, which is not None."""
        raise NotImplementedError

    def backward(self, grad: Tensor, state: Any) -> Tensor:
        """The gradient at ``x``, given ``grad`` at the result."""
        raise NotImplementedError

    def by_operators(self, x: Tensor) -> Tensor:
        """The same result from operators that PyTorch knows: as a rule, the plain definition."""
        raise NotImplementedError


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Kernel) -> Tensor:
        result, ctx.state = kernel.forward(x)
        ctx.kernel = kernel
        # Reading these back makes autograd refuse any that was edited meanwhile.
        others = [own for own in kernel.borrowed() if own is not None and not own.is_inference()]
        ctx.save_for_backward(x, *others)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, None]:
        # Arrays are cheaper to keep than saved tensors, but autograd does not free them. So they
        # serve once, and a second pass through a retained graph works them out again.
        kernel, state, ctx.state = ctx.kernel, ctx.state, None
        if torch.is_grad_enabled() or not is_eager(grad) or is_forward_mode():
            return replayed_gradients(kernel.by_operators, ctx.saved_tensors[:1], grad)[0], None
        if state is None or kernel.state_views_input:
            x = ctx.saved_tensors[0]
            state = kernel.forward(x)[1] if state is None else state
        return kernel.backward(grad, state), None


def replayed_gradients(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor
) -> list[Tensor | None]:
    """A backward pass that has derivatives itself. An input that needs no gradient gets None."""
    wants_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        aliases = [x.view_as(x) for x in inputs]  # so that no hook on an input runs twice
        result = function(*aliases)
    wanted = [x for x in aliases if x.requires_grad]
    found = iter(torch.autograd.grad(result, wanted, grad, create_graph=wants_graph))
    return [next(found) if x.requires_grad else None for x in aliases]


def frozen(sharpness: Tensor, x: Tensor) -> tuple[float | Tensor, Tensor]:
    """A learned sharpness as a constant for a kernel, and a factor of exactly 1 with its gradient.

    Changing a sharpness is the same as scaling the scores, so the kernel needs no derivative for
    it: the caller multiplies or divides ``x`` by the factor.
    """
    constant = sharpness.detach()
    return constant.item() if is_eager(x) else constant, sharpness / constant


def as_operand(sharpness: float | Tensor) -> Tensor:
    """A sharpness for a custom operator. As a float, each new value would be compiled anew."""
    if isinstance(sharpness, Tensor):
        return sharpness.detach()
    return torch.ones((), dtype=torch.float64, device="cpu") * sharpness


def vmap_as_one_batch(operator: Any) -> None:
    """Let ``vmap`` call a custom operator whose tensors are batches of lists, or a sharpness."""

    def in_front(x: Any, dim: int | None, size: int) -> Any:
        if not isinstance(x, Tensor) or x.ndim == 0:
            return x
        return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)

    def rule(info: Any, dims: tuple[int | None, ...], *given: Any) -> tuple[Any, int]:
        arguments = [in_front(x, dim, info.batch_size) for x, dim in zip(given, dims, strict=True)]
        axes = [x.ndim if isinstance(x, Tensor) else 0 for x in arguments]
        pairs = list(zip(arguments, axes, strict=True))
        if 1 in axes:  # Each batch has a sharpness of its own.
            calls = [[x[i] if n else x for x, n in pairs] for i in range(info.batch_size)]
        else:
            calls = [[x.flatten(0, 1) if n else x for x, n in pairs]]

        def joined(parts: Sequence[Tensor]) -> Tensor:
            whole = parts[0] if len(parts) == 1 else torch.cat(list(parts))
            return whole.view(*arguments[0].shape[:2], *whole.shape[1:])

        results = [operator(*call) for call in calls]
        if isinstance(results[0], Tensor):
            return joined(results), 0
        return tuple(map(joined, zip(*results, strict=True))), 0

    operator.register_vmap(rule)
