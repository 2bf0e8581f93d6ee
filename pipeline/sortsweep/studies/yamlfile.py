"""Read a YAML 1.2 file, as DVC does, within limits of size and nesting."""

from pathlib import Path

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from sortsweep.errors import UserError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 16
MAX_VALUES = 100_000  # with every alias written out


def read_yaml(path: Path, shown_as: str) -> object:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {shown_as}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise UserError(f"{shown_as} is larger than the limit of {MAX_BYTES // 1024} KiB.")
    try:
        _check_size(content, shown_as)
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        at_tab = mark and mark.buffer[mark.pointer :].startswith("\t")
        cause = "a tab; indent with spaces" if at_tab else error.problem
        raise UserError(f"{shown_as}{line} is not valid YAML: {cause}.") from error
    except (YAMLError, ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{shown_as} is not YAML text in UTF-8: {cause}.") from error


def _check_size(content: bytes, shown_as: str) -> None:
    """Measure the document from its events, before aliases can multiply it in memory."""
    values = 0
    open_nodes: list[tuple[str | None, int]] = []  # anchor, and `values` when it opened
    heights = [0]  # of the tallest child so far, for the document and each open node
    anchors: dict[str, tuple[int, int]] = {}  # size and height
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            open_nodes.append((event.anchor, values))
            heights.append(0)
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            (anchor, before), height = open_nodes.pop(), heights.pop() + 1
            heights[-1] = max(heights[-1], height)
            if anchor:
                anchors[anchor] = (values - before, height)
        elif isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_nodes):
                raise UserError(f"{shown_as} has an alias, *{event.anchor}, inside its own anchor.")
            size, height = anchors.get(event.anchor, (1, 0))
            values += size
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, events.ScalarEvent):
            values += 1
        if len(open_nodes) + heights[-1] > MAX_DEPTH:
            raise UserError(f"{shown_as} is nested deeper than the limit of {MAX_DEPTH} levels.")
        if values > MAX_VALUES:
            raise UserError(
                f"{shown_as} holds more than the limit of {MAX_VALUES:,} values, aliases included."
            )
