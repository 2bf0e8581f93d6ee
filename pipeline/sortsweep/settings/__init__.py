"""Settings: how a part declares them, and how the values that people type are read."""

from dataclasses import dataclass
from typing import Any

from sortsweep.settings.values import Parser


@dataclass(frozen=True)
class Setting:
    """One key of a study.

    Attributes:
        default: None if a study has to give the value, or if the kind works it out.
        added_later: The default gives the behaviour from before this setting existed, so it is
            left out of the run's name, and stored runs keep theirs.
        counts_steps: A search that trains for a share of the steps scales this value too.
    """

    parse: Parser
    default: Any = None
    added_later: bool = False
    counts_steps: bool = False
