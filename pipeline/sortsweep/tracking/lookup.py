"""From a run's ID in MLflow to its name in the store."""

import re

from sortsweep.errors import UserError
from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import address_of


def run_named_by(project: Project, text: str) -> str:
    """The run whose ID in MLflow is `text`. Any other text comes back as it is."""
    match = re.fullmatch(r"(?:runs:/)?([0-9a-f]{32})(?:/model)?", str(text).strip().lower())
    address = address_of(project)
    if not match or any(name.startswith(match[1]) for name in project.store.run_names()):
        return text
    if address.own_database and not address.own_database.exists():
        return text

    from mlflow.exceptions import MlflowException

    from sortsweep.tracking.client import connected

    with connected(address, "read") as client:
        try:
            run = client.get_run(match[1])
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise UserError(
                f'Neither {project.store.folder} nor {address} has a run "{text}".'
            ) from None
    name: str | None = run.data.tags.get(tags.RUN)
    if name is None:
        raise UserError(
            f'MLflow\'s run "{run.info.run_name}" has no weights of its own. '
            "If it is a cell or a group, give the ID of one of the runs under it."
        )
    if not project.store.record_path(name).is_file():
        raise UserError(
            f"MLflow's run {match[1]} is the run {name[:12]}, which {project.store.folder} lacks. "
            f'If it has a model, mlflow.pyfunc.load_model("runs:/{match[1]}/model") loads that.'
        )
    return name


def registered_runs(project: Project) -> set[str]:
    """The names of the runs whose models are in MLflow's registry."""
    address = address_of(project)
    if address.own_database and not address.own_database.exists():
        return set()

    from mlflow.exceptions import MlflowException

    from sortsweep.tracking.client import connected, pages

    with connected(address, "read the registered models of") as client:
        named = (f"{each.run_id} {each.source}" for each in pages(client.search_model_versions))
        runs = []
        for run_id in set(re.findall(r"(?<![\w-])[0-9a-f]{32}\b", " ".join(named))):
            try:
                runs.append(client.get_run(run_id))
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        return {run.data.tags.get(tags.RUN, "") for run in runs}
