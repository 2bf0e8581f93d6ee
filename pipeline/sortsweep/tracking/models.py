"""Log a run's weights as a model that `mlflow.pyfunc.load_model` loads."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric
from mlflow.models import Model, ModelSignature
from mlflow.types import Schema, TensorSpec
from mlflow.utils.file_utils import local_file_uri_to_path

from sortsweep.errors import UserError
from sortsweep.store.records import Record
from sortsweep.tracking import tags
from sortsweep.tracking.listing import version
from sortsweep.tracking.model_files import ModelFiles
from sortsweep.tracking.runs import milliseconds

log = logging.getLogger(__name__)
_NAME = "model"  # as in runs:/<run ID>/model


class Models:
    """The models of one experiment.

    Attributes:
        all_logged: False once a run's model could not be made.
    """

    def __init__(self, client: MlflowClient, experiment: str, present: Iterable[LoggedModel]):
        self._client, self._experiment = client, experiment
        self._by_run = {model.source_run_id: model for model in present if model.name == _NAME}
        self.all_logged = True

    def log(self, run_id: str, record: Record, export: Callable[[Record], ModelFiles]) -> None:
        client, model = self._client, self._by_run.get(run_id)
        if model and model.tags.get(tags.LOGGED) == version(record):
            folder = _local_folder(model)
            if folder is None or (folder / "MLmodel").is_file():
                return
        try:
            exported = export(record)
        except UserError as error:
            log.warning("Run %s gets no model in MLflow. %s", record.run[:12], error)
            self.all_logged = False
            return

        if model is None:
            settings = {key: str(value) for key, value in record.settings.items()}
            name = {tags.RUN: record.run}
            model = client.create_logged_model(self._experiment, _NAME, run_id, name, settings)
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
        if folder := _local_folder(model):
            shutil.rmtree(folder, ignore_errors=True)
            _save(exported, model, folder)
            _share(exported.weights, folder / "data" / "model" / exported.weights.name)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                _save(exported, model, Path(scratch))
                client.log_model_artifacts(model.model_id, scratch)
        end = milliseconds(record)
        scores = [Metric(k, x, end, 0, model_id=model.model_id) for k, x in record.metrics.items()]
        client.log_batch(run_id, scores)
        client.finalize_logged_model(model.model_id, "READY")
        client.set_logged_model_tags(model.model_id, {tags.LOGGED: version(record)})


def _local_folder(model: LoggedModel) -> Path | None:
    location = model.artifact_location
    return Path(local_file_uri_to_path(location)) if location.startswith("file:") else None


def _save(exported: ModelFiles, model: LoggedModel, folder: Path) -> None:
    signature = ModelSignature(
        Schema([TensorSpec(exported.example.dtype, exported.input_shape)]),
        Schema([TensorSpec(np.dtype(np.float32), exported.output_shape)]),
    )
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "model")
        for name, content in {**exported.files, exported.weights.name: exported.weights}.items():
            (data / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                (data / name).write_bytes(content)
            else:
                (data / name).symlink_to(content)  # `save_model` copies what it points to
        # With a loader module nothing is pickled, and with the requirements given nothing is run.
        pyfunc.save_model(
            folder,
            loader_module="sortsweep",
            data_path=str(data),
            mlflow_model=Model(run_id=model.source_run_id, model_id=model.model_id),
            signature=signature,
            input_example=exported.example,
            pip_requirements=list(exported.requirements),
        )


def _share(original: Path, copy: Path) -> None:
    """Turn the copy into a hard link where the file system can. A store only replaces files."""
    link = copy.with_suffix(".link")
    with suppress(OSError):
        os.link(original, link)
        link.replace(copy)
