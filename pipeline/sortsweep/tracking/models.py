"""Log a run's weights as a model that `mlflow.pyfunc.load_model` loads."""

import logging
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric
from mlflow.models import Model, ModelSignature
from mlflow.types import Schema, TensorSpec

from sortsweep.errors import UserError
from sortsweep.store.records import Record
from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.listing import version
from sortsweep.tracking.runs import milliseconds
from sortsweep.trained.export import Interface, export

log = logging.getLogger(__name__)
_NAME = "model"  # as in runs:/<run ID>/model


def log_model(
    client: MlflowClient,
    project: Project,
    experiment_id: str,
    run_id: str,
    record: Record,
    present: Mapping[tuple[str, str], LoggedModel],
) -> bool:
    """Returns whether the run has its model now. `present` is by a run's ID and a model's name."""
    model = present.get((run_id, _NAME))
    if model and model.tags.get(tags.LOGGED) == version(record):
        folder = _local_folder(model)
        if folder is None or (folder / "MLmodel").is_file():
            return True
    with tempfile.TemporaryDirectory() as scratch:
        files, upload = Path(scratch, "model"), Path(scratch, "upload")
        try:
            interface = export(project, record, files)
        except UserError as error:
            log.warning("Run %s gets no model in MLflow. %s", record.run[:12], error)
            return False
        if model is None:
            settings = {key: str(value) for key, value in record.settings.items()}
            name = {tags.RUN: record.run}
            model = client.create_logged_model(experiment_id, _NAME, run_id, name, settings)
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
        if folder := _local_folder(model):
            shutil.rmtree(folder, ignore_errors=True)
            _save(files, interface, model, folder)
        else:
            _save(files, interface, model, upload)
            client.log_model_artifacts(model.model_id, str(upload))
    end = milliseconds(record)
    scores = [Metric(k, x, end, 0, model_id=model.model_id) for k, x in record.metrics.items()]
    client.log_batch(run_id, scores)
    client.finalize_logged_model(model.model_id, "READY")
    client.set_logged_model_tags(model.model_id, {tags.LOGGED: version(record)})
    return True


def _local_folder(model: LoggedModel) -> Path | None:
    location = urlsplit(model.artifact_location)
    return Path(unquote(location.path)) if location.scheme == "file" else None


def _save(files: Path, interface: Interface, model: LoggedModel, folder: Path) -> None:
    shape, dtype = interface.input_shape, interface.example.dtype
    # With a loader module nothing is pickled, and with the requirements given nothing is run.
    pyfunc.save_model(
        folder,
        loader_module="sortsweep",
        data_path=str(files),
        mlflow_model=Model(run_id=model.source_run_id, model_id=model.model_id),
        signature=ModelSignature(
            Schema([TensorSpec(dtype, shape)]) if shape else None,
            Schema([TensorSpec(np.dtype(np.float32), interface.output_shape)]),
        ),
        input_example=interface.example,
        pip_requirements=interface.requirements,
    )
