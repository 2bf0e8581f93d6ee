"""Use the model of a finished run."""
