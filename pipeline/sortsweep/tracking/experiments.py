"""A project's experiments in MLflow: one for each study."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException

from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import Address, project_name
from sortsweep.tracking.client import connected, pages
from sortsweep.tracking.description import with_notes
from sortsweep.tracking.index import Mirrored
from sortsweep.tracking.listing import Listing
from sortsweep.tracking.models import log_model
from sortsweep.tracking.placing import for_dvc_experiment, placed
from sortsweep.tracking.relocation import relocate
from sortsweep.tracking.runs import Runs

log = logging.getLogger(__name__)
_TRAINING = {tags.EXPERIMENT_KIND: "custom_model_development"}  # or else the UI opens on GenAI
_REPORT_EVERY = 10.0  # seconds


class _Update:
    """How far one update of MLflow has come, and what the server would not take."""

    def __init__(self) -> None:
        self.logged = 0
        self.refused: dict[str, None] = {}
        self._due = time.monotonic() + _REPORT_EVERY

    def report(self, study: str, done: int, runs: int) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _REPORT_EVERY
            log.info("Logging %s to MLflow: %s of %s runs.", study, f"{done:,}", f"{runs:,}")

    @contextmanager
    def if_supported(self, what: str) -> Iterator[None]:
        """An older server lacks some calls, and takes shorter texts. The runs matter more."""
        try:
            yield
        except MlflowException as error:
            if error.get_http_status_code() not in (400, 404, 405, 501):
                raise
            self.refused[what] = None


def update_experiments(
    project: Project,
    address: Address,
    studies: Mapping[str, Listing],
    salt: str,
    known: Mapping[str, Mirrored],
) -> tuple[dict[str, Mirrored], int]:
    """Returns what each experiment holds now, and the number of records that were logged."""
    prefix = "" if address.own_database else f"{project_name(project.main_folder)}/"
    with connected(address) as client:
        present, update = _experiments(client, address, prefix), _Update()
        active = [study for study, each in present.items() if each.lifecycle_stage == "active"]
        found = {
            study: known[study]
            for study in active
            if study in known and known[study].state == present[study].tags[tags.MIRRORED]
        }
        gone = {} if project.is_dvc_copy else dict.fromkeys(active, Listing())
        for study, listing in {**gone, **studies}.items():
            state = listing.state(salt)
            # An experiment that the user has deleted comes back only if the project has the study.
            is_wanted = listing.runs and (study not in present or listing.experiment_tags)
            is_held = study in found and found[study].state == state
            if (study in active or is_wanted) and not is_held:
                experiment = _opened(client, address, prefix, study)
                found[study] = _update(client, project, experiment, listing, state, update)
        if update.refused:
            log.warning(
                "The runs are logged, but %s refused %s. Its MLflow may be older than ours.",
                *(address, " and ".join(update.refused)),
            )
        return _without_deleted_runs(client, found), update.logged


def _without_deleted_runs(client: MlflowClient, found: dict[str, Mirrored]) -> dict[str, Mirrored]:
    """A user may delete a run of an experiment that otherwise needs no update."""
    for study, each in found.items():
        search = partial(client.search_runs, [each.experiment_id], "", ViewType.DELETED_ONLY)
        deleted = {run.info.run_id for run in pages(search)}
        kept = {name: run for name, run in each.run_ids.items() if run not in deleted}
        found[study] = each._replace(run_ids=kept)
    return found


def _experiments(client: MlflowClient, address: Address, prefix: str) -> dict[str, Experiment]:
    """By study. Any other name with a / is that of another project, which logs here too."""
    found, mirrored = {}, f"tags.`{tags.MIRRORED}` != ''"
    for each in pages(partial(client.search_experiments, ViewType.ALL, filter_string=mirrored)):
        if each.name.startswith(prefix) and "/" not in (study := each.name.removeprefix(prefix)):
            found[study] = each
            if address.own_database:
                relocate(each, address.own_database, address.artifacts)
    return found


def _opened(client: MlflowClient, address: Address, prefix: str, study: str) -> Experiment:
    experiment = client.get_experiment_by_name(prefix + study)
    if experiment is None:
        location = (address.artifacts / study).as_uri() if address.is_database else None
        wanted = _TRAINING | {tags.MIRRORED: "new"}
        return client.get_experiment(client.create_experiment(prefix + study, location, wanted))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment


def _update(
    client: MlflowClient,
    project: Project,
    experiment: Experiment,
    listing: Listing,
    state: str,
    update: _Update,
) -> Mirrored:
    identity, is_whole = experiment.experiment_id, not project.is_dvc_copy
    present = pages(partial(client.search_runs, [identity], run_view_type=ViewType.ALL))
    runs = Runs(client, identity, present)
    runs.set_aside_retrained(listing)
    if project.is_dvc_copy:
        wanted = for_dvc_experiment(listing, runs.tags())
    else:
        _describe(client, experiment, listing, update)
        wanted = placed(listing, runs.tags(), project.store)
        runs.show_cells(listing)
    models = None
    with update.if_supported("their models"):
        found = pages(partial(client.search_logged_models, [identity]))
        models = {(model.source_run_id, model.name): model for model in found}
    for done, (name, run) in enumerate(wanted.items()):
        update.report(experiment.name, done, len(wanted))
        run_id = runs.show(name, run, explains_model=models is not None)
        if run_id and run.record and run.has_model:
            is_whole &= models is not None and log_model(
                client, project, identity, run_id, run.record, models
            )
    update.logged += runs.logged
    if not project.is_dvc_copy:
        runs.retire_parents()
    if is_whole:
        client.set_experiment_tag(identity, tags.MIRRORED, state)
    has_views = any(key.startswith(tags.VIEW) for key in listing.experiment_tags)
    return Mirrored(state if is_whole else "", identity, has_views, runs.ids)


def _describe(
    client: MlflowClient, experiment: Experiment, listing: Listing, update: _Update
) -> None:
    notes = experiment.tags.get(tags.DESCRIPTION, "")
    text = with_notes(listing.experiment_tags.get(tags.DESCRIPTION), notes)
    # What a command that is cut short leaves behind must not pass for any listing.
    wanted = {tags.MIRRORED: "in part"} | _TRAINING | listing.experiment_tags
    for key, value in (wanted | {tags.DESCRIPTION: text}).items():
        if experiment.tags.get(key) != value:
            with update.if_supported("a description or a view"):
                client.set_experiment_tag(experiment.experiment_id, key, value)
