"""What `plan` and `run` do, for the commands and for Python alike."""

import logging


def show_messages() -> None:
    """Print progress and warnings, unless the user has given our logger a handler."""
    log = logging.getLogger("sortsweep")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        log.propagate = False
