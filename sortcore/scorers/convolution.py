"""A convolution for small images that trains faster in bfloat16 on a CPU."""

from torch import Tensor, nn
from torch.nn import functional

from sortcore._runtime.execution import casts_to_bfloat16, is_plain_cpu


class PatchConv2d(nn.Conv2d):
    """Under a CPU's autocast it is one matrix product of the image's patches.

    On small images oneDNN's own backward pass takes twice as long as that.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int, *, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, size, stride, size // 2, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        if not (casts_to_bfloat16(input) and is_plain_cpu(input)):
            return super().forward(input)
        from sortcore.scorers.kernels.patches import Patches  # Numba loads slowly

        images = input.movedim(1, -1).bfloat16()
        patches = Patches.apply(images, self.kernel_size[0], self.stride[0])
        weight = self.weight.movedim(1, -1).flatten(1)
        return functional.linear(patches, weight, self.bias).movedim(-1, 1)
