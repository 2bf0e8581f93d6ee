"""Find the user's files that a plug-in is made of, without importing any of them."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path

# Never the user's, even where they are installed from a checkout.
LIBRARIES = {"sortcore", "sortsweep", "torch", "torchvision", "numpy", "__main__"}
_imported_at: dict[str, str] = {}  # module -> the digest that this process last saw


@dataclass(frozen=True)
class SourceFile:
    module: str
    path: Path
    digest: str

    @property
    def name(self) -> str:
        """Its path from the top of its package, which is the same on every machine."""
        depth = self.module.count(".") + 1 + (self.path.stem == "__init__")
        return "/".join(self.path.parts[-depth:])


def find_module(module: str) -> ModuleSpec | None:
    top, *parts = module.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in parts:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return (
        spec if spec and spec.has_location and spec.origin and Path(spec.origin).exists() else None
    )


def source_files(entry: str) -> list[SourceFile]:
    """The module `entry`, and then each of the user's modules that it imports, however indirectly.

    Imports inside functions count. Files with no code, such as an empty __init__.py, do not.
    """
    found, seen, waiting = [], set(), [entry]
    while waiting:
        module = waiting.pop()
        if module in seen:
            continue
        seen.add(module)
        waiting += [module.rpartition(".")[0]] if "." in module else []
        spec = find_module(module)
        if spec is None or not (module == entry or _is_users(module, spec, entry)):
            continue
        path = Path(str(spec.origin))
        content = path.read_bytes()
        file = SourceFile(module, path, hashlib.sha256(content).hexdigest())
        try:
            tree = ast.parse(content)
        except (SyntaxError, ValueError, RecursionError):  # compiled code, or a mistake
            found.append(file)
            continue
        if module == entry or len(tree.body) > (ast.get_docstring(tree) is not None):
            found.append(file)
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        waiting += _imports(tree, package)
    return [found[0], *sorted(found[1:], key=lambda file: file.module)]


def combined_digest(files: list[SourceFile]) -> str:
    if len(files) == 1:
        return files[0].digest
    listing = "".join(f"{file.module} {file.digest}\n" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()


def forget_earlier_versions(files: list[SourceFile]) -> None:
    """Make sure that the next import runs these files as they are now."""
    if any(_imported_at.get(file.module, file.digest) != file.digest for file in files):
        for file in files:
            sys.modules.pop(file.module, None)
    for file in files:
        _imported_at[file.module] = file.digest
        # Python trusts its bytecode after an edit that keeps the size, within the same second.
        compiled = Path(cache_from_source(str(file.path)))
        with suppress(OSError):
            if compiled.stat().st_mtime_ns <= file.path.stat().st_ctime_ns:
                compiled.unlink()


def forget_modules_in(folder: Path) -> None:
    for module in _imported_at:
        file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
        top = folder / module.partition(".")[0]
        if file.is_relative_to(top) or file == top.with_suffix(".py"):
            del sys.modules[module]


def _is_users(module: str, spec: ModuleSpec, entry: str) -> bool:
    top, path = module.partition(".")[0], Path(str(spec.origin))
    if top in LIBRARIES:
        return False
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return top == entry.partition(".")[0] or not (installed or standard)


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                for base in _absolute("." * level + (module or ""), package):
                    yield from (base, *(f"{base}.{alias.name}" for alias in names))
            case ast.Call(
                func=ast.Attribute(attr="import_module")
                | ast.Name(id="import_module" | "__import__"),
                args=[ast.Constant(value=str(module)), *_],
            ):
                yield from _absolute(module, package)


def _absolute(module: str, package: str) -> list[str]:
    try:
        return [resolve_name(module, package)]
    except ImportError:
        return []
