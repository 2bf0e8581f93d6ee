"""Walk a YAML document, and collect all its mistakes into one message."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from sortsweep.errors import Invalid, UserError, not_among, quoted
from sortsweep.parts.plugins import AbsentPlugin
from sortsweep.settings.values import spelling
from sortsweep.text import plural

T = TypeVar("T")
_MOST_SHOWN = 20


class Mistakes(UserError):
    """All that is wrong with one file. It is filled first, and raised if it holds anything."""

    def __init__(self, file: str) -> None:
        super().__init__(file)
        self.file = file
        self.found: dict[str, str] = {}  # by key
        self.absent_plugins: list[str] = []

    def raise_if_any(self) -> None:
        if self.found:
            raise self

    def listing(self, consequence: str = "") -> str:
        count = len(self.found)
        lines = [f"  {key or 'the file'}: {message}" for key, message in self.found.items()]
        if count > _MOST_SHOWN:
            lines[_MOST_SHOWN:] = [f"  ... and {count - _MOST_SHOWN:,} more."]
        return "\n".join([f"{self.file} has {plural(count, 'mistake')}.{consequence}", *lines])

    def __str__(self) -> str:
        return self.listing(" Nothing was run.")


@dataclass(frozen=True)
class Node:
    """A value and its place in a file. After a mistake, each method returns a harmless value."""

    value: object
    key: str
    mistakes: Mistakes

    def complain(self, message: str) -> None:
        self.mistakes.found.setdefault(self.key, message)

    def parse(self, parser: Callable[[object], T], otherwise: T) -> T:
        try:
            return parser(self.value)
        except Invalid as error:
            self.complain(str(error))
            if isinstance(error, AbsentPlugin):
                self.mistakes.absent_plugins.append(error.name)
            return otherwise

    def mapping(
        self, known: Iterable[str] | None = None, spell: Callable[[object], str] = spelling
    ) -> "Entries":
        """The entries of a mapping. An empty value is an empty mapping."""
        entries = Entries(self)
        if self.value is None:
            return entries
        if not isinstance(self.value, dict):
            self.complain(f"must be `key: value` lines, but is {quoted(self.value)}.")
            return entries
        for written, value in self.value.items():
            name = spell(written)
            child = Node(value, f"{self.key}.{written}".lstrip("."), self.mistakes)
            if known is not None and name not in known:
                child.complain(not_among(written, "a key here", known))
            elif name in entries:
                child.complain(f"is given twice, also as {entries[name].key}.")
            else:
                entries[name] = child
        return entries

    def elements(self) -> list["Node"]:
        """The elements of a list. A single value is a list of one."""
        if not isinstance(self.value, list):
            return [self]
        if not self.value:
            self.complain("is an empty list.")
        return [Node(v, f"{self.key}[{i}]", self.mistakes) for i, v in enumerate(self.value)]

    def distinct(self, parser: Callable[[object], T]) -> list[T]:
        """The parsed elements of a list in which none may be repeated."""
        parsed: dict[T, None] = {}
        for element in self.elements():
            value = element.parse(parser, None)
            if value in parsed:
                element.complain(f"repeats {quoted(element.value)}.")
            elif value is not None:
                parsed[value] = None
        return list(parsed)


class Entries(dict[str, Node]):
    """A mapping's entries, by the usual spelling of their keys."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.node = node

    def child(self, name: str) -> Node:
        """The entry, or an empty value in its place."""
        missing = Node(None, f"{self.node.key}.{name}".lstrip("."), self.node.mistakes)
        return self.get(name, missing)

    def read(self, name: str, parser: Callable[[object], T], default: T) -> T:
        return self[name].parse(parser, default) if name in self else default
