"""A project's experiments in MLflow: one for each study."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType

from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import Address, project_name
from sortsweep.tracking.description import with_notes
from sortsweep.tracking.listing import Listing
from sortsweep.tracking.model_files import Export
from sortsweep.tracking.models import Models
from sortsweep.tracking.own_database import Mirrored
from sortsweep.tracking.placing import for_dvc_experiment, placed
from sortsweep.tracking.runs import Runs

_TRAINING = {tags.EXPERIMENT_KIND: "custom_model_development"}  # or else the UI opens on GenAI


class Experiments:
    def __init__(self, client: MlflowClient, address: Address, project: Project) -> None:
        self._client, self._address, self._project = client, address, project
        self._prefix = "" if address.own_database else f"{project_name(project.main_folder)}/"
        ours = partial(
            client.search_experiments, ViewType.ALL, filter_string=f"tags.`{tags.MIRRORED}` != ''"
        )
        self._all: dict[str, Experiment] = {each.name: each for each in _pages(ours)}

    def mirrored(self) -> dict[str, Mirrored]:
        return {
            name.removeprefix(self._prefix): Mirrored(
                experiment.tags[tags.MIRRORED], experiment.lifecycle_stage == "deleted"
            )
            for name, experiment in self._all.items()
            if name.startswith(self._prefix)
        }

    def of(self, study: str) -> Experiment | None:
        return self._all.get(self._prefix + study)

    def logged_runs(self) -> list[tuple[str, str, str]]:
        """Each run's name in the store, with its experiment's ID and its own."""
        return [
            (run.data.tags[tags.RUN], experiment.experiment_id, run.info.run_id)
            for name, experiment in self._all.items()
            if name.startswith(self._prefix)
            for run in self._runs(experiment)
            if tags.RUN in run.data.tags and run.info.lifecycle_stage == "active"
        ]

    def update(self, study: str, listing: Listing, state: str, export: Export) -> int:
        """Returns the number of records that were logged."""
        client, project = self._client, self._project
        experiment = self._opened(study)
        identity, is_copy = experiment.experiment_id, project.is_dvc_copy
        if not is_copy:
            # What a command that is cut short leaves behind must not pass for any listing.
            client.set_experiment_tag(identity, tags.MIRRORED, "in part")
            notes = experiment.tags.get(tags.DESCRIPTION, "")
            text = with_notes(listing.experiment_tags.get(tags.DESCRIPTION), notes)
            wanted = _TRAINING | listing.experiment_tags | {tags.DESCRIPTION: text}
            for key, value in wanted.items():
                if experiment.tags.get(key) != value:
                    client.set_experiment_tag(identity, key, value)

        runs = Runs(client, identity, self._runs(experiment))
        models = Models(client, identity, _pages(partial(client.search_logged_models, [identity])))
        if is_copy:
            entries = for_dvc_experiment(listing, runs.tags())
        else:
            entries = placed(listing, runs.tags(), project.store)
            runs.show_cells(listing)
        for run, entry in entries.items():
            if (run_id := runs.show(run, entry)) and entry.record and entry.has_model:
                models.log(run_id, entry.record, partial(export, project))
        if not is_copy:
            runs.retire_parents()
            if models.all_logged:
                client.set_experiment_tag(identity, tags.MIRRORED, state)
        return runs.logged

    def _opened(self, study: str) -> Experiment:
        client, name = self._client, self._prefix + study
        experiment = client.get_experiment_by_name(name) or self._adopted(study)
        if experiment is None:
            folder = self._address.artifacts / study
            location = folder.as_uri() if self._address.is_database else None
            created = client.create_experiment(name, location, _TRAINING | {tags.MIRRORED: "new"})
            return client.get_experiment(created)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment

    def _adopted(self, study: str) -> Experiment | None:
        """The first release named an experiment by its study alone, on a shared server too."""
        experiment = self._all.get(study)
        if experiment is None or experiment.lifecycle_stage == "deleted":
            return None
        theirs = {run.data.tags.get(tags.RUN) for run in self._runs(experiment)} - {None}
        if not theirs or not theirs <= set(self._project.store.run_names()):
            return None  # another project has written to it
        self._client.rename_experiment(experiment.experiment_id, self._prefix + study)
        return experiment

    def _runs(self, experiment: Experiment) -> Iterator[Run]:
        identity = experiment.experiment_id
        return _pages(partial(self._client.search_runs, [identity], run_view_type=ViewType.ALL))


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    token = None
    while True:
        page = search(page_token=token)
        yield from page
        if not (token := page.token):
            return
