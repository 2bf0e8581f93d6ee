"""What a plug-in keeps outside its `state_dict`, such as a count of steps.

A run that is paused has to go on with these as they were, or the pause would change its score.
"""

import io
import pickle
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from sortsweep.parts import plugins
from sortsweep.settings.values import Settings

_OF_TORCH = frozenset(vars(nn.Module()))
# Loading a checkpoint builds these and nothing else, so it runs nobody's code.
_CONTAINERS = re.compile(
    r"builtins\.(bool|int|float|complex|list|dict|set|frozenset)|random\.Random"
    r"|collections\.(deque|Counter|OrderedDict|defaultdict)"
    r"|numpy\.(dtype|ndarray|_core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|numpy\.random\.(_pickle\.__\w+_ctor|_pcg64\.PCG64|bit_generator\.\w*SeedSequence)"
)
_as_imported: dict[ModuleType, dict[tuple[str, str], int]] = {}


class Attributes:
    """Make it before the plug-ins build anything, and then call `watch`."""

    def __init__(self, settings: Settings) -> None:
        self._model: list[object] = []
        # Globals outlive a run. If an earlier one has changed any, the modules are imported anew.
        modules = plugins.modules_of(settings)
        if False in [self._is_as_imported(module) for module in modules]:
            for module in modules:
                del sys.modules[module.__name__], _as_imported[module]
            modules = plugins.modules_of(settings)
            _as_imported.update({each: self._digests(_holders_in(each)) for each in modules})
        self._holders = {name: x for each in modules for name, x in _holders_in(each).items()}

    def watch(self, parts: Mapping[str, nn.Module]) -> None:
        for role, part in parts.items() if self._holders else ():
            self._holders |= dict(part.named_modules(prefix=role))
        model = nn.ModuleList(parts.values())
        self._model = [*model.modules(), *model.parameters()]
        self._at_start = self._digests(self._holders)

    def state(self) -> dict[str, Any]:
        """Those that have changed. If one cannot be kept, the checkpoint is of no use."""
        changed = self._digests(self._holders).items() - self._at_start.items()
        values = {place: vars(self._holders[place[0]])[place[1]] for place, _ in sorted(changed)}
        for place, value in values.items():
            try:
                self._loaded(*self._pickled(value))
            except pickle.UnpicklingError:
                warn_of_restart(name := ".".join(place))
                return {"unsaved": name}
        content, tensors = self._pickled(values)
        return {"attributes": (content, tensors, [tensor.is_cuda for tensor in tensors])}

    def load_state(self, state: Mapping[str, Any], device: str) -> None:
        content, tensors, on_card = state.get("attributes", (pickle.dumps({}), [], []))
        tensors = [t.to(device) if was else t for t, was in zip(tensors, on_card, strict=True)]
        for (name, key), value in self._loaded(content, tensors).items():
            if not _refilled(vars(self._holders[name]).get(key), value):
                setattr(self._holders[name], key, value)

    def _is_as_imported(self, module: ModuleType) -> bool:
        now = self._digests(_holders_in(module))
        return _as_imported.setdefault(module, now) == now

    def _digests(self, holders: Mapping[str, object]) -> dict[tuple[str, str], int]:
        found = {}
        for name, key, value in _entries(holders):
            with suppress(Exception):  # such as an imported module, or an open file
                content, tensors = self._pickled(value)
                found[name, key] = hash((content, *map(_bytes_of, tensors)))
        return found

    def _pickled(self, value: object) -> tuple[bytes, list[Tensor]]:
        """Tensors come apart. Parts of the model, as in an LSTM's own list, are only named."""
        own, buffer = {id(part): index for index, part in enumerate(self._model)}, io.BytesIO()
        tensors: list[Tensor] = []

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: object) -> int | None:
                if not isinstance(part, Tensor) or id(part) in own:
                    return own.get(id(part))
                tensors.append(part.detach())
                return len(own) + len(tensors) - 1

        Pickler(buffer).dump(value)
        return buffer.getvalue(), tensors

    def _loaded(self, content: bytes, tensors: list[Tensor]) -> Any:
        known = [*self._model, *tensors]

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, index: int) -> object:
                return known[index]

            def find_class(self, module: str, name: str) -> Any:
                if not _CONTAINERS.fullmatch(f"{module}.{name}"):
                    raise pickle.UnpicklingError(name)
                return super().find_class(module, name)

        return Unpickler(io.BytesIO(content)).load()


def warn_of_restart(name: str) -> None:
    warnings.warn(
        f"A checkpoint cannot hold {name}, which changes in training, so after a pause the run "
        "starts again from its first step. Keep that in numbers, tensors or plain containers.",
        stacklevel=1,
    )


def _holders_in(module: ModuleType) -> dict[str, object]:
    """The module, and the classes and functions that it defines."""
    name, code = module.__name__, type | FunctionType
    own = {k: v for k, v in vars(module).items() if isinstance(v, code) and v.__module__ == name}
    return {name: module} | {f"{name}.{key}": value for key, value in own.items()}


def _entries(holders: Mapping[str, object]) -> Iterator[tuple[str, str, object]]:
    for name, holder in holders.items():
        for key, value in list(vars(holder).items()):
            if key not in _OF_TORCH and not key.startswith("__"):
                yield name, key, value


def _bytes_of(tensor: Tensor) -> bytes:
    return tensor.cpu().to_dense().reshape(-1).contiguous().view(torch.uint8).numpy().tobytes()


def _refilled(present: Any, value: Any) -> bool:
    """In place where that can be done, since other code may hold the same object."""
    if present is value or type(present) is not type(value):
        return False
    if isinstance(value, Tensor):
        if present.shape != value.shape or present.grad_fn:
            return False
        present.detach().copy_(value)
    elif hasattr(value, "clear"):
        present.clear()
        (present.extend if hasattr(value, "extend") else present.update)(value)
    else:
        return False
    return True
