"""Check a study's `search` block, and fit it to each cell."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from sortsweep.errors import not_among
from sortsweep.experiments.kind import Kind
from sortsweep.parts import plugins
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings
from sortsweep.studies.changes import FLAG
from sortsweep.studies.mistakes import Entries, Node
from sortsweep.studies.model import Halving, Range, Search, Where
from sortsweep.studies.outline import Outline

MAX_TRIALS = 10_000
_TRIALS = values.integer(at_least=1, at_most=MAX_TRIALS)
_SCALES = ("log", "linear", "choice")


def read_search(
    outline: Outline, kind: Kind, keys: Mapping[str, Setting], seeds: list[int], top: Entries
) -> Search | None:
    if outline.search is None:
        return None
    block = Entries(top.child("search"))
    block.update(outline.search)
    if not kind.searchable:
        block.node.complain(f"cannot tune {kind.name}, which has no validation score.")
        return None
    seed = block.read("seed", values.seed, 7)
    # `--set seed=7` must not start the search anew on another seed.
    is_set = outline.seeds and outline.seeds.key.startswith(FLAG)
    if "seed" in block and seed in seeds and not is_set:
        block["seed"].complain(f"is {seed}, one of the final seeds. Tune on another.")
    first = block.read("trials", _TRIALS, 12)
    search = Search(
        space=_space(outline.space, keys, {}),
        trials=first,
        batch=block.read("batch", _TRIALS, 4),
        seed=seed,
        fraction=block.read("fraction", values.number(above=0, at_most=1), 1.0),
        halving=_halving(block.child("halving")),
    )
    for further in outline.then:
        trials = search.trials + further.block.read("trials", _TRIALS, first)
        if trials > MAX_TRIALS:
            further.block.node.complain(
                f"takes the search past the limit of {MAX_TRIALS:,} trials."
            )
        space = _space(further.space, keys, search.space)
        search = replace(search, space=space, trials=trials, earlier=search)
    return search


def narrowed(
    search: Search | None, settings: Settings, heeds: Callable[[Settings], bool]
) -> Search | None:
    """The search over the settings that a cell neither ignores nor fixes by its method.

    `heeds` says whether the cell would take these values.
    """
    if search is None:
        return None
    earlier, space = narrowed(search.earlier, settings, heeds), {}
    # Those without conditions come first, since the conditions rest on them.
    for key, found in sorted(search.space.items(), key=lambda entry: bool(entry[1].when)):
        searched = {other: needed for other, needed in found.when.items() if other in space}
        fixed = Where({other: x for other, x in found.when.items() if other not in space})
        met = {other: needed[0] for other, needed in searched.items()}
        if fixed.matches(settings) and all(heeds(met | {key: value}) for value in found.values):
            space[key] = replace(found, when=searched)
    if not space:
        return earlier
    own = search.trials - search.trials_before
    in_order = {key: space[key] for key in search.space if key in space}
    trials = own + (earlier.trials if earlier else 0)
    return replace(search, space=in_order, trials=trials, earlier=earlier)


def _space(
    nodes: Mapping[str, Node], keys: Mapping[str, Setting], before: dict[str, Range]
) -> dict[str, Range]:
    """A round's ranges. One that replaces another keeps its conditions, unless it has its own."""
    space, conditions = dict(before), []
    for key, node in nodes.items():
        if key not in keys:
            continue  # the cells report it
        block = node.mapping([*_SCALES, "when"]) if isinstance(node.value, dict) else Entries(node)
        if not keys[key].searchable:
            node.complain("cannot be searched. Make it an axis of the grid.")
        elif found := _range(block, keys[key]):
            own = block.child("when").mapping(keys)
            when = {other: entry.distinct(keys[other].parse) for other, entry in own.items()}
            old = before.get(key, found)
            is_needed = any(key in each.when for each in before.values())
            if key in plugins.ROLES and any(map(plugins.is_plugin, found.values)):
                node.complain("cannot search over plug-ins. Make it an axis of the grid.")
            elif found.scale != "choice" and (
                is_needed or any(isinstance(value, str) for value in old.values)
            ):
                node.complain("must be a choice, as it was in the round before.")
            elif old.scale != "choice" and any(isinstance(value, str) for value in found.values):
                node.complain("must hold numbers, as it did in the round before.")
            elif all(when.values()):
                space[key] = replace(found, when=when or old.when)
                conditions += [(other, entry, when[other]) for other, entry in own.items()]
    for other, entry, needed in conditions:
        if (found := space.get(other)) is None:
            continue
        if found.scale != "choice" or found.when:
            entry.complain("is searched, so it must be a `choice` with no `when` of its own.")
        elif absent := [value for value in needed if value not in found.values]:
            entry.complain(not_among(absent[0], "one of its choices", map(str, found.values)))
    return space


def _range(block: Entries, setting: Setting) -> Range | None:
    scales = {scale: listed for scale, listed in block.items() if scale in _SCALES}
    if len(scales) != 1:
        forms = "{log: [low, high]}, {linear: [low, high]} or {choice: [a, b, ...]}"
        block.node.complain(f"must be {forms}.")
        return None
    [(scale, listed)] = scales.items()
    found = listed.distinct(setting.parse)
    if len(found) != len(listed.elements()):
        return None
    if scale == "choice":
        return Range(scale, tuple(found))
    if len(found) != 2 or any(isinstance(end, str | bool) for end in found) or found[0] > found[1]:
        listed.complain("must be two numbers, the lower one first.")
    elif scale == "log" and found[0] <= 0:
        listed.complain(f"must start above 0 on a log scale, but starts at {found[0]:g}.")
    else:
        return Range(scale, tuple(found), whole=all(isinstance(end, int) for end in found))
    return None


def _halving(node: Node) -> Halving | None:
    if node.value is None:
        return None
    if not isinstance(node.value, dict):
        return Halving(factor=3, rungs=3) if node.parse(values.flag, False) else None
    block = node.mapping(["factor", "rungs"])
    return Halving(
        factor=block.read("factor", values.integer(at_least=2, at_most=16), 3),
        rungs=block.read("rungs", values.integer(at_least=2, at_most=8), 3),
    )
