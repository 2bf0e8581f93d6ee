"""The tags by which runs and experiments are found again in MLflow."""

RUN = "run"  # a run's name in the store
ROLE = "role"
PARENT_KEY = "sortsweep.parent"  # names an MLflow run that only gathers others
LOGGED = "sortsweep.logged"  # the version of the record that a run or a model holds whole
MIRRORED = "sortsweep.mirrored"  # the state of the listing that an experiment holds whole

# MLflow's own.
NAME = "mlflow.runName"
COLOR = "mlflow.runColor"
PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
EXPERIMENT_KIND = "mlflow.experimentKind"
VIEW = "mlflow.sharedViewState."
