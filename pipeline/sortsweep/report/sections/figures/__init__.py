"""The report's part for the kind `figures`: Figures 1-6 and Tables 4-13."""

from sortsweep.report.rendering.document import Content, Section
from sortsweep.report.results import ProfileResults
from sortsweep.report.sections.contribution import Contribution
from sortsweep.report.sections.figures import (
    architectures,
    diagrams,
    examples,
    soft_operators,
    swaps,
)
from sortsweep.store.records import Record

_NOT_RUN = "not run: the study sweeps/figures.yaml has no result for it."


def contribute(profile: ProfileResults) -> Contribution:
    def first(figure: str) -> Record | None:
        return next(iter(profile.figure_records(figure)), None)

    accuracy, repeated, soft = map(first, ("sorting_accuracy", "repeated_swaps", "soft_operators"))
    sources = [
        (accuracy, swaps.sorting_accuracy, _NOT_RUN),
        (repeated, swaps.repeated_swaps, _NOT_RUN),
        (first("wiring"), diagrams.wiring, _NOT_RUN),
        (first("sigmoids"), swaps.sigmoids, _NOT_RUN),
        (examples.for_model_flow(profile), diagrams.model_flow, "not run: no study has examples."),
        (first("split"), diagrams.split, _NOT_RUN),
    ]
    figures: list[Content] = [
        draw(record) if record else f"Figure {number} is {why}"
        for number, (record, draw, why) in enumerate(sources, start=1)
    ]
    operators = soft_operators.figure(soft) if soft else f"This is {_NOT_RUN}"
    sections = [
        Section("Figures 1 to 6", figures),
        Section("Architectures", architectures.tables(profile) or [f"This is {_NOT_RUN}"]),
        Section("Soft sort and soft rank", [operators]),
    ]
    claims = [
        swaps.zero_error_claim(accuracy),
        swaps.accumulation_claim(repeated),
        architectures.capacity_claim(profile),
        *soft_operators.claims(soft),
    ]
    return Contribution(sections, claims)
