"""Expand a study's outline into cells, checking every setting on the way."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from sortsweep import data
from sortsweep.errors import Invalid, not_among, quoted
from sortsweep.experiments.kind import Kind
from sortsweep.parts import plugins
from sortsweep.parts.methods.annealing import why_idle
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings
from sortsweep.studies.mistakes import Entries, Node
from sortsweep.studies.model import Cell, Where
from sortsweep.studies.outline import MAX_RUNS, Outline
from sortsweep.studies.project import Profile
from sortsweep.studies.searches import narrowed, read_search

_LONGEST_LABEL = 100


def _label(value: object) -> str:
    if len(text := " ".join(values.text(value).split())) > _LONGEST_LABEL:
        raise Invalid(f"may have {_LONGEST_LABEL} characters, but has {len(text):,}.")
    return text


# It is written among a cell's settings, but is no part of its runs.
LABEL = Setting(_label, searchable=False)


def known_keys(kind: Kind, outlines: list[Outline]) -> dict[str, Setting]:
    """The kind's settings and the arguments of every plug-in that the study names."""
    keys = {"label": LABEL, **kind.settings}
    entries = [entry for outline in outlines for entry in outline.entries()]
    for key, node in entries:
        if key not in plugins.ROLES or key not in kind.settings:
            continue
        try:
            named: Settings = {key: kind.settings[key].parse(node.value)}
        except Invalid:
            continue  # the cells report it
        keys |= kind.keys(named).items() - kind.settings.items()
        if any(plugin.takes_any for plugin in plugins.named_by(named)):
            written = [
                *dict(entries),
                *(key for outline in outlines for key, _ in outline.ranges()),
            ]
            keys = dict.fromkeys(written, Setting(plugins.any_scalar)) | keys
    return {key: value for key, value in keys.items() if key not in (kind.replicate, "folds")}


def read_where(block: Entries, kind: Kind, keys: Mapping[str, Setting], profile: Profile) -> Where:
    allowed = {}
    for key, node in block.items():
        if key in keys:
            allowed[key] = node.distinct(keys[key].parse)
        else:
            node.complain(not_among(key, "a setting", keys))
    for task in allowed.get("task", []):
        if task not in (*_tasks(kind, profile), *data.BUILT_IN):
            block["task"].complain(_not_a_task(task, kind, profile))
    return Where(allowed)


def _tasks(kind: Kind, profile: Profile) -> list[str]:
    return [*kind.tasks, *(name for name in profile.data if name not in data.BUILT_IN)]


def _not_a_task(name: object, kind: Kind, profile: Profile) -> str:
    return not_among(name, "a task", _tasks(kind, profile), "a name under `data` in params.yaml")


def expand(
    outline: Outline,
    kind: Kind,
    keys: Mapping[str, Setting],
    profile: Profile,
    top: Entries,
    *,
    may_be_incomplete: bool = False,
    starts: Settings | None = None,
) -> list[Cell]:
    """`starts` holds values for the settings that another study's search will replace."""
    _check_keys(outline, kind, keys)
    seeds, fixed = _replicates(outline, kind)
    search = read_search(outline, kind, keys, seeds, top)
    runs = outline.cell_count * (max(len(seeds), 1) + (search.trials if search else 0))
    if runs > MAX_RUNS:
        top.child("grid").complain(f"makes {runs:,} runs, more than the limit of {MAX_RUNS:,}.")
        return []
    skips = [(read_where(skip.where, kind, keys, profile), skip.reason) for skip in outline.skips]

    # A plug-in's argument that has no default starts its search at the first value of its range.
    # A later round or a condition must not change the cell, so there the argument stays unset.
    space = search.rounds()[0].space if search else {}
    starts = {**(starts or {}), **{key: r.values[0] for key, r in space.items() if not r.when}}
    unset = (key for key in starts.keys() & keys.keys() if keys[key].default is None)
    written = {*kind.settings, *outline.trial, *outline.axes}
    fixed |= {key: starts[key] for key in unset if key not in written}

    cells: dict[object, Cell] = {}
    for row, point in itertools.product(outline.rows, itertools.product(*outline.grid.values())):
        on_axes = row | dict(zip(outline.grid, point, strict=True))
        nodes = outline.trial | on_axes
        given = _parse(nodes, kind, keys)
        if given is None:
            continue
        label = given.pop("label", "") if keys["label"] is LABEL else ""
        try:
            settings = _resolve(kind, given | fixed, profile)
        except Invalid as error:
            key = error.key or "task"
            if may_be_incomplete and key not in nodes:
                continue
            nodes.get(key, Node(None, f"trial.{key}", top.node.mistakes)).complain(str(error))
            continue
        axes = {k: given[k] for k in on_axes if k in given and _got(settings, k, given[k])}
        reason = next((why for where, why in skips if where.matches(axes, settings)), None)
        own_search = narrowed(search, settings, partial(_heeds, kind, given | fixed, profile))
        cell = Cell(axes, settings, seeds, own_search, reason, label=label)
        is_own = "anneal" in row and "method" not in outline.grid
        if is_own and (idle := why_idle(row["anneal"].value, [settings])):
            row["anneal"].complain(idle)
        twin = cells.setdefault(frozenset(settings.items()), cell)
        # A profile or `--set` may make rows alike, by giving all of them one value.
        if label != twin.label and "label" in row and not outline.trial.keys() & outline.grid:
            row["label"].complain("names a row that has the same settings as an earlier one.")
    return list(cells.values())


def _got(settings: Settings, key: str, value: object) -> bool:
    """A cell may ignore a setting, or its method may fix it."""
    is_alias = key == "protocol" or (key == "scorer" and key in settings)
    return is_alias or settings.get(key) == value


def _check_keys(outline: Outline, kind: Kind, keys: Mapping[str, Setting]) -> None:
    for key, node in [*outline.entries(), *outline.ranges()]:
        if key in (kind.replicate, "seeds", "folds"):
            plural = f"{kind.replicate}s"
            unindexed(node).complain(f"is not set here. Give `{plural}:` at the study's top level.")
        elif key not in keys:
            unindexed(node).complain(not_among(key, "a setting", keys))
    for key, axis in outline.grid.items():
        if keys.get(key) is LABEL and len(axis) > 1:
            unindexed(axis[0]).complain("names a row, so give it under `rows`.")
        elif key in keys:
            seen = set()
            for node in axis:
                value = node.parse(keys[key].parse, None)
                if value is not None and value in seen:
                    node.complain(f"repeats {quoted(node.value)}.")
                seen.add(value)


def unindexed(node: Node) -> Node:
    """A wrong key is one mistake, however many values it lists."""
    return replace(node, key=node.key.rpartition("[")[0]) if node.key.endswith("]") else node


def _replicates(outline: Outline, kind: Kind) -> tuple[list[int], Settings]:
    """The seeds or folds, and the settings that go with them."""
    by_fold = kind.replicate == "fold"
    if unwanted := outline.seeds if by_fold else outline.folds:
        unwanted.complain(f"does not apply to {kind.name}. Give `{kind.replicate}s:`.")
    if not by_fold:
        return (outline.seeds.distinct(values.seed) if outline.seeds else [42]), {}
    parser = values.integer(at_least=2, at_most=100)
    folds = outline.folds.parse(parser, 5) if outline.folds else 5
    return list(range(folds)), {"folds": folds}


def _parse(nodes: Mapping[str, Node], kind: Kind, keys: Mapping[str, Setting]) -> Settings | None:
    given = {key: node.parse(keys[key].parse, None) for key, node in nodes.items() if key in keys}
    if None in given.values():
        return None
    # Another cell's plug-in may allow a value under this key that this cell does not.
    own = kind.keys(given)
    for key in given.keys() & own.keys():
        if own[key] != keys[key]:
            given[key] = nodes[key].parse(own[key].parse, None)
    return None if None in given.values() else given


def _resolve(kind: Kind, given: Settings, profile: Profile) -> Settings:
    defaults = profile.defaults.get(kind.name, {})
    for key in kind.scopes:
        scope = (defaults | given).get(key, kind.settings[key].default)
        defaults = defaults | profile.defaults.get(scope, {})
    settings = kind.resolve(given | {kind.replicate: 0}, defaults)
    settings.pop(kind.replicate, None)
    need = kind.data(settings)
    if need and need.name not in profile.data and not data.is_built_in(need.name, need.form):
        raise Invalid(_not_a_task(settings.get("task"), kind, profile), "task")
    return settings


def _heeds(kind: Kind, given: Settings, profile: Profile, changed: Settings) -> bool:
    try:
        return changed.items() <= _resolve(kind, given | changed, profile).items()
    except Invalid:
        return False
