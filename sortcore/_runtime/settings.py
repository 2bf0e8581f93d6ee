"""A module whose settings are checked when they are set, shown by ``repr`` and saved with it."""

import difflib
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sortcore._runtime.checks import Check, flag, sharpness
from sortcore._runtime.execution import is_eager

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
        "alpha",
        "beta",
        "tau",
        "eps",
    ]
)


def is_ours(thing: Any) -> bool:
    """Whether a class or function was defined in this package, and not by a user."""
    return str(getattr(thing, "__module__", "")).startswith("sortcore.")


class WithSettings(nn.Module):
    """The settings are the attributes named in ``_checks``, and ``standardize``."""

    _checks: ClassVar[dict[str, Check]] = {}
    # Apart from `standardize`, which a user's subclass may use for something of its own.
    _standardizes: bool = False
    _offers_standardize: bool = False
    standardize: bool

    def __init__(self, *, standardize: bool = False) -> None:
        super().__init__()
        is_asked = flag("standardize", standardize)
        if is_asked or not hasattr(type(self), "standardize"):
            self._offers_standardize = is_asked or is_ours(type(self).__init__)
            self.standardize = standardize

    def __setstate__(self, state: dict[str, Any]) -> None:
        if is_ours(type(self)):  # pickled by version 0.1, perhaps
            state = {"standardize": False, "_offers_standardize": True} | state
        super().__setstate__(state)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "standardize" and self._offers_standardize:
            self._standardizes = flag(name, value)
        elif name in self._checks:
            value = self._checks[name](name, value)
            if name in self._parameters and not isinstance(value, nn.Parameter):
                delattr(self, name)
        elif self._checks and not name.startswith("_") and is_ours(type(self)):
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

    def _current_sharpness(self, name: str) -> float | Tensor:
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
            elif name in vars(self) and key in state_dict:  # Version 0.1 saved no settings.
                self._restore_setting(name, current, state_dict.pop(key))
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _restore_setting(self, name: str, current: Any, saved: Tensor) -> None:
        if isinstance(current, str):
            setattr(self, name, bytes(saved.round().int().tolist()).decode())
        elif not isinstance(current, Tensor):
            setattr(self, name, type(current)(saved.item()))
        elif current.is_leaf:  # Any other is computed from a parameter, which is loaded itself.
            current.detach().copy_(saved.reshape(current.shape))


def frozen(setting: Tensor, x: Tensor) -> tuple[float | Tensor, Tensor]:
    """A learned setting as a constant for a kernel, and a factor of exactly 1 with its gradient.

    Changing a sharpness is the same as scaling the scores, so the kernel needs no derivative for
    it: the caller multiplies or divides ``x`` by the factor.
    """
    constant = setting.detach()
    return constant.item() if is_eager(x) else constant, setting / constant
