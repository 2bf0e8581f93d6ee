"""`sortsweep report`."""

import textwrap
import zlib
from argparse import Namespace
from pathlib import Path

from sortsweep.errors import UserError, not_among
from sortsweep.files import write_atomically
from sortsweep.planning.notices import notices
from sortsweep.planning.survey import survey, survey_of_store
from sortsweep.settings.values import spelling
from sortsweep.store import Store
from sortsweep.studies.project import load_project

_PACKAGE = Path(__file__).resolve().parents[1]


def main(options: Namespace) -> None:
    if options.source:
        found, out = survey_of_store(*_shipped(options.source, options.profile)), options.source
    else:
        project = load_project(Path.cwd(), options.profile)
        found, out = survey(project), project.reports
    out = options.out or out
    stamp = out / ".built"
    inputs = zlib.crc32(b"".join(manifest.to_json() for manifest in found.manifests))
    inputs += _state(
        *map(found.read.store.record_path, found.records),
        *(path for path in _PACKAGE.rglob("*") if "__pycache__" not in path.parts),
    )
    if not stamp.is_file() or stamp.read_text() != f"{found.profile} {inputs} {_outputs(out)}":
        from sortsweep.report import build

        build(found, out)
        write_atomically(stamp, f"{found.profile} {inputs} {_outputs(out)}".encode())
    for notice in notices(found.manifests):
        print(textwrap.fill(notice, 100))
    print(f"The report is at {(out / 'index.html').resolve()}")


def _shipped(folder: Path, profile: str | None) -> tuple[Store, str]:
    """`folder` is a store, or holds one as runs/."""
    store = Store(folder / "runs" if (folder / "runs").is_dir() else folder)
    profiles = store.profiles()
    if not profiles:
        raise UserError(f"{folder} holds no manifests. Copy the whole store, not only its records.")
    if profile is None and len(profiles) > 1:
        raise UserError(f"{folder} holds the profiles {', '.join(profiles)}. Give --profile.")
    if profile is not None and spelling(profile) not in profiles:
        raise UserError(f"--profile: {not_among(profile, f'in {folder}', profiles)}")
    return store, spelling(profile or profiles[0])


def _outputs(out: Path) -> int:
    inside = (path for name in ("tables", "figures", "plots") for path in out.glob(f"{name}/*"))
    return _state(*out.glob("[!.]*"), *inside)


def _state(*paths: Path) -> int:
    """Changes when a file does, so that a report with nothing new returns at once."""
    stats = ((path, path.stat()) for path in sorted(paths) if path.is_file())
    return zlib.crc32(repr([(str(p), s.st_size, s.st_mtime_ns) for p, s in stats]).encode())
