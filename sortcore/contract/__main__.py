"""Run the contract's checks on a sorter, and exit with status 1 if any fails."""

import argparse
import ast
import pkgutil
import sys
import textwrap
import traceback
from typing import Any

from sortcore.contract.checks import CHECKS
from sortcore.contract.subject import NotApplicable, Subject
from sortcore.sorter import Sorter


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} must have the form NAME=VALUE")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m sortcore.contract", description=__doc__)
    settings: dict[str, Any] = {"type": _setting, "default": [], "metavar": "NAME=VALUE"}
    parser.add_argument("sorter", help="module:attribute, a Sorter or something that builds one")
    parser.add_argument("settings", nargs="*", help="the constructor's arguments", **settings)
    parser.add_argument(
        "--sharp", nargs="+", help="arguments that make it nearly exact", **settings
    )
    parser.add_argument(
        "--skip", nargs="+", default=[], choices=CHECKS, metavar="CHECK", help="checks to leave out"
    )
    parser.add_argument("--device", default="cpu", help="where the scores live (default: cpu)")
    parser.add_argument("--traceback", action="store_true", help="show where each failure arose")
    return parser


def _build(name: str, settings: dict[str, Any]) -> Sorter:
    found = pkgutil.resolve_name(name)
    if isinstance(found, Sorter) and settings:
        raise TypeError("it is built already; name its class to give it arguments")
    sorter = found if isinstance(found, Sorter) else found(**settings)
    if not isinstance(sorter, Sorter):
        raise TypeError(f"it gives a {type(sorter).__name__}, not a sortcore.Sorter")
    return sorter


def main(arguments: list[str] | None = None) -> int:
    """Print a line for each check, and return the exit status."""
    parser = _parser()
    options = parser.parse_args(arguments)
    settings = dict(options.settings)
    try:
        sorter = _build(options.sorter, settings).to(options.device)
        sharp = _build(options.sorter, settings | dict(options.sharp)) if options.sharp else None
        scores = Subject(sorter, device=options.device).scores(2, 3)
    except Exception as error:  # The user's module and constructor may raise anything.
        parser.error(f"cannot build {options.sorter} on {options.device}: {error}")

    try:
        sorter.rank(scores)
    except NotImplementedError as error:  # Nearly every check would say the same.
        print(error)
        return 1
    except Exception:  # The checks show it.
        pass

    counts = {"ok": 0, "FAILED": 0, "skipped": 0}
    for name, check in CHECKS.items():
        outcome, reason = "ok", ""
        try:
            if name in options.skip:
                raise NotApplicable("as asked")
            check(Subject(sorter, sharp and sharp.to(options.device), options.device))
        except NotApplicable as error:
            outcome, reason = "skipped", str(error)
        except Exception as error:
            outcome, reason = "FAILED", traceback.format_exc()
            if not options.traceback:
                reason = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
        counts[outcome] += 1
        print(f"{outcome:8}{name}\n{textwrap.indent(reason, ' ' * 10)}".rstrip(), flush=True)
    print(", ".join(f"{count} {outcome.lower()}" for outcome, count in counts.items()))
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
