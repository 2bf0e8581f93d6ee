"""Bring MLflow up to date with the project. It imports MLflow only if there is something to log."""

from collections.abc import Mapping
from dataclasses import dataclass

from sortsweep.files import locked, write_atomically
from sortsweep.studies.project import Project
from sortsweep.tracking import own_database
from sortsweep.tracking.address import Address, address_of
from sortsweep.tracking.listing import Listing, listings
from sortsweep.tracking.model_files import Export
from sortsweep.tracking.own_database import Mirrored


@dataclass(frozen=True)
class Summary:
    """
    Attributes:
        runs: How many runs each study has in MLflow, parents apart.
        logged: How many of them were logged just now.
    """

    runs: dict[str, int]
    logged: int


def mirror(project: Project, export: Export) -> Summary:
    """Log what MLflow lacks. `export` gives the files of a run's model."""
    address = address_of(project)
    with locked(project.main_folder / "mlflow.db.lock", "sortsweep track"):
        studies, salt = listings(project), _salt(address)
        runs = {
            study: sum(entry.record is not None for entry in listing.entries.values())
            for study, listing in studies.items()
        }
        database = address.own_database
        known = own_database.mirrored_studies(database) if database else None
        if known is not None and not _behind(project, studies, known, salt):
            return Summary(runs, 0)

        from sortsweep.tracking.client import connected
        from sortsweep.tracking.experiments import Experiments

        with connected(address) as client:
            if database:
                own_database.repair(database, address.artifacts)
            experiments = Experiments(client, address, project)
            behind = _behind(project, studies, experiments.mirrored(), salt)
            logged = sum(
                experiments.update(study, listing, listing.state(salt), export)
                for study, listing in behind.items()
            )
    return Summary(runs, logged)


def _behind(
    project: Project, studies: Mapping[str, Listing], known: Mapping[str, Mirrored], salt: str
) -> dict[str, Listing]:
    """The listings that MLflow does not hold. A study that is gone has an empty one."""
    behind = {}
    # A name with a / is another project's, which logs to this one's database or server.
    earlier = [study for study in known if "/" not in study and not project.is_dvc_copy]
    for study in dict.fromkeys([*studies, *earlier]):
        listing, mirrored = studies.get(study, Listing()), known.get(study)
        if mirrored is None:
            is_behind = bool(listing.entries)
        elif mirrored.deleted:  # by the user. It comes back only if the project has the study
            is_behind = bool(listing.entries and listing.experiment_tags)
        else:
            is_behind = mirrored.state != listing.state(salt)
        if is_behind:
            behind[study] = listing
    return behind


def _salt(address: Address) -> str:
    """It changes when the folder of the models is moved, or deleted and made again."""
    if not address.is_database:
        return ""
    marker = address.artifacts / ".gitignore"
    if not marker.is_file():
        write_atomically(marker, b"*\n")
    return f"{marker} {marker.stat().st_mtime_ns}"
