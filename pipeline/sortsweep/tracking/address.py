"""Where a project's runs are tracked, and under which name."""

import json
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from sortsweep.errors import UserError
from sortsweep.files import write_atomically
from sortsweep.studies.project import Project

_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Address:
    """
    Attributes:
        uri: MLflow's tracking URI.
        own_database: The project's mlflow.db, if that is what `uri` names.
    """

    uri: str
    main_folder: Path
    own_database: Path | None

    @property
    def is_database(self) -> bool:
        """There is no server in between, so the models are kept in the project."""
        return bool(re.match(r"(sqlite|postgresql|mysql|mssql)\b", self.uri))

    @property
    def artifacts(self) -> Path:
        return self.main_folder / "mlruns"

    @property
    def lock(self) -> Path:
        return self.main_folder / "mlflow.db.lock"

    def __str__(self) -> str:
        """Without a user, a password or a query, which may hold one too."""
        scheme, slashes, rest = self.uri.partition("://")
        if re.search("[?;].*@", rest):  # either side of the @ may be the password
            return f"{scheme}://***"
        place = rest if rest.startswith("/") else rest.rpartition("@")[2]
        return re.split("[?;]", scheme + slashes + place)[0]

    def masked(self, message: str) -> str:
        """A library's message may quote the address whole, or any piece of it."""
        login = re.search(r"://(?!/)(.*)@", self.uri)
        secrets = re.findall(r"(?i)(?:pass|pwd|secret|token|key)\w*(?:=|%3D)([^&;]+)", self.uri)
        secrets += [login[1].partition(":")[2] or login[1]] if login else []
        pieces = {piece for s in secrets for piece in (s, unquote(s), *re.split("[/:@?#]", s))}
        message = message.replace(self.uri, str(self))
        for piece in sorted(filter(None, pieces), key=len, reverse=True):
            message = re.sub(rf"(?<![a-z]){re.escape(piece)}(?![a-z])", "***", message, flags=re.I)
        return message


def address_of(project: Project) -> Address:
    own = project.main_folder / "mlflow.db"
    uri = os.environ.get("MLFLOW_TRACKING_URI", "").strip()
    # The request would go to a host with the user's name, and carry the rest of the password.
    if re.match(r"(?i)https?://[^/?#@]*:[^/?#@]*[/?#].*@", uri):
        raise UserError(
            "In MLFLOW_TRACKING_URI, write a password's / ? # as %2F %3F %23, and a later @ as %40."
        )
    named = Path(unquote(uri.removeprefix(_SQLITE))) if uri.startswith(_SQLITE) else None
    if uri and not (named and named.resolve() == own.resolve()):
        return Address(uri, project.main_folder, None)
    return Address(sqlite_uri(own), project.main_folder, own)


def sqlite_uri(path: Path) -> str:
    return _SQLITE + quote(str(path))  # or else ? would end the path, and %20 become a space


def project_name(main_folder: Path) -> str:
    """What sets this project's experiments apart on a server that others use too.

    The name stays when the folder moves. A copy or a clone has a store of its own, which may
    hold other runs, so it gets a name of its own.
    """
    if chosen := os.environ.get("SORTSWEEP_PROJECT", "").strip():
        return chosen
    name, folder = _noted(main_folder)
    if folder != main_folder:
        if name is None or (
            folder and _noted(folder)[0] == name and not folder.samefile(main_folder)
        ):
            name = f"{main_folder.name[:64]}-{uuid.uuid4().hex[:6]}"
        write_atomically(
            _note(main_folder), json.dumps({"name": name, "folder": str(main_folder)}).encode()
        )
    return str(name)


def _note(main_folder: Path) -> Path:
    return main_folder / "mlflow.db.project"  # every project's .gitignore holds /mlflow.db*


def _noted(main_folder: Path) -> tuple[str | None, Path | None]:
    try:
        note = json.loads(_note(main_folder).read_bytes())
        return note["name"], Path(note["folder"])
    except (OSError, ValueError, KeyError, TypeError):
        return None, None
