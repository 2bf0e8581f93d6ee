"""Train what a selection lacks."""

from dataclasses import replace

from sortsweep.calls.selection import Selection
from sortsweep.errors import UserError
from sortsweep.files import locked
from sortsweep.planning import Plan, datasets
from sortsweep.planning.bundle import write_bundle
from sortsweep.running.job_queue import JobQueue
from sortsweep.running.provenance import commit_of
from sortsweep.text import plural
from sortsweep.tracking.live import live_tracking

_MOST_FAILURES_SHOWN = 10


def train(
    selection: Selection, *, deadline: float | None, tracked: bool, bundle: bool = False
) -> JobQueue:
    """The queue says how it went: see `shortfall`."""
    project = selection.project
    data = datasets.gather(project, selection.studies, selection.where, "all")
    sweep = replace(selection.sweep, deadline=deadline, commit=commit_of(project.folder))
    with locked(project.store.folder / ".lock", "sortsweep run"):
        project.store.take_in(with_manifests=not project.is_dvc_copy)
        queue = JobQueue(Plan(selection.studies, project, data, selection.where), sweep)
        queue.publish()
        if queue.has_work:
            _sweep(queue, tracked=tracked and not sweep.local)
        if bundle:
            write_bundle(queue.plan)
    return queue


def _sweep(queue: JobQueue, *, tracked: bool) -> None:
    from sortsweep.running.sweep import run_sweep

    with live_tracking(queue.plan.project, enabled=tracked) as check_tracking:
        try:
            run_sweep(queue, on_change=check_tracking)
        finally:
            queue.publish()
    queue.discard_checkpoints_of_stopped_trials()


def shortfall(queue: JobQueue) -> str | None:
    """Raise if runs failed, or else say what the budget has left undone.

    Tune returns normally whatever happened, so success is judged by the records.
    """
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
    spent = f"The budget is spent, with {plural(left, 'run')} left. The same command goes on."
    return spent if left else None
