"""A module whose settings are checked when they are set, shown by ``repr`` and saved with it."""

import difflib
from numbers import Real
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sortcore._runtime.checks import Check, flag, sharpness

_FLAGS = ("standardize", "hard")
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


class Adaptive(float):
    """The nominal sharpness of a sorter that adapts. A multiple of it still adapts."""

    def __mul__(self, factor: Any) -> Any:
        return _kept_adaptive(float(self) * factor)

    def __truediv__(self, divisor: Any) -> Any:
        return _kept_adaptive(float(self) / divisor)

    __rmul__ = __mul__
    __array_ufunc__ = None  # so that NumPy's numbers leave the product to this class

    def __repr__(self) -> str:
        return f"Adaptive({float(self)})"


def _kept_adaptive(value: Any) -> Any:
    return Adaptive(value) if isinstance(value, Real) else value


class WithSettings(nn.Module):
    """The settings are the flags and those in ``_checks``, whose first is the sharpness."""

    _checks: ClassVar[dict[str, Check]] = {}
    _nominal_sharpness: ClassVar[float]  # stands in for None
    _adapts: float = 0.0  # if not 0, the sharpness as a plain number, which a compiler can vary
    standardize: bool = False
    hard: bool = False

    def __init__(self, *, standardize: bool = False, hard: bool = False) -> None:
        super().__init__()
        if flag("standardize", standardize) or type(self).standardize is False:
            self.standardize = standardize
        if flag("hard", hard) or (self._checks and type(self).hard is False):
            self.hard = hard

    @property
    def _standardizes(self) -> bool:
        return self._adapts > 0 or self.standardize is True

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FLAGS:
            value = flag(name, value) if self._checks else value
        elif name in self._checks:
            check = self._checks[name]
            value = self._taken_sharpness(name, value) if check is sharpness else check(name, value)
            if name in self._parameters and not isinstance(value, nn.Parameter):
                delattr(self, name)
        # A subclass that only inherits its settings is free to name attributes as it likes.
        elif vars(type(self)).get("_checks") and not name.startswith("_"):
            self._refuse_lookalike(name)
        super().__setattr__(name, value)

    def _taken_sharpness(self, name: str, value: Any) -> float | Tensor:
        """Check a new sharpness, and note whether it adapts."""
        if value is None and torch.compiler.is_dynamo_compiling():  # It cannot build an Adaptive.
            self._adapts = self._nominal_sharpness
            return self._adapts
        given = Adaptive(self._nominal_sharpness) if value is None else value
        checked = sharpness(name, given)
        if isinstance(given, Adaptive):
            self._adapts = float(given)
            return given
        self._adapts = 0.0
        return checked

    def _adapt_around_sharpness(self) -> None:
        """Adapt, as much sharper or softer as the sharpness is than the nominal one."""
        name = next(iter(self._checks))
        setattr(self, name, Adaptive(getattr(self, name)))

    def _refuse_lookalike(self, name: str) -> None:
        own = self._setting_names()
        if name in _FOREIGN_SETTINGS or difflib.get_close_matches(name, own, cutoff=0.8):
            raise AttributeError(
                f"{type(self).__name__} has no setting {name}. Its settings are {', '.join(own)}."
            )

    def _setting_names(self) -> list[str]:
        return [*self._checks, *(name for name in _FLAGS if isinstance(getattr(self, name), bool))]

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
        value: float | Tensor = self._adapts or getattr(self, name)
        if not isinstance(value, Tensor):
            return value
        sharpness(name, value)  # An optimiser changes it in place, past the check in __setattr__.
        return value.reshape(())

    def extra_repr(self) -> str:
        shown = [*self._checks, *(name for name in _FLAGS if getattr(self, name) is True)]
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
        if self._adapts:
            destination[prefix + "adapts"] = torch.tensor(True, device="cpu")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        adapts = bool(state_dict.pop(prefix + "adapts", False))
        for name in self._setting_names():
            key, current = prefix + name, getattr(self, name, None)
            if name in self._parameters:
                assert current is not None
                state_dict[key] = state_dict.get(key, current).reshape(current.shape)
            elif name in vars(self) and key in state_dict:
                self._restore_setting(name, current, state_dict.pop(key), adapts)
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _restore_setting(self, name: str, current: Any, saved: Tensor, adapts: bool) -> None:
        if isinstance(current, str):
            setattr(self, name, bytes(saved.round().int().tolist()).decode())
        elif isinstance(current, float):
            setattr(self, name, (Adaptive if adapts else float)(saved.item()))
        elif not isinstance(current, Tensor):
            setattr(self, name, type(current)(saved.item()))
        elif current.is_leaf:  # Any other is computed from a parameter, which is loaded itself.
            current.detach().copy_(saved.reshape(current.shape))
