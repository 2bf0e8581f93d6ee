"""How exactly, and how repeatably, a run computes."""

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


def allows_tf32(device: str) -> bool:
    """Whether float32 products may be rounded to 10 bits, as a plug-in can ask."""
    backends = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    return device == "cuda" and any(each.fp32_precision == "tf32" for each in backends)


def make_deterministic(wanted: bool) -> None:
    """An operator that has no deterministic version on the device then raises an error."""
    if wanted != torch.are_deterministic_algorithms_enabled():  # the call imports the compiler
        torch.use_deterministic_algorithms(wanted)
