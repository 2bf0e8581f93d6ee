"""What a plug-in keeps outside its `state_dict`, such as a count of steps.

A run that is paused has to go on with these as they were, or the pause would change its score.
"""

import io
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from sortsweep.errors import UserError
from sortsweep.training.archive import pack, unpack

_OF_TORCH = frozenset(vars(nn.Module()))
_PLAIN = (int, float, list, dict, type(None))
_LARGEST_REWOUND = 2**16  # bytes. Anything larger is a table that was loaded, and no counter
_as_imported: dict[object, dict[str, Any]] = {}


class Attributes:
    """Make it before the plug-ins build anything, and then call `watch`."""

    def __init__(self, modules: list[ModuleType]) -> None:
        self._holders: dict[str, object] = {}
        self._stored: set[int] = set()
        for module in modules:
            self._holders[name := module.__name__] = module
            for key, value in vars(module).items():
                if isinstance(value, type | FunctionType) and value.__module__ == name:
                    self._holders[f"{name}.{key}"] = value
        # Globals, and the attributes of classes and functions, would outlive the run before.
        for holder in self._holders.values():
            plain = {
                key: content
                for key, value, content in self._entries(holder)
                if isinstance(value, _PLAIN) and len(content) < _LARGEST_REWOUND
            }
            if holder not in _as_imported:
                _as_imported[holder] = dict.fromkeys(vars(holder)) | plain
            for key, content in plain.items():
                if key not in (first := _as_imported[holder]):
                    delattr(holder, key)
                elif first[key] not in (None, content):
                    setattr(holder, key, pickle.loads(first[key]))

    def watch(self, parts: Mapping[str, nn.Module]) -> None:
        for role, part in parts.items() if self._holders else ():
            self._holders |= dict(part.named_modules(prefix=role))
            self._stored |= set(map(_memory, [*part.parameters(), *part.buffers()]))
        self._at_start = {
            (name, key): hash(content)
            for name, holder in self._holders.items()
            for key, _, content in self._entries(holder)
        }

    def state(self) -> dict[str, Any]:
        """Those that have changed, and the names of any that only running code could load."""
        saved, unsaved = [], []
        for name, holder in self._holders.items():
            for key, value, content in self._entries(holder):
                if self._at_start.get((name, key)) == hash(content):
                    continue
                try:
                    unpack(pack({"value": value}), key)
                    saved.append((name, key, value))
                except UserError:
                    unsaved.append(f"{name}.{key}")
        # An archive of their own, so that each tensor goes back to the device that it was on.
        return {"attributes": pack({"saved": saved}), "unsaved": unsaved}

    def load_state(self, state: Mapping[str, Any], device: str) -> None:
        if archive := state.get("attributes"):
            moved = None if state["device"] == device else device
            content = torch.load(io.BytesIO(archive), moved, weights_only=True)
            for name, key, value in content["saved"]:
                setattr(self._holders[name], key, value)

    def _entries(self, holder: object) -> Iterator[tuple[str, object, bytes]]:
        for key, value in list(getattr(holder, "__dict__", {}).items()):
            if key not in _OF_TORCH and not key.startswith("__") and not callable(value):
                with suppress(Exception):  # such as an imported module, or an open file
                    yield key, value, self._pickled(value)

    def _pickled(self, value: object) -> bytes:
        """Without the weights that it refers to, as an LSTM's list of its own does."""
        stored, buffer = self._stored, io.BytesIO()

        class WithoutWeights(pickle.Pickler):
            def persistent_id(self, part: object) -> int | None:
                is_weight = isinstance(part, Tensor) and _memory(part) in stored
                return 1 if is_weight else None

        WithoutWeights(buffer).dump(value)
        return buffer.getvalue()


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
