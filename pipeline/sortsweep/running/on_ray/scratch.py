"""Choose the folder for a local Ray's sockets and logs."""

import logging
import os
import re
import tempfile
from pathlib import Path

from sortsweep.errors import UserError

log = logging.getLogger(__name__)
# Ray's socket paths below it have to fit in 103 bytes, and it puts them into shell commands.
_LONGEST = 24
_SUITABLE = re.compile(rf"[A-Za-z0-9_./-]{{1,{_LONGEST}}}")


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A new folder in `RAY_TMPDIR`, else in `TMPDIR`, or in /tmp if Ray could not use that."""
    chosen = os.environ.get("RAY_TMPDIR")
    root = os.path.abspath(chosen or tempfile.gettempdir())
    if not _SUITABLE.fullmatch(root):
        if chosen:
            log.warning(
                "Ray will use /tmp in place of RAY_TMPDIR, whose full path may have only %d "
                "characters, all of them ASCII letters, digits or one of _ . / -",
                _LONGEST,
            )
        root = "/tmp"
    try:
        Path(root).mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix="ray", dir=root, ignore_cleanup_errors=True)
    except OSError as error:
        raise UserError(
            f"Ray cannot keep its temporary files in {root} ({error.strerror}). "
            "Set RAY_TMPDIR to a short path that you can write to."
        ) from error
