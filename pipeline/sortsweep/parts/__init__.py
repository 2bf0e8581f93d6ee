"""What a run is made of: methods, scorers, tasks and plug-ins. Each owns its settings."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from sortsweep.settings import HasSettings, Setting


def table(package: str, **places: str) -> dict[str, Any]:
    """Parts by their names in a study. Each is given as "file:Class" within `package`."""
    return {name: pkgutil.resolve_name(f"{package}.{place}") for name, place in places.items()}


def settings_of_all(parts: Mapping[str, type[HasSettings]]) -> dict[str, Setting]:
    """Every setting of any of the parts. Where two share a key, it is the first one's."""
    found: dict[str, Setting] = {}
    for part in parts.values():
        for key, each in part.settings().items():
            found.setdefault(key, each)
    return found
