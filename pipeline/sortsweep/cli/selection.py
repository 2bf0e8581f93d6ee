"""The options that `plan` and `run` share."""

from argparse import Namespace
from pathlib import Path

from sortsweep.calls.selection import Selection, select
from sortsweep.studies.project import RESOURCES


def selected(options: Namespace) -> Selection:
    return select(
        options.studies,
        project=Path.cwd(),
        profile=options.profile,
        where=options.where,
        settings=options.set,
        no_search=options.no_search,
        local=options.local,
        address=options.address,
        wait=options.wait,
        resources={key: getattr(options, key) for key in RESOURCES if key in options},
    )
