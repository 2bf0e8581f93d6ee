"""`sortsweep status`."""

import json
import textwrap
from argparse import Namespace
from dataclasses import asdict

from sortsweep.cli.source import snapshot_for
from sortsweep.planning.notices import notices
from sortsweep.planning.snapshot import Snapshot
from sortsweep.planning.study_status import Best, StudyStatus, status_of
from sortsweep.store.progress import RunProgress, running_now
from sortsweep.text import describe, duration, natural_order, plural, terminal_table

_MOST_FAILURES_SHOWN = 10


def main(options: Namespace) -> None:
    found = snapshot_for(options)
    running = running_now(found.read.store)
    statuses = _statuses(found, running)
    if options.json:
        studies = {each.study: _as_json(each) for each in statuses}
        summary = {"profile": found.profile, "notices": notices(found.manifests)}
        print(json.dumps(summary | {"studies": studies}, indent=2))
        return
    header = ["study", "runs done", "tuning", "running", "failed", "out of date"]
    rows = [[each.study, *_counts(each), _best(each.best)] for each in statuses if each.runs]
    lines = [f"Profile {found.profile}", terminal_table([*header, "best on validation"], rows, 7)]
    if running:
        header = ["study", "run", "step", "loss", "best on validation", "time left"]
        lines += ["Running now", terminal_table(header, list(map(_progress, running)), 2)]
    failed = [(each.study, *failure) for each in statuses for failure in each.failed.items()]
    lines += [f"Failed: {s} {run[:12]}: {why}" for s, run, why in failed[:_MOST_FAILURES_SHOWN]]
    if len(failed) > _MOST_FAILURES_SHOWN:
        lines.append(f"{len(failed) - _MOST_FAILURES_SHOWN:,} more failed. --json lists them all.")
    print("\n".join([*lines, *_remarks(found, statuses)]))


def headline(found: Snapshot) -> str:
    """A line for each study: its best cell on validation, with that cell's test score."""
    statuses = _statuses(found, [])
    rows = []
    for each in (each for each in statuses if each.done):
        best = each.best if each.best and each.best.test else None
        shown = (
            [describe(best.cell), f"{best.test_metric} {best.test}", best.status] if best else []
        )
        rows.append([each.study, _counts(each)[0], *(shown or ["", "see the report", ""])])
    header = ["study", "runs done", "best cell on validation", "its score", "status"]
    table = [f"Profile {found.profile}", terminal_table(header, rows, 5)] if rows else []
    return "\n".join([*table, *_remarks(found, statuses)])


def _statuses(found: Snapshot, running: list[RunProgress]) -> list[StudyStatus]:
    manifests = sorted(found.manifests, key=lambda manifest: natural_order(manifest.study))
    return [status_of(manifest, found, running) for manifest in manifests]


def _remarks(found: Snapshot, statuses: list[StudyStatus]) -> list[str]:
    skipped = ", ".join(each.study for each in statuses if not each.runs)
    remarks = [f"This profile skips {skipped}."] if skipped else []
    return [textwrap.fill(remark, 100) for remark in [*remarks, *notices(found.manifests)]]


def _counts(each: StudyStatus) -> list[str]:
    return [
        f"{each.done:,} of {each.runs:,}" + f", {each.diverged:,} diverged" * bool(each.diverged),
        f"{each.tuning_done:,} of {each.tuning_runs:,}" if each.tuning_runs else "–",
        str(len(each.running) or "–"),
        str(len(each.failed) or "–"),
        plural(each.out_of_date, "cell") if each.out_of_date else "–",
    ]


def _best(best: Best | None) -> str:
    return f"{best.metric} {best.score:.4g}  {describe(best.cell)}" if best else "–"


def _progress(run: RunProgress) -> list[str]:
    return [
        run.study,
        run.label,
        "–" if run.step is None else f"{run.step:,} of {run.steps:,}",
        *("–" if value is None else f"{value:.4g}" for value in (run.loss, run.best_score)),
        "–" if run.seconds_left is None else duration(run.seconds_left),
    ]


def _as_json(each: StudyStatus) -> dict[str, object]:
    keys = ("run", "label", "step", "steps", "loss", "best_score", "seconds_left")
    running = [{key: getattr(run, key) for key in keys} for run in each.running]
    return asdict(each) | {"running": running}
