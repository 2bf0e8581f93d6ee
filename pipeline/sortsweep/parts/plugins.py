"""Users' own code, such as a sorter or a metric, which a study names as `module:attribute`."""

import importlib
import inspect
import json
import logging
import math
import pkgutil
import re
import sys
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args

from sortsweep.errors import Invalid, UserError, not_among
from sortsweep.files import write_atomically
from sortsweep.parts import plugin_files
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings
from sortsweep.store.records import Record

log = logging.getLogger(__name__)
Role = Literal["method", "scorer", "optimizer", "schedule", "metrics"]
ROLES: tuple[Role, ...] = get_args(Role)
# The arguments that a plug-in's function is given by position.
_LEADING = {
    "method": ("scores", "keys", "mask"),
    "optimizer": ("parameters",),
    "schedule": ("progress",),
    "metrics": ("scores", "keys", "mask"),
}
_folder: Path | None = None
_notes: Path | None = None
_put_on_path: set[Path] = set()


class AbsentPlugin(Invalid):
    def __init__(self, name: str) -> None:
        module = name.split(":")[0]
        file = module.replace(".", "/") + ".py"
        super().__init__(
            f'there is no module "{module}": put {file} in the project, or install it.'
        )
        self.name = name


class Argument(Setting):
    """A setting that a plug-in declares, by having an argument of that name."""


@dataclass(frozen=True)
class Plugin:
    revision: int | str  # the one it declares, or else a SHA-256 of its files
    defaults: dict[str, Any]  # each argument -> its default if that is a scalar, or else None
    required: list[str]
    code: list[str]  # the top-level modules and packages that a worker needs for it
    is_loss: bool = False  # a plain function, and not a sorter
    takes_any: bool = False  # it has **settings

    def settings(self) -> dict[str, Setting]:
        return {
            values.spelling(name): Argument(_parser(default), default)
            for name, default in self.defaults.items()
        }


def look_in(folder: Path, notes: Path | None = None) -> None:
    """Let studies name the modules of `folder`. `notes` keeps what importing them found."""
    global _folder, _notes
    if _folder is not None and _folder != folder:
        _leave(_folder)
    _folder, _notes = folder, notes
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _put_on_path.add(folder)
    importlib.invalidate_caches()
    describe.cache_clear()
    _files.cache_clear()


def _leave(folder: Path) -> None:
    """Another project in this process may have modules of the same names."""
    if folder in _put_on_path and str(folder) in sys.path:
        sys.path.remove(str(folder))
    _put_on_path.discard(folder)
    plugin_files.forget_modules_in(folder)


def is_plugin(name: object) -> bool:
    return ":" in str(name)


def names_in(settings: Settings, roles: Iterable[Role] = ROLES) -> list[tuple[str, Role]]:
    """The plug-ins that the settings name, each with its role."""
    listed = ((name, role) for role in roles for name in str(settings.get(role)).split())
    return [(name, role) for name, role in listed if is_plugin(name)]


def code_of(settings: Iterable[Settings]) -> list[Path]:
    """What has to be sent to a worker for the plug-ins that these settings name."""
    named = {found for each in settings for found in names_in(each)}
    tops = {top for name, role in named for top in describe(name, role).code}
    return sorted(path for top in tops for path in locations(top))


def name_or_plugin(role: Role, names: Iterable[str], default: str) -> Setting:
    """The setting that is named after a role."""

    def parse(value: object) -> str:
        if isinstance(value, str) and is_plugin(value):
            describe(value.strip(), role)
            return value.strip()
        if values.spelling(value) not in names:
            raise Invalid(
                not_among(
                    value, f"{'an' if role[0] == 'o' else 'a'} {role}", names, "module:attribute"
                )
            )
        return values.spelling(value)

    return Setting(parse, default, searchable=False)


def named_by(settings: Settings) -> list[Plugin]:
    return [describe(name, role) for name, role in names_in(settings)]


def arguments(settings: Settings) -> dict[str, Setting]:
    """The arguments of the plug-ins that a cell names, as settings."""
    return {key: each for plugin in named_by(settings) for key, each in plugin.settings().items()}


def without_arguments(settings: Settings) -> Settings:
    """For settings such as `anneal`, whose name a plug-in may have taken for a thing of its own."""
    taken = arguments(settings)
    return {key: value for key, value in settings.items() if key not in taken}


def choose(settings: Settings, given: Settings, shared: Container[str]) -> Settings:
    """The values of the plug-ins' arguments. One that is named as a `shared` setting gets that."""
    own = {key: each for key, each in arguments(settings).items() if key not in shared}
    if taken := [key for key in own if key in settings]:
        message = f"has an argument {taken[0]}, which this cell uses itself. Rename it."
        raise Invalid(message, names_in(settings)[0][1])
    found = {key: given.get(key, each.default) for key, each in own.items()}
    for key in (key for plugin in named_by(settings) for key in plugin.required):
        if (settings | found).get(key) is None:
            raise Invalid("is missing.", key)
    return {key: value for key, value in found.items() if value is not None}


def is_loss_function(name: str) -> bool:
    return not isinstance(pkgutil.resolve_name(name), type)


def bound(name: str, settings: Settings, skip: int = 0) -> Callable[..., Any]:
    """The plug-in, with the settings that it has arguments for filled in, after `skip`."""
    code = pkgutil.resolve_name(name)
    names = _arguments(code).keys() - list(inspect.signature(code).parameters)[:skip]
    spelled = {argument: values.spelling(argument) for argument in names}
    given = {argument: settings[key] for argument, key in spelled.items() if key in settings}
    return partial(code, **given)


@cache
def describe(name: str, role: Role) -> Plugin:
    """What planning needs to know. It imports the module, and so torch, once for each edit."""
    if name.startswith("__main__:") or "<locals>" in name:
        attribute = re.split("[:.]", name)[-1]
        raise Invalid(
            f"{attribute} is defined in a notebook, a script or a function, where no worker could "
            "import it, and no edit would be seen. Put it at the top level of a file in the "
            "project, such as mine.py (in a notebook, with %%writefile), and give "
            f'"mine:{attribute}".'
        )
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise Invalid(f'"{name}" is not of the form module:attribute, such as my_module:MySorter.')
    files = _files(name)
    plugin_files.forget_earlier_versions(files)
    if _notes is None or name.startswith("sortsweep.losses:"):  # ours import no torch
        return _inspect(name, role, files)
    note = _notes / f"{role}-{name.replace(':', '-')}-{plugin_files.combined_digest(files)}.json"
    try:
        return Plugin(**json.loads(note.read_bytes()))
    except FileNotFoundError:
        pass
    except (ValueError, TypeError):
        log.warning("%s is damaged, so it is written again.", note)
    plugin = _inspect(name, role, files)
    with suppress(UserError):  # the project may be read-only, or its disk full
        write_atomically(note, json.dumps(asdict(plugin)).encode())
    return plugin


def file_digests(settings: Settings, roles: Iterable[Role] = ROLES) -> dict[str, str]:
    """The digest of each of the user's files that the run's plug-ins are made of."""
    return {
        file.name: file.digest for name, _ in names_in(settings, roles) for file in _files(name)
    }


def modules_of(settings: Settings) -> list[ModuleType]:
    """The user's modules that the run's plug-ins are made of, once they are imported."""
    names = [name for name, _ in names_in(settings)]
    for name in names:
        pkgutil.resolve_name(name)
    modules = dict.fromkeys(file.module for name in names for file in _files(name))
    return [sys.modules[module] for module in modules if module in sys.modules]


def edited_files(record: Record, role: Role) -> list[str]:
    """The files of the run's plug-in that are no longer as they were when it was trained."""
    now, then = file_digests(record.settings, [role]), record.details.get("plugin_files")
    if then is not None:
        return [name for name, digest in now.items() if then.get(name) != digest]
    # A record of the first release knows only the plug-in's own file, as its revision.
    revision = str(record.revisions.get(role))
    return [n for n in list(now)[:1] if not revision.startswith("revision") and now[n] != revision]


@cache
def _files(name: str) -> list[plugin_files.SourceFile]:
    module = name.split(":")[0]
    if plugin_files.find_module(module) is None:
        raise AbsentPlugin(name)
    return plugin_files.source_files(module)


def _inspect(name: str, role: Role, files: list[plugin_files.SourceFile]) -> Plugin:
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
    is_loss = role == "method" and not isinstance(factory, type)
    leading = len(_LEADING.get(role, ())) if is_loss or role != "method" else 0
    supplied = [*list(inspect.signature(factory).parameters)[:leading], "item_shape"]
    supplied += ["progress"] * is_loss
    arguments = {k: v for k, v in _arguments(factory).items() if k not in supplied}
    if role == "metrics":  # what is measured must not vary between the cells that are compared
        if needed := [k for k, v in arguments.items() if v is inspect.Parameter.empty]:
            raise Invalid(f"{name} takes no settings, so give its argument {needed[0]} a default.")
        arguments = {}
    # Its own attribute only: a revision inherited from another class says nothing of this code.
    declared = getattr(factory, "__dict__", {}).get("revision")
    tops = {file.module.partition(".")[0] for file in files}
    return Plugin(
        revision=plugin_files.combined_digest(files)
        if declared is None
        else f"revision {declared}",
        defaults={k: v if _is_recordable(v) else None for k, v in arguments.items()},
        required=[values.spelling(k) for k, v in arguments.items() if v is inspect.Parameter.empty],
        code=sorted(tops - plugin_files.LIBRARIES | _project_modules()),  # every worker has those
        is_loss=is_loss,
        takes_any=is_loss and inspect.getfullargspec(factory).varkw is not None,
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
    if role == "method" and not (
        _is_sorter(factory) if isinstance(factory, type) else _takes(factory, role)
    ):
        raise Invalid(
            f"{name} must be a subclass of sortcore.Sorter, or a loss function whose first "
            "arguments are scores, keys and mask."
        )
    if role in ("optimizer", "schedule", "metrics") and not _takes(factory, role):
        call = ", ".join([*_LEADING[role], *["lr"] * (role == "optimizer")])
        raise Invalid(f"{name} must be callable as {name.split(':')[1]}({call}).")
    if role == "scorer":
        try:
            inspect.signature(factory).bind_partial(item_shape=(1,))
        except (TypeError, ValueError):
            raise Invalid(f"{name} must be callable with the keyword item_shape.") from None


def _is_sorter(factory: type) -> bool:
    from sortcore import Sorter  # only now, since a plain function may not need torch yet

    return issubclass(factory, Sorter)


def _takes(function: Any, role: Role) -> bool:
    try:
        named = {"lr": 1.0} if role == "optimizer" else {}
        inspect.signature(function).bind_partial(*_LEADING[role], **named)
    except (TypeError, ValueError):
        return False
    return True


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
    return by_type.get(type(default), any_scalar)


def _int_or_float(value: object) -> float:
    # `scale=1` in a signature does not promise that 0.5 is wrong.
    number = values.as_number(value)
    return int(number) if number.is_integer() else number


def any_scalar(value: object) -> object:
    if isinstance(value, bool):
        return value
    return _int_or_float(value) if isinstance(value, int | float) else values.text(value)
