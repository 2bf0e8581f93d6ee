"""Settings: how a part declares them, and how the values that people type are read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Self

from sortsweep.errors import Invalid
from sortsweep.settings.values import Parser, Settings


@dataclass(frozen=True)
class Setting:
    """One key of a study.

    Attributes:
        default: None if a study has to give the value, or if the kind works it out. A new setting
            is left out of a run's name while it has its default, so adding one renames no run.
            That default must therefore give the old behaviour. A new key must be one that no
            plug-in is likely to use, since a loss's **settings would lose it.
        counts_steps: A search that trains for a share of the steps scales this value too.
        searchable: False if it changes what is measured, so that trials would not compare.
        only_if: Whether a cell with these values uses it. The key `kind` is among them.
    """

    parse: Parser
    default: Any = None
    counts_steps: bool = False
    searchable: bool = True
    only_if: Callable[[Settings], bool] | None = None


def setting(parse: Parser, default: Any = None, **options: Any) -> Any:
    """Declare a field of a `HasSettings`. The options are the other attributes of `Setting`."""
    return field(default=default, metadata={"setting": Setting(parse, default, **options)})


def optional(key: str, parse: Parser, *, searchable: bool = True) -> dict[str, Setting]:
    """A setting that a cell has only if it is given, and is not "none"."""
    return {key: Setting(parse, "none", False, searchable, lambda cell: cell[key] != "none")}


def choose(settings: Mapping[str, Setting], given: Settings) -> Settings:
    """The value of each setting that the cell uses: the given one, or else its default."""
    known = {key: each.default for key, each in settings.items()} | given
    used = [key for key, each in settings.items() if each.only_if is None or each.only_if(known)]
    for key in used:
        if known[key] is None:
            raise Invalid("is missing.", key)
    return {key: known[key] for key in used}


@dataclass(frozen=True)
class Group:
    """A part that is only settings, and the revision of the code that reads them."""

    declared: Mapping[str, Setting]
    revision: int | None = None

    def settings(self) -> Mapping[str, Setting]:
        return self.declared

    def choose(self, given: Settings) -> Settings:
        return choose(self.declared, given)


@dataclass(frozen=True)
class HasSettings:
    """A part whose fields are its settings. Declaring a field is all that it takes to add one.

    Attributes:
        revision: Raise it when results change by more than rounding.
    """

    revision: ClassVar[int] = 1

    @classmethod
    @cache
    def settings(cls) -> Mapping[str, Setting]:
        return {each.name: each.metadata["setting"] for each in fields(cls)}

    @classmethod
    def choose(cls, given: Settings) -> Settings:
        """This part's share of a cell's settings. Raises Invalid if they do not go together."""
        return choose(cls.settings(), given)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The part as a run has it. A setting that its record predates gets the default."""
        return cls(**{key: settings[key] for key in cls.settings() if key in settings})
