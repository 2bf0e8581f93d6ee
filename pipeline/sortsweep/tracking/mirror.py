"""Bring MLflow up to date with the project. It imports MLflow only if there is something to log."""

from collections.abc import Mapping
from typing import NamedTuple

from sortsweep.data.stamps import stamp
from sortsweep.files import locked, write_atomically
from sortsweep.store.naming import digest
from sortsweep.studies.project import Project
from sortsweep.tracking.address import Address, address_of
from sortsweep.tracking.index import Index, read_index, write_index
from sortsweep.tracking.listing import Listing, listings


class RunCounts(NamedTuple):
    by_study: dict[str, int]  # parents apart
    logged_now: int


def mirror(project: Project) -> RunCounts:
    address = address_of(project)
    with locked(address.lock, "sortsweep track"):
        studies, salt, known = listings(project), _salt(address), read_index(address)
        counts = {
            study: sum(run.record is not None for run in listing.runs.values())
            for study, listing in studies.items()
        }
        if known.fingerprint and known.fingerprint == _fingerprint(address, studies, salt):
            return RunCounts(counts, 0)

        from sortsweep.tracking.experiments import update_experiments

        found, logged = update_experiments(project, address, studies, salt, known.studies)
        is_whole = all(study.state for study in found.values())
        fingerprint = _fingerprint(address, studies, salt) if is_whole else None
        write_index(address, Index(found, fingerprint))
    return RunCounts(counts, logged)


def _fingerprint(address: Address, studies: Mapping[str, Listing], salt: str) -> str | None:
    """None for a server or another database, which may change unseen."""
    states = {study: listing.state(salt) for study, listing in studies.items()}
    return digest([stamp(address.own_database), states]) if address.own_database else None


def _salt(address: Address) -> str:
    """It changes when the folder of the models is moved, or deleted and made again."""
    if not address.is_database:
        return ""
    marker = address.artifacts / ".gitignore"
    if not marker.is_file():
        write_atomically(marker, b"*\n")
    return f"{marker} {marker.stat().st_mtime_ns}"
