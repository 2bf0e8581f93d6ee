"""Check a study's `search` block."""

from collections.abc import Mapping

from sortsweep.experiments.kind import Kind
from sortsweep.settings import Setting, values
from sortsweep.studies.changes import FLAG
from sortsweep.studies.mistakes import Entries, Node
from sortsweep.studies.model import Halving, Range, Search
from sortsweep.studies.outline import Outline

MAX_TRIALS = 10_000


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
    space = {}
    for key, node in outline.space.items():
        if key in keys and not keys[key].searchable:
            node.complain("cannot be searched. Make it an axis of the grid.")
        elif key in keys and (found := _range(node, keys[key])):
            space[key] = found
    seed = block.read("seed", values.seed, 7)
    # `--set seed=7` must not start the search anew on another seed.
    if seed in seeds and not (outline.seeds and outline.seeds.key.startswith(FLAG)):
        block.child("seed").complain(f"is {seed}, one of the final seeds. Tune on another.")
    return Search(
        space=space,
        trials=block.read("trials", values.integer(at_least=1, at_most=MAX_TRIALS), 12),
        batch=block.read("batch", values.integer(at_least=1, at_most=MAX_TRIALS), 4),
        seed=seed,
        fraction=block.read("fraction", values.number(above=0, at_most=1), 1.0),
        halving=_halving(block.child("halving")),
    )


def _range(node: Node, setting: Setting) -> Range | None:
    scales = node.mapping(["log", "linear", "choice"]) if isinstance(node.value, dict) else {}
    if len(scales) != 1:
        node.complain("must be {log: [low, high]}, {linear: [low, high]} or {choice: [a, b, ...]}.")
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
