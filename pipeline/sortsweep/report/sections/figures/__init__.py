"""The report's part for the kind `figures`: Figures 1-6 and Tables 4-13."""

from collections.abc import Callable

from sortsweep.report.campaign import Campaign
from sortsweep.report.document import Block, Contribution, Figure, Section
from sortsweep.report.sections import architectures, examples
from sortsweep.report.sections.figures import diagrams, soft_operators, swaps
from sortsweep.store.records import Record


def contribute(campaign: Campaign) -> Contribution:
    def first(figure: str) -> Record | None:
        return next(iter(campaign.figure_records(figure)), None)

    accuracy, repeated = first("sorting_accuracy"), first("repeated_swaps")
    sources: dict[int, tuple[Record | None, Callable[[Record], Figure]]] = {
        1: (accuracy, swaps.sorting_accuracy),
        2: (repeated, swaps.repeated_swaps),
        3: (first("wiring"), diagrams.wiring),
        4: (first("sigmoids"), swaps.sigmoids),
        5: (examples.for_model_flow(campaign), diagrams.model_flow),
        6: (first("split"), diagrams.split),
    }
    blocks: list[Block] = [draw(record) for record, draw in sources.values() if record]
    missing = [number for number, (record, _) in sources.items() if record is None]
    if 5 in missing:
        missing.remove(5)
        blocks.append(
            "Figure 5 needs a trained model: no study that asks for examples has been run."
        )
    if missing:
        numbers = ", ".join(map(str, missing))
        blocks.append(f"Not run: Figures {numbers}. They come from sweeps/figures.yaml.")

    tables = architectures.tables(campaign) or [
        "Not run: Tables 4 to 13. They come from sweeps/figures.yaml."
    ]
    claims = [
        swaps.zero_error_claim(accuracy),
        swaps.accumulation_claim(repeated),
        architectures.capacity_claim(campaign),
        *soft_operators.claims(campaign),
    ]
    sections = [Section("Figures 1 to 6", blocks), Section("Architectures", tables)]
    return Contribution([*sections, soft_operators.section(campaign)], claims)
