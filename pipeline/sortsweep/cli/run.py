"""`sortsweep run`."""

import time
from argparse import Namespace
from dataclasses import replace

from sortsweep.cli.selection import Selection, orders_of, select
from sortsweep.cli.study_table import text_table
from sortsweep.errors import UserError
from sortsweep.files import locked, write_atomically
from sortsweep.planning import Plan, bundle, datasets
from sortsweep.running import OptunaSampler
from sortsweep.running.provenance import commit_of
from sortsweep.store.rows import runs_csv
from sortsweep.text import plural
from sortsweep.tracking.live import live_tracking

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
    from sortsweep.running.sweep import run_sweep

    project = selection.project
    orders = replace(
        orders_of(selection, options), deadline=deadline, commit=commit_of(project.folder)
    )

    def publish() -> None:
        plan.write_manifests()

    enabled = not (options.no_track or options.local)  # --local must work without MLflow
    with live_tracking(project, plan, publish, enabled=enabled) as track:
        try:
            run_sweep(plan, orders, on_change=track)
        finally:
            publish()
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
