"""The number type in which a scorer multiplies while it trains."""

from contextlib import AbstractContextManager

import torch

_CPU_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")


def uses_bfloat16(precision: str, device: str) -> bool:
    """`mixed` needs hardware for it: emulated bfloat16 is slower than float32."""
    if precision != "mixed":
        return False
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(map(torch.cpu.get_capabilities().get, _CPU_INSTRUCTIONS))


def products_in(precision: str, device: str) -> AbstractContextManager[object]:
    return torch.autocast(device, torch.bfloat16, enabled=uses_bfloat16(precision, device))
