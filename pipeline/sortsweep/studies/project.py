"""The project in the current folder, as its params.yaml describes it."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sortsweep import data
from sortsweep.errors import Invalid, UserError, not_among, quoted
from sortsweep.experiments.catalog import KINDS
from sortsweep.parts import plugins
from sortsweep.parts.scorers import SCORERS
from sortsweep.parts.tasks import TASKS
from sortsweep.settings import values
from sortsweep.settings.values import Settings
from sortsweep.store.pulled import ProjectStore
from sortsweep.studies.mistakes import Entries, Mistakes, Node
from sortsweep.studies.yamlfile import read_yaml


@dataclass(frozen=True)
class Resources:
    """What one trial is given. None of it is part of a run's name."""

    cpus: int = 1
    gpus: float | None = None  # None: one if the cluster has any
    jobs: int | None = None  # trials at a time; None: as many as fit
    checkpoint_seconds: float = 120.0


@dataclass(frozen=True)
class Profile:
    name: str
    data: dict[str, dict[str, Any]]  # data set -> its options
    defaults: dict[str, Settings]  # kind, task or scorer -> settings
    resources: Resources


@dataclass(frozen=True)
class Project:
    """
    Attributes:
        folder: Holds params.yaml, sweeps/ and reports/. A DVC experiment works in a temporary copy.
        main_folder: The folder itself, or the one that it is DVC's copy of. It holds what has to
            outlive a copy: the prepared data, the store and mlflow.db.
    """

    folder: Path
    main_folder: Path
    store: ProjectStore
    studies: list[Path]
    profiles: dict[str, Profile]
    profile: Profile

    @property
    def is_dvc_copy(self) -> bool:
        return self.folder != self.main_folder

    @property
    def reports(self) -> Path:
        return self.folder / "reports" / self.profile.name

    def find_plugins(self) -> None:
        """Let studies name the modules in the project's folder."""
        plugins.look_in(self.folder, notes=self.main_folder / "data" / "plugins")

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)


def file_name(value: object) -> str:
    """The name of a study or a profile, which also names files."""
    name = values.text(value)
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise Invalid(f"may hold 64 letters, digits, _, - and ., but is {quoted(value)}.")
    return name


def gpu_share(value: object) -> float | None:
    return None if values.spelling(value) == "auto" else values.number(at_least=0, at_most=1)(value)


RESOURCES: dict[str, values.Parser] = {
    "cpus": values.integer(at_least=1, at_most=1024),
    "gpus": gpu_share,
    "jobs": values.integer(at_least=1, at_most=100_000),
    "checkpoint_seconds": values.positive,
}


def load_project(folder: Path, profile: str | None = None) -> Project:
    if not (folder / "params.yaml").is_file():
        raise UserError(
            f"There is no params.yaml in {folder}. "
            "Change to a project's folder, or make one with `sortsweep init DIR`."
        )
    mistakes = Mistakes("params.yaml")
    top = Node(read_yaml(folder / "params.yaml", "params.yaml"), "", mistakes).mapping(
        ["profile", "store", "studies", "data", "resources", "profiles"]
    )
    shared = Profile("", _data(top), {}, _resources(top, Resources()))
    profiles = {
        name: _profile(name, node, shared) for name, node in top.child("profiles").mapping().items()
    }
    if not profiles:
        top.child("profiles").complain("must hold at least one profile.")
        mistakes.raise_if_any()
    chosen = top.child("profile").parse(values.choice("a profile", profiles), "")
    if chosen and chosen != top["profile"].value:
        top["profile"].complain(f'must be written "{chosen}", since DVC makes paths from it.')
    store = top.read("store", values.text, "runs")
    studies = top["studies"].distinct(file_name) if "studies" in top else []
    mistakes.raise_if_any()

    if profile is not None:
        chosen = values.spelling(profile)
        if chosen not in profiles:
            raise UserError(f"--profile: {not_among(profile, 'in params.yaml', profiles)}")
    main_folder = _main_folder(folder)
    bundles = [folder / "reports" / name / "runs" for name in profiles]
    return Project(
        folder=folder,
        main_folder=main_folder,
        store=ProjectStore(main_folder / Path(store).expanduser(), bundles),
        studies=[folder / "sweeps" / f"{name}.yaml" for name in studies],
        profiles=profiles,
        profile=profiles[chosen],
    )


def _main_folder(folder: Path) -> Path:
    """The project that `folder` is DVC's temporary copy of, or else `folder` itself.

    DVC_ROOT alone does not tell: it is also set when a stage of another repository calls us.
    """
    real = Path(os.environ.get("DVC_ROOT") or folder).resolve()
    if not folder.resolve().is_relative_to((real / ".dvc" / "tmp" / "exps").resolve()):
        return folder
    # The copy is of the whole git repository, in which the project may be a subfolder.
    copy_top, real_top = (
        next((up for up in (path, *path.parents) if (up / ".git").exists()), path)
        for path in (folder.resolve(), real)
    )
    return real_top / folder.resolve().relative_to(copy_top) if copy_top != real_top else real


def _profile(name: str, node: Node, shared: Profile) -> Profile:
    replace(node, value=name).parse(file_name, "")
    if name == "published":
        node.complain("is taken: reports/published/ holds the results that ship with the project.")
    block = node.mapping(["data", "defaults", "resources"])
    defaults = {}
    for scope, settings in block.child("defaults").mapping([*KINDS, *TASKS, *SCORERS]).items():
        kind = KINDS.get(scope, KINDS["sorting"])
        known = [key for key in kind.settings if key != kind.replicate]
        defaults[scope] = {
            key: entry.parse(kind.settings[key].parse, None)
            for key, entry in settings.mapping(known).items()
        }
    return Profile(name, shared.data | _data(block), defaults, _resources(block, shared.resources))


def _data(block: Entries) -> dict[str, dict[str, Any]]:
    options = {}
    for name, node in block.child("data").mapping().items():
        entries = node.mapping()
        try:
            options[name] = data.parse_options(name, {k: v.value for k, v in entries.items()})
        except Invalid as error:
            (entries.child(error.key) if error.key else node).complain(str(error))
    return options


def _resources(block: Entries, inherited: Resources) -> Resources:
    entries = block.child("resources").mapping(RESOURCES)
    given: Settings = {key: node.parse(RESOURCES[key], None) for key, node in entries.items()}
    return replace(inherited, **given)
