"""Write the report as one HTML page that needs no other file."""

import base64
from collections.abc import Sequence

import jinja2

from sortsweep.planning.notices import notices
from sortsweep.report.campaign import Campaign, compute_seconds
from sortsweep.report.document import Figure, Section, Table, file_stem
from sortsweep.report.names import duration, sentence
from sortsweep.text import plural


def page(campaign: Campaign, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sortsweep.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "anchor": file_stem,
        "sentence": sentence,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "figure": lambda block: isinstance(block, Figure),
    }
    records = campaign.records.values()
    results = [result for study in campaign.studies for result in study.results]
    return environment.get_template("page.html").render(
        profile=campaign.profile,
        sections=sections,
        notices=notices([study.manifest for study in campaign.studies]),
        runs=plural(len(records), "run"),
        compute=duration(sum(map(compute_seconds, records))),
        reduced=any(r.cell.reductions for r in results if r.started),
    )
