"""`sortsweep run`."""

import time
from argparse import Namespace
from collections.abc import Mapping

from sortsweep.cli.selection import Selection, select
from sortsweep.cli.study_table import text_table
from sortsweep.errors import UserError
from sortsweep.files import locked, write_atomically
from sortsweep.planning import Plan, bundle, datasets
from sortsweep.running import OptunaSampler
from sortsweep.running.board import Board
from sortsweep.running.progress import Progress
from sortsweep.running.provenance import commit_of
from sortsweep.store.progress import progress_writer
from sortsweep.store.rows import runs_csv
from sortsweep.text import plural
from sortsweep.tracking.live import live_tracking
from sortsweep.trial import Update

_MOST_FAILURES_SHOWN = 10


def main(options: Namespace) -> None:
    deadline = time.time() + options.budget if options.budget is not None else None
    if options.csv and options.csv.is_dir():
        raise UserError(f"--csv: {options.csv} is a folder. Name a file.")
    if options.bundle and (options.set or options.no_search):
        raise UserError("--bundle copies the studies' own runs. Leave out --set and --no-search.")
    selection = select(options)
    project = selection.project
    data = datasets.gather(project, selection.studies, selection.where, "all")
    with locked(project.store.folder / ".lock", "sortsweep run"):
        plan = Plan(selection.studies, project, data, selection.where, OptunaSampler())
        plan.write_manifests()
        if plan.has_work:
            _sweep(plan, selection, options, deadline)
        manifests = plan.manifests()
        if options.bundle:
            bundle.write(project, plan)

    records = plan.records.of(manifests)
    for study, manifest in zip(selection.studies, manifests, strict=True):
        if not options.bundle:
            print(f"\n{text_table(manifest, records, study.kind)}")
    if any(study.is_variant for study in selection.studies):
        print("The study's own table is as it was. `sortsweep runs --all` lists these runs too.")
    if options.csv:
        write_atomically(options.csv, runs_csv(manifests, records).encode())
    _report_shortfall(plan, out_of_time=deadline is not None and time.time() > deadline)


def _sweep(plan: Plan, selection: Selection, options: Namespace, deadline: float | None) -> None:
    from sortsweep.running.on_ray.cluster import connect

    project = selection.project
    progress = Progress(plan)

    def publish() -> None:
        plan.write_manifests()

    with (
        live_tracking(project, plan, publish, enabled=not options.no_track) as track,
        progress_writer(plan.store) as writer,
    ):
        board = Board(plan, writer)

        def on_change(slots: int, updates: Mapping[str, Update]) -> None:
            board.update(updates)
            progress.update(slots)
            track()

        try:
            with connect(selection.address, selection.plugin_code()) as scratch:
                from sortsweep.running.on_ray.tuner import run_plan

                run_plan(
                    plan,
                    selection.resources,
                    scratch,
                    is_local=selection.address is None,
                    wait=options.wait,
                    deadline=deadline,
                    commit=commit_of(project.root),
                    on_change=on_change,
                )
        finally:
            publish()
        progress.close()
    plan.discard_checkpoints_of_stopped_trials()


def _report_shortfall(plan: Plan, *, out_of_time: bool) -> None:
    """Tune returns normally whatever happened, so success is judged by the records."""
    if plan.failures:
        lines = [f"\n{plural(len(plan.failures), 'run')} failed. The finished ones are kept."]
        for run, failure in list(plan.failures.items())[:_MOST_FAILURES_SHOWN]:
            lines.append(f"  {failure.job.study} {failure.job.label} ({run[:12]}): {failure.cause}")
            if failure.log:
                lines.append(f"    The traceback is in {failure.log}")
        if len(plan.failures) > _MOST_FAILURES_SHOWN:
            lines.append(f"  ... and {len(plan.failures) - _MOST_FAILURES_SHOWN:,} more.")
        raise UserError("\n".join(lines))
    left = sum(len(cell.seeds) - cell.runs_done for cell in plan.cells)
    if left and not out_of_time:
        raise UserError(f"\nRay ended with {plural(left, 'run')} not done. Run the command again.")
    if left:
        print(f"\nThe budget is spent, with {plural(left, 'run')} left. The same command goes on.")
