"""`sortsweep gc`."""

import shutil
from argparse import Namespace
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

from sortsweep.files import locked
from sortsweep.planning.unneeded import Unneeded, find_unneeded
from sortsweep.store import Store
from sortsweep.studies.project import load_project
from sortsweep.text import natural_order, plural, terminal_table

_LINKED = (
    "MLflow's models keep some of these weights on the disk. To free those too, delete mlruns/, "
    "and `sortsweep track` logs the models that are still needed."
)


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    store = Store(project.store.folder)  # without what DVC has pulled, which is not ours to delete
    with locked(store.folder / ".lock", "sortsweep run") if options.yes else nullcontext():
        unneeded = find_unneeded(project)
        if not (unneeded.runs or unneeded.weights):
            print("The studies need everything in the store. There is nothing to delete.")
            return
        table, size = _listing(store, unneeded)
        print(table)
        weights = map(store.weights_path, unneeded.runs)
        if any(path.is_file() and path.stat().st_nlink > 1 for path in weights):
            print(_LINKED)
        if not options.yes:
            print(f"`sortsweep gc --yes` deletes these, which frees {_megabytes(size)}.")
            return
        project.store.forget_bundled(unneeded.runs)
        for run in unneeded.runs:
            store.record_path(run).unlink(missing_ok=True)  # first, so that no half run counts
            store.failure_path(run).unlink(missing_ok=True)
            shutil.rmtree(store.folder / run)
        for run in unneeded.weights:
            store.weights_path(run).unlink()
        print(f"These are deleted, which freed {_megabytes(size)}.")


def _listing(store: Store, unneeded: Unneeded) -> tuple[str, int]:
    groups: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for what, runs, pattern in (
        ("runs that no study needs", unneeded.runs, "*"),
        ("weights of tuning runs", unneeded.weights, "weights.pt"),
    ):
        for run in runs:
            record = store.record(run)
            study = (record.study or "") if record else "(unfinished)"
            files = (store.folder / run).glob(pattern)
            groups[what, study][run] = sum(path.stat().st_size for path in files)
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
