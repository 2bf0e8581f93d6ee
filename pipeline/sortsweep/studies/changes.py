"""What one command changes in a study, with `--set` and `--no-search`."""

from dataclasses import dataclass, field
from typing import Self

from sortsweep.errors import UserError
from sortsweep.settings import values
from sortsweep.studies.mistakes import Entries, Mistakes, Node

FLAG = "--set"


@dataclass(frozen=True)
class Changes:
    settings: dict[str, list[object]] = field(default_factory=dict)
    no_search: bool = False

    @classmethod
    def parse(cls, assignments: list[str], *, no_search: bool) -> Self:
        settings: dict[str, list[object]] = {}
        for assignment in assignments:
            key, listed = split_assignment(FLAG, assignment)
            key = "seeds" if key == "seed" else key
            settings.setdefault(key, []).extend(map(_scalar, listed))
        return cls(settings, no_search)

    def blocks(self, mistakes: Mistakes) -> list[Entries]:
        """As a study would write them: one value is a setting, and several are an axis."""
        if not self.settings:
            return []
        block = Entries(Node(None, FLAG, mistakes))
        groups: dict[str, dict[str, object]] = {"trial": {}, "grid": {}}
        for key, listed in self.settings.items():
            value = listed if len(listed) > 1 else listed[0]
            if key in ("seeds", "folds"):
                block[key] = Node(value, f"{FLAG}.{key}", mistakes)
            else:
                groups["grid" if len(listed) > 1 else "trial"][key] = value
        block.update({name: Node(group, FLAG, mistakes) for name, group in groups.items()})
        return [block]


NO_CHANGES = Changes()


def split_assignment(flag: str, assignment: str) -> tuple[str, list[str]]:
    """The key and the values of `KEY=A,B`."""
    key, equals, listed = assignment.partition("=")
    if not (equals and key.strip() and listed.strip()):
        raise UserError(f'{flag}: "{assignment}" is not of the form KEY=VALUE, such as n=5.')
    return values.spelling(key), [value.strip() for value in listed.strip("[] ").split(",")]


def _scalar(text: str) -> object:
    """Typed as a study file would have it, for a plug-in's argument that has no default."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text
