"""A study that is given as a mapping, saved as a file so that every command knows it."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sortsweep.errors import Invalid, UserError
from sortsweep.files import write_atomically, write_if_changed
from sortsweep.studies.project import file_name

_MARK = b"# Saved by sortsweep.run, which may replace it until you edit it. "


@contextmanager
def saved(study: Mapping[str, Any], project: Path) -> Iterator[Path]:
    """Yield the study's file. If the block finds a mistake in it, the file is as it was before."""
    try:
        path = project / "sweeps" / f"{file_name(study['name'])}.yaml"
    except KeyError:
        raise UserError('A study that is given as a mapping needs a "name" for its file.') from None
    except Invalid as error:
        raise UserError(f"name: {error}") from None
    before = path.read_bytes() if path.exists() else None
    if before is not None and before != _marked(before.partition(b"\n")[2]):
        raise UserError(
            f"sweeps/{path.name} was written or edited by hand, so it is not replaced. Run it by "
            f'its name, as in run("{path.stem}"), or give this study another name.'
        )
    yaml, text = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(json.loads(json.dumps(study, default=_plain)), text)
    write_if_changed(path, _marked(text.getvalue()))
    try:
        yield path
    except BaseException:
        if before is None:
            path.unlink()
        else:
            write_atomically(path, before)
        raise


def _marked(body: bytes) -> bytes:
    return _MARK + hashlib.sha256(body).hexdigest()[:12].encode() + b"\n" + body


def _plain(value: Any) -> object:
    """Arrays and ranges as lists, and a plug-in by its name."""
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping | range):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise UserError(
        f"A study cannot hold a {type(value).__name__}. Give numbers, text and lists, and for a "
        "plug-in its class or function, with the arguments as settings."
    )
