"""Checkpoints and weights as bytes that load without executing code."""

import io
from typing import Any

import torch

from sortsweep.errors import UserError

FORMAT = 1


def pack(content: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **content}, buffer)
    return buffer.getvalue()


def unpack(packed: bytes, what: str) -> dict[str, Any]:
    try:
        content: dict[str, Any] = torch.load(io.BytesIO(packed), "cpu", weights_only=True)
        newer = content["format"] > FORMAT
    except Exception as error:  # a damaged archive raises almost anything
        raise UserError(f"{what} is damaged, or holds more than tensors. Delete it.") from error
    if newer:
        raise UserError(f"{what} has format {content['format']}. Upgrade sortsweep to read it.")
    return content
