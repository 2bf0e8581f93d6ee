"""A module whose settings are checked when they are set, shown by ``repr`` and saved with it."""

import difflib
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sortcore._runtime.checks import Check, flag, sharpness

_NOT_GIVEN: Any = object()

# What other sorters, other libraries and the papers call their settings.
_FOREIGN_SETTINGS = frozenset(
    [
        "steepness",
        "temperature",
        "epsilon",
        "strength",
        "sigmoid",
        "network",
        "max_iterations",
        "regularizer",
        "regularization",
        "regularization_strength",
        "distribution",
        "sharpness",
        "standardize",
        "alpha",
        "beta",
        "tau",
        "eps",
    ]
)


class WithSettings(nn.Module):
    """The settings are the attributes named in ``_checks``, and an argument ``standardize``."""

    _checks: ClassVar[dict[str, Check]] = {}
    _offers_standardize: bool = False
    _standardizes: bool = False  # apart from `standardize`, which may be a subclass's own
    standardize: bool = False

    def __init__(self, *, standardize: bool = _NOT_GIVEN) -> None:
        super().__init__()
        is_given, cls = standardize is not _NOT_GIVEN, type(self)
        is_asked = is_given and flag("standardize", standardize)
        is_argument = is_given or cls.__init__ is WithSettings.__init__
        if is_asked or (is_argument and cls.standardize is False):
            self._offers_standardize = True
            self.standardize = is_asked

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "standardize" and self._offers_standardize:
            self._standardizes = flag(name, value)
        elif name in self._checks:
            value = self._checks[name](name, value)
            if name in self._parameters and not isinstance(value, nn.Parameter):
                delattr(self, name)
        # A subclass that only inherits its settings is free to name attributes as it likes.
        elif vars(type(self)).get("_checks") and not name.startswith("_"):
            self._refuse_lookalike(name)
        super().__setattr__(name, value)

    def _refuse_lookalike(self, name: str) -> None:
        own = self._setting_names()
        if name in _FOREIGN_SETTINGS or difflib.get_close_matches(name, own, cutoff=0.8):
            raise AttributeError(
                f"{type(self).__name__} has no setting {name}. Its settings are {', '.join(own)}."
            )

    def _setting_names(self) -> list[str]:
        return [*self._checks, *["standardize"] * self._offers_standardize]

    def _learns_a_setting(self) -> bool:
        return any(isinstance(getattr(self, name), Tensor) for name in self._checks)

    def _with_learned(self, x: Tensor) -> Tensor:
        """``x``, with a gradient of 0 for all that is learned, since DDP fails on one of None."""
        for value in (*(getattr(self, name) for name in self._checks), *self.parameters()):
            if isinstance(value, Tensor) and value.requires_grad:
                x = x - (value * 0).sum().to(x)
        return x

    def _sharpness(self, name: str) -> float | Tensor:
        """A setting as a float or, if it is being learned or traced, a tensor of shape ()."""
        value: float | Tensor = getattr(self, name)
        if not isinstance(value, Tensor):
            return value
        sharpness(name, value)  # An optimiser changes it in place, past the check in __setattr__.
        return value.reshape(())

    def extra_repr(self) -> str:
        shown = [*self._checks, *["standardize"] * self._standardizes]
        values = {name: getattr(self, name) for name in shown}
        return ", ".join(
            f"{name}={value.data if isinstance(value, Tensor) else value!r}"
            for name, value in values.items()
        )

    def __getstate__(self) -> dict[str, Any]:
        """A setting that is computed from a parameter is copied by value: its graph cannot be."""
        state: dict[str, Any] = super().__getstate__()
        computed = (k for k, v in state.items() if isinstance(v, Tensor) and not v.is_leaf)
        return state | {key: state[key].detach() for key in computed}

    # Settings are saved as tensors, since most tools that read a state_dict accept nothing else.
    # They are not buffers: `half()` would round those, and reading one would make a GPU wait.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name in self._setting_names():
            value = vars(self).get(name)
            if isinstance(value, str):
                saved = torch.tensor(list(value.encode()), dtype=torch.uint8, device="cpu")
            elif isinstance(value, Tensor):
                saved = value.detach()
            elif isinstance(value, int | float):
                dtype = torch.float64 if isinstance(value, float) else None
                saved = torch.tensor(value, dtype=dtype, device="cpu")
            else:
                continue
            destination[prefix + name] = saved

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        for name in self._setting_names():
            key, current = prefix + name, getattr(self, name, None)
            if name in self._parameters:
                assert current is not None
                state_dict[key] = state_dict.get(key, current).reshape(current.shape)
            elif name in vars(self) and key in state_dict:
                self._restore_setting(name, current, state_dict.pop(key))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _restore_setting(self, name: str, current: Any, saved: Tensor) -> None:
        if isinstance(current, str):
            setattr(self, name, bytes(saved.round().int().tolist()).decode())
        elif not isinstance(current, Tensor):
            setattr(self, name, type(current)(saved.item()))
        elif current.is_leaf:  # Any other is computed from a parameter, which is loaded itself.
            current.detach().copy_(saved.reshape(current.shape))
