"""Read study files, with their profiles and the studies that they extend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from sortsweep import data
from sortsweep.data.file_types import holds_lists
from sortsweep.errors import UserError, not_among
from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.kind import Kind
from sortsweep.parts.methods.annealing import why_idle
from sortsweep.settings import Setting, values
from sortsweep.studies.cells import LABEL, expand, known_keys, read_where, unindexed
from sortsweep.studies.changes import NO_CHANGES, Changes
from sortsweep.studies.mistakes import Entries, Mistakes, Node
from sortsweep.studies.model import PAPERS_TABLES, Cell, Study, Where
from sortsweep.studies.outline import BLOCKS, Outline, split_extension
from sortsweep.studies.project import Profile, Project, file_name
from sortsweep.studies.tuned_by import sharing_searches, starting_values
from sortsweep.studies.yamlfile import read_yaml

_KEYS = ["name", "title", "table", "kind", "extends", "baselines", "tuned_by", *BLOCKS]
_KEYS += ["compare", "examples", "profiles"]


@dataclass(frozen=True)
class _File:
    top: Entries
    profiles: dict[str, Entries]
    changed: dict[str, list[Entries]] = field(default_factory=dict)  # by the command line

    def blocks(self, profile: str | None) -> list[Entries]:
        own = [self.profiles[profile]] if profile in self.profiles else []
        return [self.top, *own, *self.changed.get(profile or "", [])]

    def outline(self, profile: str | None) -> Outline:
        outline = Outline()
        for block in self.blocks(profile):
            outline = outline.changed_by(block)
        return outline


def load_studies(
    project: Project, paths: Sequence[Path] = (), changes: Changes = NO_CHANGES
) -> list[Study]:
    """Check the studies at `paths`, or else the project's, and report all their mistakes.

    It checks the blocks of the other profiles too, and that every setting has an effect.
    """
    project.find_plugins()
    studies: dict[str, Study] = {}
    problems = []
    for path in dict.fromkeys(_locate(project, path) for path in paths or project.studies):
        try:
            study = _load(project, path, changes, thorough=True)
        except UserError as error:
            problems.append(str(error))
            continue
        if study.name in studies:
            first = studies[study.name].file
            problems.append(f'{first} and {study.file} are both named "{study.name}". Rename one.')
        studies[study.name] = study
    if problems:
        raise UserError("\n".join(dict.fromkeys(problems)))
    return list(studies.values())


def load_study(project: Project, path: Path) -> Study:
    """One study, as the project's profile has it."""
    project.find_plugins()
    return _load(project, path)


def name_of(path: Path) -> str | None:
    """The name of the study in a file that may hold anything."""
    try:
        top = Node(read_yaml(path, str(path)), "", Mistakes(str(path))).mapping()
    except UserError:
        return None
    return top.read("name", file_name, path.stem)


def _locate(project: Project, path: Path) -> Path:
    """A file, or the name of one in sweeps/."""
    named = project.folder / "sweeps" / f"{path}.yaml"
    return named if not path.is_file() and named.is_file() else project.folder / path


def _read(project: Project, path: Path) -> _File:
    shown = project.shown(path)
    top = Node(read_yaml(path, shown), "", Mistakes(shown)).mapping(_KEYS)
    if not top:
        top.node.complain("holds no study. It needs at least a `trial` block.")
        top.node.mistakes.raise_if_any()
    profiles = top.child("profiles").mapping(project.profiles)
    return _File(top, {name: node.mapping([*BLOCKS, "reason"]) for name, node in profiles.items()})


def _load(
    project: Project, path: Path, changes: Changes = NO_CHANGES, thorough: bool = False
) -> Study:
    file = _read(project, path)
    top = file.top
    file = replace(file, changed={project.profile.name: changes.blocks(top.node.mistakes)})
    name = top.get("name", Node(path.stem, "name", top.node.mistakes)).parse(file_name, "")
    _check_name_is_free(project, path, name, top)
    parent, parent_study = _parent(project, path, top)
    kinds = [kind for kind in KINDS if kind != "examples"]
    inherited = parent_study.kind.name if parent_study else _kind_of_data(project, file)
    kind = KINDS[top.read("kind", values.choice("a kind", kinds), inherited)]
    if "kind" in top and values.spelling(top["kind"].value) != kind.name:
        top.node.mistakes.raise_if_any()  # every setting would be reported as unknown

    def outlines(profile: str | None) -> list[Outline]:
        if parent is None:
            return [file.outline(profile)]
        return list(split_extension(parent.outline(profile), file.blocks(profile)))

    keys = known_keys(
        kind, [found for p in (None, *file.profiles, *file.changed) for found in outlines(p)]
    )

    tuner = _tuner(project, path, top)
    starts = starting_values(tuner) if tuner else None

    def cells(profile: Profile, block: str | None) -> list[Cell]:
        *baselines, own = outlines(block)
        # The profiles' blocks may hold what the rest of the file lacks.
        found = expand(
            own, kind, keys, profile, top, may_be_incomplete=block is None, starts=starts
        )
        for outline in baselines:
            # A plug-in's argument may share a name with their settings, but not its parser.
            theirs = keys | known_keys(kind, [outline])
            listed = expand(outline, kind, theirs, profile, top)
            kept = _kept_baselines(top, kind, theirs, profile)
            if parent_study and block == project.profile.name:
                for problem in kept.unmatched(parent_study.cells, f"of {parent_study.name}"):
                    top["baselines"].complain(problem)
            listed = [cell for cell in listed if kept.matches(cell.axes, cell.settings)]
            if block is not None and "baselines" in top and not listed:
                top["baselines"].complain("matches no cell of the study that this one extends.")
            found = [replace(cell, baseline=True) for cell in listed] + found
        return found

    chosen = project.profile
    planned = every = cells(chosen, chosen.name)
    if thorough:
        others = (cells(project.profiles[p], p) for p in file.profiles.keys() - {chosen.name})
        every = [*planned, *chain.from_iterable(others), *cells(chosen, None)]
        top.node.mistakes.raise_if_any()
        if not changes.settings:  # `--set` may leave some of the file's settings idle
            _check_all_are_used(every, outlines(chosen.name)[-1], top)
    if changes.no_search:
        planned = [replace(cell, search=None) for cell in planned]
    elif tuner:
        written = {key for key, _ in outlines(chosen.name)[-1].entries()}
        planned = sharing_searches(planned, kind, tuner, top["tuned_by"], written)
    if parent is None and chosen.name in file.profiles and not changes.settings:
        default = f"not part of the {chosen.name} profile"
        reason = file.profiles[chosen.name].read("reason", values.text, default)
        planned = _with_left_out(planned, cells(chosen, None), reason)

    planned = [_skipped_if_lacking(cell, kind, project) for cell in planned]

    if "compare" in top:
        against = top["compare"].mapping(["against"]).child("against")
        is_reference = _chooser(against, kind, keys, chosen)
        planned = [replace(cell, reference=is_reference(cell)) for cell in planned]
        if thorough and not changes.settings and not any(map(is_reference, planned + every)):
            names = (cell.label or cell.settings.get("method", "") for cell in planned)
            against.complain(
                not_among(against.value, "a cell's label or method", dict.fromkeys(names))
            )

    examples, table = top.get("examples"), top.read("table", values.text, name)
    axes = dict.fromkeys(axis for found in outlines(chosen.name) for axis in found.axes)
    study = Study(
        file=project.shown(path),
        name=name,
        kind=kind,
        title=top.read("title", values.text, name),
        table=table,
        extends=parent_study.name if parent_study else None,
        axes=[key for key in axes if keys.get(key) is not LABEL],
        cells=planned,
        examples=read_where(examples.mapping(), kind, keys, chosen) if examples else None,
        has_protocol=kind.name != "sorting"
        or (table in PAPERS_TABLES and ("table" in top or table in axes))
        or bool(parent_study and parent_study.has_protocol),
        is_variant=changes != NO_CHANGES,
    )
    top.node.mistakes.raise_if_any()
    return _with_complete_axes(study)


def _kind_of_data(project: Project, file: _File) -> str:
    """The kind of a study that names none: ranking on ranking data, and otherwise sorting."""
    entries = file.outline(project.profile.name).entries()
    tasks = [values.spelling(node.value) for key, node in entries if key == "task"]
    keys = {*dict(entries), *project.profile.defaults.get("sorting", {})}
    for task in tasks:
        if task in KINDS["ranking"].tasks:
            return "ranking"
        if task in project.profile.data and task not in data.BUILT_IN:
            found = holds_lists(project.profile.data[task], project.main_folder)
            if found or (found is None and "n" not in keys):  # sorting cannot do without n
                return "ranking"
    return "sorting"


def _skipped_if_lacking(cell: Cell, kind: Kind, project: Project) -> Cell:
    """A cell whose data set or optional package the user has yet to get."""
    need = kind.data(cell.settings)
    absent = need and data.why_absent(
        need, project.profile.data.get(need.name, {}), project.main_folder
    )
    reason = absent or kind.why_skipped(cell.settings)
    return replace(cell, skipped=reason, skipped_here=True) if reason and not cell.skipped else cell


def _check_name_is_free(project: Project, path: Path, name: str, top: Entries) -> None:
    """A copy of a study that keeps its `name` would overwrite the original's manifest."""
    original = project.folder / "sweeps" / f"{name}.yaml"
    if original.is_file() and not original.samefile(path):
        top.child("name").complain(f'"{name}" is taken by {project.shown(original)}.')


def _parent(project: Project, path: Path, top: Entries) -> tuple[_File | None, Study | None]:
    if "extends" not in top:
        if "baselines" in top:
            top["baselines"].complain("needs `extends`, which names the study that they come from.")
        return None, None
    found, parent = _other_study(project, path, top["extends"], refused="extends")
    return parent, _load(project, found)


def _other_study(project: Project, path: Path, node: Node, refused: str) -> tuple[Path, _File]:
    """The study that `node` names, which may not have the key `refused`."""
    name = node.parse(values.text, "").removesuffix(".yaml")
    folders = (path.parent, project.folder / "sweeps", project.folder)
    found = next((p for folder in folders if (p := folder / f"{name}.yaml").is_file()), None)
    if found is None:
        others = sorted(p.stem for p in (project.folder / "sweeps").glob("*.yaml") if p != path)
        node.complain(not_among(name, "a study", others))
    elif refused in (other := _read(project, found)).top:
        node.complain(f"{name} has `{refused}` itself, and the limit is one level.")
    elif "tuned_by" in other.top:
        node.complain(f"{name} has `tuned_by`, so no other study can build on it.")
    else:
        return found, other
    node.mistakes.raise_if_any()
    raise AssertionError("a mistake was added above")


def _tuner(project: Project, path: Path, top: Entries) -> Study | None:
    """The study that `tuned_by` names."""
    if "tuned_by" not in top:
        return None
    found, other = _other_study(project, path, top["tuned_by"], refused="tuned_by")
    if not any(
        key in b for b in (other.top, *other.profiles.values()) for key in ("search", "extends")
    ):
        top["tuned_by"].complain(f"{found.stem} has no `search`.")
    return _load(project, found)


def _kept_baselines(
    top: Entries, kind: Kind, keys: Mapping[str, Setting], profile: Profile
) -> Where:
    node = top.child("baselines")
    if node.value is not None and not isinstance(node.value, dict):
        node = replace(node, value={"method": node.value})
    return read_where(node.mapping(), kind, keys, profile)


def _chooser(
    node: Node, kind: Kind, keys: Mapping[str, Setting], profile: Profile
) -> Callable[[Cell], bool]:
    """For a label, a method, or settings as `where` takes them."""
    if isinstance(node.value, dict):
        where = read_where(node.mapping(), kind, keys, profile)
        return lambda cell: where.matches(cell.axes, cell.settings, {"label": cell.label})
    name = values.spelling(" ".join(node.parse(values.text, "").split()))
    return lambda cell: (
        name in map(values.spelling, (cell.label or None, cell.settings.get("method")))
    )


def _with_left_out(planned: list[Cell], whole: list[Cell], reason: str) -> list[Cell]:
    """The whole study's cells in their order, skipped where the profile has no such cell."""
    keys = list(dict.fromkeys(key for cell in whole for key in cell.axes))

    def place(cell: Cell) -> tuple[object, ...]:
        return tuple((cell.settings | cell.axes).get(key) for key in keys)

    order = {place(cell): index for index, cell in enumerate(whole)}
    kept = {place(cell) for cell in planned}
    left_out = [
        replace(cell, skipped=cell.skipped or reason) for cell in whole if place(cell) not in kept
    ]
    return sorted(planned + left_out, key=lambda cell: order.get(place(cell), len(order)))


def _with_complete_axes(study: Study) -> Study:
    """Give a cell its own value on each axis that its row leaves open."""
    cells = []
    for cell in study.cells:
        known = cell.settings | cell.axes
        open_axes = [key for key in study.axes if key in known and key not in cell.axes]
        searched = cell.search.space if cell.search else {}
        filled = {key: known[key] for key in open_axes if key not in searched}
        cells.append(replace(cell, axes=cell.axes | filled))
    return replace(study, cells=cells)


def _check_all_are_used(cells: list[Cell], outline: Outline, top: Entries) -> None:
    """Of the settings in this file, and not those that it inherits."""
    own = [cell for cell in cells if not cell.baseline]
    rounds = (each for cell in own if cell.search for each in cell.search.rounds())
    searched = set().union(*(each.space for each in rounds))
    used = {"protocol", "label"}.union(searched, *(cell.settings for cell in own))
    for key, node in dict([*outline.ranges(), *outline.entries()]).items():
        if key not in used and node.mistakes is top.node.mistakes:
            unindexed(node).complain(
                "is used by no cell, given its method, scorer and other settings. Remove it."
            )
    for node in (node for key, node in outline.entries() if key == "anneal"):
        idle = why_idle(node.value, (cell.settings for cell in own))
        if idle and node.mistakes is top.node.mistakes:
            node.mistakes.found[node.key] = idle
    for key, node in outline.ranges() if outline.search is not None else []:
        if key not in searched and node.mistakes is top.node.mistakes and "when" in node.mapping():
            node.complain("is searched in no cell, since none has the values of its `when`.")
