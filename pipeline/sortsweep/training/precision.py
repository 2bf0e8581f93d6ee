"""The number type in which a scorer multiplies while it trains."""

from contextlib import AbstractContextManager

import torch


def uses_bfloat16(precision: str, device: str) -> bool:
    """`mixed` needs hardware that gains from it: elsewhere bfloat16 is slower than float32."""
    if precision != "mixed":
        return False
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    cpu = torch.cpu.get_capabilities()
    # A Xeon has bfloat16 in AVX-512 too, but a step with it took 1.3 to 1.6 times as long.
    is_intel = "Intel" in cpu.get("cpu_name", "")
    return bool(cpu.get("amx_bf16") or (cpu.get("avx512_bf16") and not is_intel))


def products_in(precision: str, device: str) -> AbstractContextManager[object]:
    return torch.autocast(device, torch.bfloat16, enabled=uses_bfloat16(precision, device))
