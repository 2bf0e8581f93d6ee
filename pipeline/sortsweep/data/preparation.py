"""Prepare a data set once, and notice when its source changes.

data/prepared/ holds a folder of arrays for each digest, and for each source a receipt that
names its folder and stamps the files on both sides. The receipt is written last.
"""

import hashlib
import importlib
import json
import logging
import shutil
from pathlib import Path

from sortsweep.data import receipts
from sortsweep.data.catalog import OWN, DataSet, built_in
from sortsweep.data.need import DataNeed
from sortsweep.data.prepared import Prepared
from sortsweep.data.source import Source, locate
from sortsweep.errors import UserError
from sortsweep.files import locked
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

log = logging.getLogger(__name__)


def find(
    need: DataNeed, options: Settings, main_folder: Path, *, with_arrays: bool = True
) -> Prepared | None:
    """The data set, if it is prepared and unchanged. Naming its runs needs no arrays."""
    spec, source = _resolve(need, options, main_folder)
    prepared = receipts.read(
        _receipt_path(spec, source, main_folder), source, with_arrays=with_arrays
    )
    if prepared is None or need.attachment is None:
        return prepared
    return prepared.with_attachment(need.attachment)


def needs_download(need: DataNeed, options: Settings, main_folder: Path) -> bool:
    """Whether the data set is yet to be prepared from its official files."""
    _, source = _resolve(need, options, main_folder)
    return source.kind == "download" and find(need, options, main_folder) is None


def has_source(need: DataNeed, options: Settings, main_folder: Path) -> bool:
    """Whether the source's files are on this machine. Nothing is read, fetched or checked."""
    try:
        spec, source = _resolve(need, options, main_folder)
    except UserError:
        return False
    if source.kind != "download":
        return source.path.exists()
    if not source.folder.is_dir():  # spares the import
        return False
    names = importlib.import_module(spec.module).official_files(need.name)
    return all((source.folder / name).exists() for name in names)


def why_absent(need: DataNeed, options: Settings, main_folder: Path) -> str | None:
    """Where to get a built-in data set that has to be fetched by hand, if it has not been."""
    spec = built_in(need.name, need.form)
    if not (spec and spec.by_hand) or options.get("source", "download") != "download":
        return None
    if has_source(need, options, main_folder):
        return None
    return (
        f"{need.name} has to be fetched by hand: get {spec.by_hand}, and name their folder in "
        f"params.yaml, as data: {{{need.name}: {{source: FOLDER}}}}"
    )


def prepare(need: DataNeed, options: Settings, main_folder: Path) -> Prepared:
    """Find the data set, or else fetch it, check it and write its arrays under data/.

    Either way, its warnings are logged.
    """
    prepared = find(need, options, main_folder) or _make(need, options, main_folder)
    for warning in prepared.warnings:
        log.warning("Warning about %s: %s", need.name, warning)
    return prepared


def blank(need: DataNeed) -> Arrays:
    """A few random items of a built-in set's shape, for timing steps before any download."""
    spec = built_in(need.name, need.form)
    assert spec is not None, "only a built-in data set is ever downloaded"
    arrays: Arrays = importlib.import_module(spec.module).blank(need.name)
    return arrays


def _make(need: DataNeed, options: Settings, main_folder: Path) -> Prepared:
    spec, source = _resolve(need, options, main_folder)
    if source.kind == "local" and not source.path.exists():
        named_by = "SORTSWEEP_DATA" if options.get("source", "download") == "download" else None
        raise UserError(
            f"{source.path} does not exist. "
            f"{named_by or 'params.yaml'} names it as the source of {need.name}."
        )
    receipt = _receipt_path(spec, source, main_folder)
    try:
        receipt.parent.mkdir(parents=True, exist_ok=True)
        with locked(receipt.parent / f".{need.name}.lock", f"command that prepares {need.name}"):
            if find(need, options, main_folder) is None:
                _write(spec, source, receipt)
    except OSError as error:
        raise UserError(
            f"Cannot prepare {need.name}: {error.filename or receipt.parent}: "
            f"{error.strerror or error}."
        ) from error
    prepared = find(need, options, main_folder)
    if prepared is None:
        raise UserError(f"{source.path} changed while it was being read. Run the command again.")
    return prepared


def _resolve(need: DataNeed, options: Settings, main_folder: Path) -> tuple[DataSet, Source]:
    spec = built_in(need.name, need.form)
    if spec is None:
        if options.get("source", "download") in ("download", "mlxtend") or need.form not in OWN:
            raise UserError(
                f"There is no {need.form} data set named {need.name}. "
                f"Give its files in params.yaml, as data: {{{need.name}: {{source: PATH}}}}."
            )
        spec = OWN[need.form]
    source = locate(
        need.name, spec, options | ({"fold": need.fold} if need.fold else {}), main_folder
    )
    if spec.by_hand:  # no checksum pins its files, so they are watched as a user's are
        source.kind = "local"
    return spec, source


def _receipt_path(spec: DataSet, source: Source, main_folder: Path) -> Path:
    # Any mirror gives the same files. A path inside the project stays relative, so it can move.
    options = {key: value for key, value in source.options.items() if key not in ("url", "source")}
    inside = source.path.is_relative_to(main_folder)
    where = source.path.relative_to(main_folder) if inside else source.path
    key = json.dumps([spec.form, spec.revision, source.kind, str(where), options], sort_keys=True)
    name = f"{source.name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
    return main_folder / "data" / "prepared" / name


def _write(spec: DataSet, source: Source, receipt: Path) -> None:
    from sortsweep.data.draft import Draft

    scratch = receipt.with_name(f".{source.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a command that was killed
    try:
        draft = Draft(scratch)
        facts = importlib.import_module(spec.module).load(source, draft)
        digest = draft.finish()
        # Each receipt has a folder of its own, so that replacing one disturbs no other.
        folder = receipt.with_name(f"{receipt.stem}-{digest[:12]}")
        for earlier in receipt.parent.glob(f"{receipt.stem}-*"):
            shutil.rmtree(earlier)
        draft.folder.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for option in sorted(source.options.keys() - source.consulted):
        source.warn(f"The option {option} does not apply to this source, and has no effect.")
    receipts.write(receipt, source, folder, digest, facts)
