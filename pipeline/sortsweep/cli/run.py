"""`sortsweep run`."""

import time
from argparse import Namespace
from dataclasses import replace

from sortsweep.cli.output import Output
from sortsweep.cli.selection import select
from sortsweep.errors import UserError
from sortsweep.files import locked
from sortsweep.planning import Plan, datasets
from sortsweep.planning.bundle import write_bundle
from sortsweep.planning.study_table import text_table
from sortsweep.running.job_queue import JobQueue
from sortsweep.running.provenance import commit_of
from sortsweep.store.rows import runs_csv
from sortsweep.text import plural
from sortsweep.tracking.live import live_tracking

_MOST_FAILURES_SHOWN = 10


def main(options: Namespace) -> None:
    deadline = time.time() + options.budget if options.budget is not None else None
    if options.bundle and (options.set or options.no_search):
        raise UserError("--bundle copies the studies' own runs. Leave out --set and --no-search.")
    selection = select(options)
    project = selection.project
    csv = options.csv and Output(options.csv, project)
    data = datasets.gather(project, selection.studies, selection.where, "all")
    sweep = replace(selection.sweep, deadline=deadline, commit=commit_of(project.folder))
    with locked(project.store.folder / ".lock", "sortsweep run"):
        project.store.take_in(with_manifests=not project.is_dvc_copy)
        plan = Plan(selection.studies, project, data, selection.where)
        queue = JobQueue(plan, sweep)
        queue.publish()
        if queue.has_work:
            _sweep(queue, tracked=not (options.no_track or options.local))
        manifests = plan.manifests()
        if options.bundle:
            write_bundle(plan)

    records = plan.records.of(manifests)
    for study, manifest in zip(selection.studies, manifests, strict=True):
        if not options.bundle:
            print(f"\n{text_table(manifest, records, study.kind)}")
    if any(study.is_variant for study in selection.studies):
        print("The study's own table is as it was. `sortsweep runs --all` lists these runs too.")
    if csv:
        csv.write(runs_csv(manifests, records).encode())
    _report_shortfall(queue)


def _sweep(queue: JobQueue, *, tracked: bool) -> None:
    from sortsweep.running.sweep import run_sweep

    with live_tracking(queue.plan.project, enabled=tracked) as check_tracking:
        try:
            run_sweep(queue, on_change=check_tracking)
        finally:
            queue.publish()
    queue.discard_checkpoints_of_stopped_trials()


def _report_shortfall(queue: JobQueue) -> None:
    """Tune returns normally whatever happened, so success is judged by the records."""
    if queue.failures:
        lines = [f"\n{plural(len(queue.failures), 'run')} failed. The finished ones are kept."]
        for run, failure in list(queue.failures.items())[:_MOST_FAILURES_SHOWN]:
            lines.append(f"  {failure.job.study} {failure.job.label} ({run[:12]}): {failure.cause}")
            if failure.log:
                lines.append(f"    The traceback is in {failure.log}")
        if len(queue.failures) > _MOST_FAILURES_SHOWN:
            lines.append(f"  ... and {len(queue.failures) - _MOST_FAILURES_SHOWN:,} more.")
        raise UserError("\n".join(lines))
    left = sum(len(cell.seeds) - cell.runs_done for cell in queue.plan.cells)
    if left and not queue.options.out_of_time:
        raise UserError(f"\nRay ended with {plural(left, 'run')} not done. Run the command again.")
    if left:
        print(f"\nThe budget is spent, with {plural(left, 'run')} left. The same command goes on.")
