"""`sortsweep run`."""

import time
from argparse import Namespace

from sortsweep.cli.selection import Selection, select
from sortsweep.errors import UserError
from sortsweep.files import write_atomically
from sortsweep.locking import locked
from sortsweep.planning import Campaign, datasets
from sortsweep.running.progress import Progress
from sortsweep.running.provenance import commit_of
from sortsweep.store.results import plural, runs_csv, text_table
from sortsweep.tracking.live import live_tracking

_MOST_FAILURES_SHOWN = 10


def main(options: Namespace) -> None:
    deadline = time.time() + options.budget if options.budget is not None else None
    if options.csv and options.csv.is_dir():
        raise UserError(f"--csv: {options.csv} is a folder. Name a file.")
    selection = select(options)
    project = selection.project
    data = datasets.gather(project, selection.studies, selection.where, "all")
    with locked(project.store.folder / ".lock", "sortsweep run"):
        campaign = Campaign(selection.studies, project.store, data, selection.where, writing=True)
        campaign.write_manifests(project.profile.name)
        if campaign.has_work:
            _sweep(campaign, selection, options, deadline)
        manifests = [study.manifest(project.profile.name) for study in campaign.studies]

    records = campaign.records.of(manifests)
    for study, manifest in zip(selection.studies, manifests, strict=True):
        print(f"\n{text_table(manifest, records, study.kind.headline)}")
    if options.csv:
        write_atomically(options.csv, runs_csv(manifests, records).encode())
    _report_shortfall(campaign, out_of_time=deadline is not None and time.time() > deadline)


def _sweep(
    campaign: Campaign, selection: Selection, options: Namespace, deadline: float | None
) -> None:
    from sortsweep.running.on_ray.cluster import connect

    project = selection.project
    progress = Progress(campaign)

    def publish() -> None:
        campaign.write_manifests(project.profile.name)

    with live_tracking(project, campaign, publish, enabled=not options.no_track) as track:

        def on_change(slots: int) -> None:
            progress.update(slots)
            track()

        try:
            with connect(selection.address, selection.plugin_code()) as scratch:
                from sortsweep.running.on_ray.tuner import run_campaign

                run_campaign(
                    campaign,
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
    campaign.discard_checkpoints_of_stopped_trials()


def _report_shortfall(campaign: Campaign, *, out_of_time: bool) -> None:
    """Tune returns normally whatever happened, so success is judged by the records."""
    if campaign.failures:
        lines = [f"\n{plural(len(campaign.failures), 'run')} failed. The finished ones are kept."]
        for run, failure in list(campaign.failures.items())[:_MOST_FAILURES_SHOWN]:
            lines.append(f"  {failure.job.study} {failure.job.label} ({run[:12]}): {failure.cause}")
            if failure.log:
                lines.append(f"    The traceback is in {failure.log}")
        if len(campaign.failures) > _MOST_FAILURES_SHOWN:
            lines.append(f"  ... and {len(campaign.failures) - _MOST_FAILURES_SHOWN:,} more.")
        raise UserError("\n".join(lines))
    left = sum(len(cell.seeds) - cell.runs_done for cell in campaign.cells)
    if left and not out_of_time:
        raise UserError(f"\nRay ended with {plural(left, 'run')} not done. Run the command again.")
    if left:
        print(f"\nThe budget is spent, with {plural(left, 'run')} left. The same command goes on.")
