"""A project's experiments in MLflow: one for each study."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType

from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import Address, project_name
from sortsweep.tracking.client import connected
from sortsweep.tracking.description import with_notes
from sortsweep.tracking.index import Mirrored
from sortsweep.tracking.listing import Listing
from sortsweep.tracking.models import log_model
from sortsweep.tracking.placing import for_dvc_experiment, placed
from sortsweep.tracking.relocation import relocate
from sortsweep.tracking.runs import Runs

_TRAINING = {tags.EXPERIMENT_KIND: "custom_model_development"}  # or else the UI opens on GenAI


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
        present, logged = _experiments(client, address, prefix), 0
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
                found[study], count = _update(client, project, experiment, listing, state)
                logged += count
        return _without_deleted_runs(client, found), logged


def _without_deleted_runs(client: MlflowClient, found: dict[str, Mirrored]) -> dict[str, Mirrored]:
    """A user may delete a run of an experiment that otherwise needs no update."""
    for study, each in found.items():
        search = partial(client.search_runs, [each.experiment_id], "", ViewType.DELETED_ONLY)
        deleted = {run.info.run_id for run in _pages(search)}
        kept = {name: run for name, run in each.run_ids.items() if run not in deleted}
        found[study] = each._replace(run_ids=kept)
    return found


def _experiments(client: MlflowClient, address: Address, prefix: str) -> dict[str, Experiment]:
    """By study. Any other name with a / is that of another project, which logs here too."""
    found, mirrored = {}, f"tags.`{tags.MIRRORED}` != ''"
    for each in _pages(partial(client.search_experiments, ViewType.ALL, filter_string=mirrored)):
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
    client: MlflowClient, project: Project, experiment: Experiment, listing: Listing, state: str
) -> tuple[Mirrored, int]:
    identity, is_whole = experiment.experiment_id, not project.is_dvc_copy
    present = _pages(partial(client.search_runs, [identity], run_view_type=ViewType.ALL))
    runs = Runs(client, identity, present)
    if project.is_dvc_copy:
        wanted = for_dvc_experiment(listing, runs.tags())
    else:
        _describe(client, experiment, listing)
        wanted = placed(listing, runs.tags(), project.store)
        runs.show_cells(listing)
    models = {
        (model.source_run_id, model.name): model
        for model in _pages(partial(client.search_logged_models, [identity]))
    }
    for name, run in wanted.items():
        if (run_id := runs.show(name, run)) and run.record and run.has_model:
            is_whole &= log_model(client, project, identity, run_id, run.record, models)
    if not project.is_dvc_copy:
        runs.retire_parents()
    if is_whole:
        client.set_experiment_tag(identity, tags.MIRRORED, state)
    has_views = any(key.startswith(tags.VIEW) for key in listing.experiment_tags)
    return Mirrored(state if is_whole else "", identity, has_views, runs.ids), runs.logged


def _describe(client: MlflowClient, experiment: Experiment, listing: Listing) -> None:
    notes = experiment.tags.get(tags.DESCRIPTION, "")
    text = with_notes(listing.experiment_tags.get(tags.DESCRIPTION), notes)
    # What a command that is cut short leaves behind must not pass for any listing.
    wanted = {tags.MIRRORED: "in part"} | _TRAINING | listing.experiment_tags
    for key, value in (wanted | {tags.DESCRIPTION: text}).items():
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    token = None
    while True:
        page = search(page_token=token)
        yield from page
        if not (token := page.token):
            return
