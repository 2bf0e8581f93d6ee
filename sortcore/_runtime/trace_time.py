"""Imported only while compiling, since its decorator loads the compiler, which takes seconds."""

from collections.abc import Callable
from typing import Any

import torch


@torch.compiler.assume_constant_result
def constant(function: Callable[..., Any], *arguments: object) -> Any:
    return function(*arguments)
