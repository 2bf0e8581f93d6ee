"""`sortsweep gc`."""

from argparse import Namespace
from collections import Counter, defaultdict
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from sortsweep.files import locked
from sortsweep.planning.unneeded import Unneeded, find_unneeded
from sortsweep.store import Store
from sortsweep.store.uses import Uses
from sortsweep.studies.project import load_project
from sortsweep.text import natural_order, plural, terminal_table
from sortsweep.tracking.lookup import registered_runs


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    store = Store(project.store.folder)
    deletes = options.yes and store.folder.is_dir()
    with locked(store.folder / ".lock", "sortsweep run") if deletes else nullcontext():
        unneeded = find_unneeded(project, options.gone, cache(lambda: registered_runs(project)))
        for reason, count in Counter(unneeded.kept.values()).items():
            print(f"Keeping {plural(count, 'run')}, because {reason}.")
        table, size = _listing(store, unneeded)
        if deletes:
            for run in unneeded.weights:
                store.weights_path(run).unlink()
            project.store.delete(unneeded.runs)
            Uses(store.folder, project.main_folder).give_up(unneeded.given_up)
    if not (unneeded.runs or unneeded.weights):
        print("There is nothing to delete.")
    elif deletes:
        print(f"{table}\nThese are deleted, which freed {_megabytes(size)}.")
    else:
        print(f"{table}\n`sortsweep gc --yes` deletes these, which frees {_megabytes(size)}.")


def _listing(store: Store, unneeded: Unneeded) -> tuple[str, int]:
    groups: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for what, runs, pattern in (
        ("runs that no study needs", unneeded.runs, "*"),
        ("weights of tuning runs", unneeded.weights, "weights.pt"),
    ):
        for record in filter(None, map(store.record, runs)):
            files = map(Path.stat, (store.folder / record.run).glob(pattern))
            # A file with another link, as in a model of an earlier release, stays on the disk.
            size = sum(file.st_size for file in files if file.st_nlink == 1)
            groups[what, record.study or ""][record.run] = size
    rows = []
    for what, study in sorted(groups, key=lambda group: (group[0], natural_order(group[1]))):
        sizes = groups[what, study]
        names = ", ".join(run[:8] for run in list(sizes)[:3]) + ", …" * (len(sizes) > 3)
        rows.append(
            [what, study, names, plural(len(sizes), "run"), _megabytes(sum(sizes.values()))]
        )
    total = sum(size for sizes in groups.values() for size in sizes.values())
    return terminal_table(["what", "first run for", "names", "count", "size"], rows, 3), total


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:.1f} kB"
