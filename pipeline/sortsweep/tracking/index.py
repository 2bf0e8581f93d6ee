"""What MLflow held when it was last brought up to date, kept in mlflow.db.index.

It spares `report`, and a `track` with nothing to log, the seconds that importing MLflow takes.
It is only a cache: without it, the next `track` asks MLflow about every study.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from sortsweep.files import write_atomically
from sortsweep.store.naming import digest
from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import Address, address_of
from sortsweep.tracking.server import USUAL_URL
from sortsweep.tracking.views import FIRST_VIEW

_FILE = "mlflow.db.index"
_TRAINING = "workflowType=machine_learning"  # or else the UI opens on GenAI


class Mirrored(NamedTuple):
    """A study's experiment."""

    state: str  # that of the listing that it holds whole, or else empty
    experiment_id: str
    has_views: bool
    run_ids: dict[str, str]  # by the run's name in the store


@dataclass
class Index:
    """
    Attributes:
        fingerprint: Of the project's own database and of the listings, when the two last agreed.
    """

    studies: dict[str, Mirrored] = field(default_factory=dict)
    fingerprint: str | None = None


def read_index(address: Address) -> Index:
    if address.own_database and not address.own_database.exists():
        return Index()
    try:
        studies, fingerprint = json.loads((address.main_folder / _FILE).read_bytes())[_key(address)]
        return Index({study: Mirrored(*each) for study, each in studies.items()}, fingerprint)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return Index()


def write_index(address: Address, index: Index) -> None:
    content = {_key(address): [index.studies, index.fingerprint]}
    write_atomically(address.main_folder / _FILE, json.dumps(content).encode())


def run_links(project: Project) -> dict[str, str]:
    """A page for each run, by its name in the store. `sortsweep ui` serves those of a database.

    It is a search of all experiments, since a database that is built again gives out other IDs.
    """
    address = address_of(project)
    server = USUAL_URL if address.is_database else str(address).rstrip("/")
    studies = read_index(address).studies.values()
    ids = [study.experiment_id for study in studies]
    page = f"compare-experiments/s?experiments={quote(json.dumps(ids, separators=(',', ':')))}&"
    if len(ids) == 1:  # that page would go here, and drop the search
        page = f"experiments/{ids[0]}/runs?"
    # Ordered by time, a run would hide under its cell.
    search = f"{server}/#/{page}{_TRAINING}&orderByKey={quote('tags.`role`')}&searchFilter="
    return {
        run: search + quote(f"tags.{tags.RUN} = '{run}'")
        for study in studies
        for run in study.run_ids
        if server.startswith(("http://", "https://"))
    }


def page_of(address: Address, studies: Sequence[str]) -> str:
    """The path of the runs of the first of `studies` that MLflow has, or else of all studies."""
    for study in filter(None, map(read_index(address).studies.get, studies)):
        view = f"&viewStateShareKey={FIRST_VIEW}" if study.has_views else ""
        return f"/#/experiments/{study.experiment_id}/runs?{_TRAINING}{view}"
    return f"/#/experiments?{_TRAINING}"


def _key(address: Address) -> str:
    return "own" if address.own_database else digest(address.uri)  # it may hold a password
