"""Find the files of the store that no study needs."""

import re
from dataclasses import dataclass, replace

from sortsweep.errors import UserError
from sortsweep.planning.snapshot import snapshot
from sortsweep.store import Store
from sortsweep.store.manifests import Manifest
from sortsweep.studies.project import Project


@dataclass(frozen=True)
class Unneeded:
    """
    Attributes:
        runs: Those that no study has now, in any profile.
        weights: Tuning runs that have weights. A search needs only their records.
    """

    runs: list[str]
    weights: list[str]


def find_unneeded(project: Project) -> Unneeded:
    store, manifests = Store(project.store.folder), _all_manifests(project)
    needed = {run for manifest in manifests for run in manifest.run_names()}
    final = {run for manifest in manifests for cell in manifest.cells for run in cell.runs}
    # Other folders that a user keeps in the store are not ours to delete.
    folders = (path.name for path in store.folder.glob("*/"))
    held = sorted(name for name in folders if re.fullmatch("[0-9a-f]{64}", name))
    tuning = (run for run in held if run in needed and run not in final)
    return Unneeded(
        runs=[run for run in held if run not in needed],
        weights=[run for run in tuning if store.weights_path(run).is_file()],
    )


def _all_manifests(project: Project) -> list[Manifest]:
    files = sorted((project.folder / "sweeps").glob("[!.]*.y*ml"))
    manifests = []
    for profile in project.profiles.values():
        found = snapshot(replace(project, profile=profile), also=files)
        if found.faults:
            raise UserError(
                f"{found.faults[0]}\nUntil that is put right, the runs that the studies need are "
                "unknown, so nothing was deleted."
            )
        _check_nameable(found.manifests, profile.name)
        manifests += found.manifests
    if not project.store.folder.resolve().is_relative_to(project.folder.resolve()):
        # A store outside the project may serve others, whose last manifests then count too.
        store = project.store
        manifests += [each for name in store.profiles() for each in store.manifests(name)]
    return manifests


def _check_nameable(manifests: list[Manifest], profile: str) -> None:
    for manifest in manifests:
        if any(cell.out_of_date and not (cell.runs or cell.search) for cell in manifest.cells):
            raise UserError(
                f"The data of {manifest.study} is not prepared, so the runs that it needs are "
                f"unknown. Run `sortsweep data {manifest.study} --profile {profile}` first."
            )
