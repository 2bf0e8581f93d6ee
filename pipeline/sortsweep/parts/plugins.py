"""Users' sorters and scorers, which a study names as `module:attribute`."""

import hashlib
import importlib
import inspect
import json
import math
import pkgutil
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from sortsweep.errors import Invalid, not_among
from sortsweep.files import write_atomically
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings

Role = Literal["method", "scorer"]
ROLES: tuple[Role, ...] = ("method", "scorer")
_folder: Path | None = None
_notes: Path | None = None


@dataclass(frozen=True)
class Plugin:
    revision: int | str  # the one it declares, or else its file's SHA-256
    defaults: dict[str, Any]  # each argument -> its default if that is a scalar, or else None
    required: list[str]
    code: list[str]  # the top-level modules and packages that a worker needs for it

    def settings(self) -> dict[str, Setting]:
        return {
            values.spelling(name): Setting(_parser(default), default)
            for name, default in self.defaults.items()
        }


def look_in(folder: Path, notes: Path | None = None) -> None:
    """Let studies name the modules of `folder`. `notes` keeps what importing them found."""
    global _folder, _notes
    _folder, _notes = folder, notes
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    describe.cache_clear()


def is_plugin(name: object) -> bool:
    return ":" in str(name)


def code_of(settings: Iterable[Settings]) -> list[Path]:
    """What has to be sent to a worker for the plug-ins that these settings name."""
    named = {(s[role], role) for s in settings for role in ROLES if is_plugin(s.get(role))}
    tops = {top for name, role in named for top in describe(name, role).code}
    return sorted(path for top in tops for path in locations(top))


def build(name: str, settings: Settings, **fixed: object) -> Any:
    """Call a plug-in with the settings that it has arguments for."""
    factory = pkgutil.resolve_name(name)
    spelled = {argument: values.spelling(argument) for argument in _arguments(factory)}
    given = {argument: settings[key] for argument, key in spelled.items() if key in settings}
    return factory(**given | fixed)


@cache
def describe(name: str, role: Role) -> Plugin:
    """What planning needs to know. It imports the module, and so torch, once for each edit."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise Invalid(f'"{name}" is not of the form module:attribute, such as my_module:MySorter.')
    digest = hashlib.sha256(source_file(name).read_bytes()).hexdigest()
    if _notes is None:
        return _inspect(name, role, digest)
    note = _notes / f"{role}-{name.replace(':', '-')}-{digest}.json"
    if not note.is_file():
        write_atomically(note, json.dumps(asdict(_inspect(name, role, digest))).encode())
    return Plugin(**json.loads(note.read_bytes()))


def source_file(name: str) -> Path:
    """The plug-in's file, found without importing it or its packages."""
    module = name.split(":")[0]
    top, *parts = module.split(".")
    spec = find_spec(top)
    for part in parts:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if spec is None or spec.origin is None or not spec.has_location:
        file = module.replace(".", "/") + ".py"
        raise Invalid(f'there is no module "{module}": put {file} in the project, or install it.')
    return Path(spec.origin)


def _inspect(name: str, role: Role, digest: str) -> Plugin:
    module_name, attribute = name.split(":")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise Invalid(f"importing {module_name} raised {type(error).__name__}: {error}") from error
    if not hasattr(module, attribute):
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module_name]
        raise Invalid(not_among(attribute, f"in {module_name}", own))
    factory = getattr(module, attribute)
    _check_role(name, factory, role)
    arguments = {k: v for k, v in _arguments(factory).items() if k != "item_shape"}
    # Its own attribute only: a revision inherited from another class says nothing of this code.
    declared = getattr(factory, "__dict__", {}).get("revision")
    return Plugin(
        revision=digest if declared is None else f"revision {declared}",
        defaults={k: v if _is_recordable(v) else None for k, v in arguments.items()},
        required=[values.spelling(k) for k, v in arguments.items() if v is inspect.Parameter.empty],
        code=sorted({module_name.partition(".")[0], *_project_modules()}),
    )


def _project_modules() -> set[str]:
    """The loaded modules and packages that lie at the top of the project's folder."""
    tops = {name.partition(".")[0] for name in sys.modules} - {"sortcore", "sortsweep", "__main__"}
    if _folder is None:
        return set()
    return {top for top in tops if _folder in (path.parent for path in locations(top))}


def locations(top: str) -> list[Path]:
    """The file or the folders of a top-level module."""
    module = sys.modules.get(top)
    spec = getattr(module, "__spec__", None) if module else find_spec(top)
    if spec is None:
        return []
    return [Path(path) for path in spec.submodule_search_locations or [spec.origin] if path]


def _check_role(name: str, factory: Any, role: Role) -> None:
    from sortcore import Sorter

    if role == "method" and not (isinstance(factory, type) and issubclass(factory, Sorter)):
        raise Invalid(f"{name} must be a subclass of sortcore.Sorter.")
    if role == "scorer":
        try:
            inspect.signature(factory).bind_partial(item_shape=(1,))
        except (TypeError, ValueError):
            raise Invalid(f"{name} must be callable with the keyword item_shape.") from None


def _arguments(factory: Any) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(factory).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def _is_recordable(default: object) -> bool:
    return math.isfinite(default) if isinstance(default, float) else isinstance(default, int | str)


def _parser(default: object) -> values.Parser:
    by_type: dict[type, values.Parser] = {
        bool: values.flag,
        float: values.as_number,
        int: _int_or_float,
        str: values.text,
    }
    return by_type.get(type(default), _any_scalar)


def _int_or_float(value: object) -> float:
    # `scale=1` in a signature does not promise that 0.5 is wrong.
    number = values.as_number(value)
    return int(number) if number.is_integer() else number


def _any_scalar(value: object) -> object:
    if isinstance(value, bool):
        return value
    return _int_or_float(value) if isinstance(value, int | float) else values.text(value)
