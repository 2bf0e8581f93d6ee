"""Errors that the command line shows without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Something that the user can put right. The message names the file and the cause."""


class Invalid(Exception):
    """A bad value. Whoever catches it knows the file, and turns it into a UserError."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


def quoted(value: object) -> str:
    """A user's value as a message shows it, cut to one short line."""
    if value is None:
        return "empty"
    text = f'"{value}"' if isinstance(value, str) else str(value)
    return text if len(text) <= 60 else text[:57] + "..."


def not_among(value: object, what: str, choices: Iterable[str], also: str = "") -> str:
    """Say that `value` is not `what` ("a scorer"), with the nearest choice and all of them."""
    names = list(choices)
    nearest = difflib.get_close_matches(str(value).lower()[:100], names, n=1, cutoff=0.5)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    listed = ", ".join([*names, f"or {also}"] if also else names)
    return f"{quoted(value)} is not {what}.{hint}\n    Choices: {listed}."
