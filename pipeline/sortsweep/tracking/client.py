"""Connect to MLflow, and turn whatever goes wrong there into one line."""

import logging
import os
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sortsweep.errors import UserError
from sortsweep.tracking.address import Address, sqlite_uri

# By default a server that is down is retried for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

_FAILURES = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ValueError)


@contextmanager
def connected(address: Address, action: str = "log to") -> Iterator[MlflowClient]:
    try:
        with _silenced():
            if address.own_database and not address.own_database.exists():
                _create(address.own_database)
            if address.is_database:
                # MLflow would try a database that is down for 100 s.
                sqlalchemy.create_engine(
                    address.uri, poolclass=sqlalchemy.NullPool
                ).connect().close()
            yield MlflowClient(address.uri)
    except ImportError as error:
        needed = f"the Python module {error.name}" if error.name else f"a package ({error})"
        raise UserError(
            f"Cannot {action} {address}: it needs {needed}, which is not installed. "
            "Install it, or change MLFLOW_TRACKING_URI."
        ) from error
    except _FAILURES as error:
        cause = address.masked(" ".join(str(error).split()))[:300].rstrip(".")
        hint = (
            " If it is damaged, move it aside, and a new one is made."
            if address.own_database
            else ""
        )
        raise UserError(f"Cannot {action} {address}: {cause}.{hint}") from error


def pages(search: Callable[..., Any]) -> Iterator[Any]:
    token = None
    while True:
        page = search(page_token=token)
        yield from page
        if not (token := page.token):
            return


def _create(database: Path) -> None:
    """Under another name first: MLflow cannot open a database whose creation was cut short."""
    for left in database.parent.glob(f"{database.name}.*.partial*"):
        left.unlink()
    # MLflow keeps a connection open for each name that it has seen.
    draft = database.with_name(f"{database.name}.{uuid.uuid4().hex[:8]}.partial")
    MlflowClient(sqlite_uri(draft))
    draft.replace(database)


@contextmanager
def _silenced() -> Iterator[None]:
    """MLflow logs the traceback of an error that it also raises."""
    loggers = {log: log.level for log in map(logging.getLogger, ("mlflow", "alembic"))}
    for log in loggers:
        log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for log, level in loggers.items():
            log.setLevel(level)
