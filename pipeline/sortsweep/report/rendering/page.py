"""Write the report as one HTML page that needs no other file, and no script."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import jinja2

from sortsweep.report.names import sentence
from sortsweep.report.rendering import run_cards
from sortsweep.report.rendering.document import Figure, Opening, Section, Table, file_stem
from sortsweep.report.results import ProfileResults, compute_seconds
from sortsweep.text import duration, plural

_MEDIA = {".csv": "text/csv", ".tex": "application/x-tex", ".pdf": "application/pdf"}


def page(
    profile: ProfileResults,
    opening: Opening,
    notices: Sequence[str],
    sections: Sequence[Section],
    files: Mapping[str, str | bytes],
    mlflow: Mapping[str, str],
) -> str:
    """
    Args:
        files: The report's other files. The page holds a copy of each that it links to.
        mlflow: The address of each run that MLflow has.
    """

    def held(name: str) -> str:
        return f"data:{_MEDIA[PurePosixPath(name).suffix]};base64,{_base64(files[name])}"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sortsweep.report.rendering", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "anchor": file_stem,
        "runs_anchor": run_cards.anchor,
        "sentence": sentence,
        "base64": _base64,
        "held": held,
    }
    environment.tests |= {
        "table": lambda content: isinstance(content, Table),
        "figure": lambda content: isinstance(content, Figure),
    }
    tables = (each for section in sections for each in section.contents if isinstance(each, Table))
    behind = (entry.results for table in tables for entry in table.entries() if entry.results)
    cells = {run_cards.anchor(results): results for results in behind}
    records = profile.records.values()
    return environment.get_template("page.html").render(
        profile=profile.name,
        opening=opening,
        sections=sections,
        cards={name: [run_cards.card(r, mlflow) for r in each] for name, each in cells.items()},
        notices=notices,
        runs=plural(len(records), "run"),
        compute=duration(sum(map(compute_seconds, records))),
    )


def _base64(content: str | bytes) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
