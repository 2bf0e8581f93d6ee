"""Point mlflow.db at the models of a project that was moved or copied.

MLflow stores absolute paths, so a copy would write into the original. It has no call that changes
them, so this writes to its tables, and pyproject.toml bounds its version.
"""

import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath

from mlflow.entities import Experiment

_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def relocate(experiment: Experiment, database: Path, artifacts: Path) -> None:
    old = experiment.artifact_location
    new = f"{artifacts.as_uri()}/{PurePosixPath(old).name}"
    if PurePosixPath(old).parent.name != artifacts.name or old == new:
        return
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        for table, column in _LOCATIONS.items():
            connection.execute(
                f"""UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
                    WHERE experiment_id = :id AND substr({column}, 1, length(:old)) = :old""",
                {"new": new, "old": old, "id": int(experiment.experiment_id)},
            )
