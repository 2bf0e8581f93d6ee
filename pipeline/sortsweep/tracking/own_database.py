"""What is done to the project's own mlflow.db in SQL, since MLflow is too slow or has no call."""

import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sortsweep.tracking import tags

_OURS = """
    SELECT experiment_id, name, artifact_location, lifecycle_stage, value
    FROM experiments JOIN experiment_tags USING (experiment_id) WHERE key = ?
"""
_LOGGED = """
    SELECT value, experiment_id, run_uuid FROM runs JOIN tags USING (run_uuid)
    WHERE key = ? AND lifecycle_stage = 'active'
"""
# Its version of a record was a file size, which has no space.
_OF_THE_FIRST_RELEASE = """
    SELECT run_uuid, end_time FROM runs JOIN tags USING (run_uuid)
    WHERE key = ? AND value NOT LIKE '% %'
"""
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


class Mirrored(NamedTuple):
    """What an experiment says of itself. `state` is that of the listing that it last got whole."""

    state: str
    deleted: bool


def mirrored_studies(database: Path) -> dict[str, Mirrored] | None:
    """Each study's experiment, without the seconds that importing MLflow takes. None if unsure."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(_OURS, [tags.MIRRORED]).fetchall()
    except sqlite3.Error:
        return None
    return {name: Mirrored(state, stage == "deleted") for _, name, _, stage, state in rows}


def logged_runs(database: Path) -> list[tuple[str, str, str]]:
    """Each run's name in the store, with its experiment's ID and its own."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(_LOGGED, [tags.RUN]).fetchall()
    except sqlite3.Error:
        return []
    return [(run, str(experiment), identity) for run, experiment, identity in rows]


def repair(database: Path, artifacts: Path) -> None:
    """Bring a database up to date that the first release wrote, or whose project has moved."""
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        for experiment, _, location, _, _ in connection.execute(_OURS, [tags.MIRRORED]).fetchall():
            _relocate(connection, experiment, location, artifacts)
        # MLflow draws a metric as a line unless its step is 0, and cannot delete one.
        first_release = connection.execute(_OF_THE_FIRST_RELEASE, [tags.LOGGED]).fetchall()
        for table in ("metrics", "latest_metrics"):
            connection.executemany(
                f"""UPDATE OR REPLACE {table} SET step = 0
                    WHERE run_uuid = ? AND timestamp = ? AND key NOT LIKE 'curve/%'""",
                first_release,
            )


def _relocate(connection: sqlite3.Connection, experiment: int, old: str, artifacts: Path) -> None:
    """MLflow stores absolute paths: a copy of a project would write into the original."""
    folder = PurePosixPath(old)
    new = f"{artifacts.as_uri()}/{folder.name}"
    if folder.parent.name != artifacts.name or old == new:
        return
    for table, column in _LOCATIONS.items():
        connection.execute(
            f"""UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
                WHERE experiment_id = :experiment AND substr({column}, 1, length(:old)) = :old""",
            {"new": new, "old": old, "experiment": experiment},
        )
