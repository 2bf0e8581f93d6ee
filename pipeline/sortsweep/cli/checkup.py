"""`sortsweep checkup`."""

import logging
import time
from argparse import Namespace
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from sortsweep.checkup import supervisor
from sortsweep.checkup.items import Item, Result, Turn
from sortsweep.checkup.phases import PHASES
from sortsweep.checkup.results import Checkup, reading
from sortsweep.checkup.supervisor import Workers
from sortsweep.checkup.tables import markdown, tally
from sortsweep.cli.output import Output
from sortsweep.errors import UserError, not_among
from sortsweep.running.machine import usable_cpus
from sortsweep.running.provenance import commit_of
from sortsweep.studies.project import Project, load_project
from sortsweep.text import duration, plural

log = logging.getLogger(__name__)
_MOST_COMPILERS = 6  # processes that check kernels at a time. Each takes about 1 GB of the GPU.
_START_SECONDS = 120


def main(options: Namespace) -> None:
    if options.show:
        with reading(options.show) as stored:
            text = markdown(stored)
        print(text)
        return
    start, project = time.time(), load_project(Path.cwd(), options.profile)
    if unknown := [name for name in options.only if name not in PHASES]:
        raise UserError(f"--only: {not_among(unknown[0], 'a phase', PHASES)}")
    if options.out.exists():
        raise UserError(f"{options.out} exists already. Delete it, or name another with --out.")
    out = Output(options.out, project, (".json", ""))
    with supervisor.start_workers(_MOST_COMPILERS) as workers:
        checkup, project = _begin(workers, project, options)
        out.write(checkup.to_json())
        log.info("Checking %s, for at most %s.", checkup.machine, duration(options.budget))
        for _ in _work(workers, checkup, project, options.only, start + options.budget):
            checkup.seconds = round(time.time() - start, 1)
            out.write(checkup.to_json())
    checkup.finished = True
    out.write(checkup.to_json())
    print(f"{markdown(checkup)}\n")
    log.info("Wrote %s.", options.out)
    _judge(checkup)


def _begin(workers: Workers, project: Project, options: Namespace) -> tuple[Checkup, Project]:
    """An empty checkup of this machine, and the project in the profile that will be timed."""
    item = Item("machine", "sortsweep.checkup.machine:describe")
    turn = Turn(options.device, time.time() + _START_SECONDS)
    [machine] = supervisor.results_of([item], turn, workers)
    if machine.outcome != "ok":
        raise UserError(f"The checkup cannot begin. {machine.reason}")
    if machine.figures["device"] == "cuda" and not options.profile and "paper" in project.profiles:
        project = load_project(project.folder, "paper")
    now = datetime.now(UTC).isoformat(timespec="seconds")
    commit, profile = commit_of(project.folder), project.profile.name
    return Checkup(**machine.figures, commit=commit, profile=profile, started_at=now), project


def _work(
    workers: Workers, checkup: Checkup, project: Project, only: list[str], end: float
) -> Iterator[None]:
    """Fill `checkup`, and pause after each result."""
    on_gpu = checkup.device == "cuda"
    chosen = {name: phase for name, phase in PHASES.items() if name in only or not only}
    deadline = time.time()
    seconds_a_share = (end - deadline) / sum(phase.share for phase in chosen.values())
    # Listed first, so that a mistake in a study shows before the minutes are spent.
    items = {name: list(phase.items(project, on_gpu)) for name, phase in chosen.items()}
    for name, phase in chosen.items():
        deadline += phase.share * seconds_a_share
        at_a_time = min(usable_cpus(), _MOST_COMPILERS) if on_gpu and not phase.is_timed else 1
        results = checkup.phases[name] = []
        turn = Turn(checkup.device, deadline)
        for result in supervisor.results_of(items[name], turn, workers, at_a_time):
            results.append(result)
            _show_failure(result)
            yield
        log.info("%s: %s.", name.capitalize(), tally(results))


def _show_failure(result: Result) -> None:
    if result.outcome == "failed":
        log.error("%s failed. %s", result.name, (result.reason or "").partition("\n")[0])


def _judge(checkup: Checkup) -> None:
    """A timing that was not reached is a gap in a table, but an unchecked kernel is a failure."""
    outcomes = [(phase, each.outcome) for phase, own in checkup.phases.items() for each in own]
    faults = []
    if failed := sum(outcome == "failed" for _, outcome in outcomes):
        faults.append(f"{plural(failed, 'item')} failed. The file has the tracebacks.")
    if unchecked := outcomes.count(("kernels", "out of time")):
        faults.append(f"{plural(unchecked, 'kernel check')} ran out of time. Raise --budget.")
    if faults:
        raise UserError(" ".join(faults))
