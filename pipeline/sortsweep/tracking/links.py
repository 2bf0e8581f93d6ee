"""The address of each run in MLflow's UI, for the report to link to."""

import logging

from sortsweep.errors import UserError
from sortsweep.studies.project import Project
from sortsweep.tracking.address import address_of
from sortsweep.tracking.own_database import logged_runs
from sortsweep.tracking.server import USUAL_URL

log = logging.getLogger(__name__)


def run_links(project: Project) -> dict[str, str]:
    """By the run's name in the store. A database is reached through `sortsweep ui`."""
    address = address_of(project)
    if address.own_database:
        found = logged_runs(address.own_database)
    else:
        from sortsweep.tracking.client import connected
        from sortsweep.tracking.experiments import Experiments

        try:
            with connected(address, "read") as client:
                found = Experiments(client, address, project).logged_runs()
        except UserError as error:
            log.warning("The report has no links to MLflow. %s", error)
            return {}
    server = USUAL_URL if address.is_database else str(address).rstrip("/")
    if not server.startswith(("http://", "https://")):
        return {}
    return {run: f"{server}/#/experiments/{where}/runs/{id_}" for run, where, id_ in sorted(found)}
