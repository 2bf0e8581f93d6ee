"""What a command that only reads looks at: the project, or with --from a store by itself."""

from argparse import Namespace
from pathlib import Path

from sortsweep.errors import UserError, not_among
from sortsweep.planning.snapshot import Snapshot, snapshot, snapshot_of_store
from sortsweep.settings.values import spelling
from sortsweep.store import Store
from sortsweep.studies.project import load_project


def snapshot_for(options: Namespace) -> Snapshot:
    if options.source:
        return snapshot_of_store(*_stored(options.source, options.profile))
    return snapshot(load_project(Path.cwd(), options.profile))


def _stored(folder: Path, profile: str | None) -> tuple[Store, str]:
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
