"""Fast Sort's soft sort and soft rank against ε, and the claims about their limits."""

from collections.abc import Callable

from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign
from sortsweep.report.document import Claim, Figure, Section
from sortsweep.report.sections.fast_sort.shared import SOURCE
from sortsweep.store.records import Record

_ROUNDING = 1e-5  # of float32, at ranks up to 10
_NOT_RUN = "sweeps/figures.yaml has not been run."
_REGULARIZERS = {"l2": "L2", "kl": "entropic"}

# The statement, what is measured, at which of the checked strengths, and the finding's start.
_CLAIMS: tuple[tuple[str, str, Callable[[list[float]], float], str], ...] = (
    (
        "As ε → 0, the soft sort and rank become the hard ones",
        "from_hard",
        lambda distances: distances[0],
        "At ε = {least:g}, the largest distance from the hard result",
    ),
    (
        "As ε → ∞, the soft sort and rank collapse to a mean",
        "from_mean",
        lambda distances: distances[-1],
        "At ε = {most:g}, the largest distance from the mean (for the entropic sort, from "
        "−log mean exp(−x))",
    ),
    (
        "The soft sort and rank keep the order at every ε",
        "inversion",
        max,
        "From ε = {least:g} to {most:g}, the largest step in the wrong direction",
    ),
)


def section(campaign: Campaign) -> Section:
    figures = [_figure(record) for record in campaign.figure_records("soft_operators")[:1]]
    return Section("Soft sort and soft rank", figures or [_NOT_RUN])


def claims(campaign: Campaign) -> list[Claim]:
    records = campaign.figure_records("soft_operators")
    if not records:
        return [Claim(statement, SOURCE, "not run", _NOT_RUN) for statement, *_ in _CLAIMS]
    details, found = records[0].details, []
    ends = {"least": details["checked"][0], "most": details["checked"][-1]}
    protocol = (
        f"A check on {records[0].settings['lists']:,} random lists of {details['length']}, in "
        f"float32. Up to {_ROUNDING:g} counts as rounding."
    )
    for statement, key, pick, words in _CLAIMS:
        worst = {name: pick(details["checks"][own][key]) for own, name in _REGULARIZERS.items()}
        sizes = " and ".join(f"{size:.2g} ({name})" for name, size in worst.items())
        holds = all(size <= _ROUNDING for size in worst.values())
        finding = f"{words.format_map(ends)} is {sizes}."
        found.append(
            Claim(statement, SOURCE, "holds" if holds else "does not hold", finding, protocol)
        )
    return found


def _figure(record: Record) -> Figure:
    details = record.details
    example, strengths = details["example"], details["strengths"]
    colours = dict(zip(sorted(example), plotting.PALETTE, strict=False))
    legend = [plotting.legend_key(f"{value:g}", color=colour) for value, colour in colours.items()]
    canvas, panels = plotting.panels(4, columns=2, size=(3.4, 1.6), legend=legend)
    shown = [(own, operator) for own in _REGULARIZERS for operator in ("sort", "rank")]
    for axes, (regularizer, operator) in zip(panels, shown, strict=True):
        paths = zip(*details["paths"][regularizer][operator], strict=True)
        for value, path in zip(colours if operator == "sort" else example, paths, strict=True):
            axes.semilogx(strengths, path, color=colours[value])
        plotting.plain_log_ticks(axes.xaxis, strengths[0], strengths[-1])
        axes.set(title=f"Soft {operator}, {_REGULARIZERS[regularizer]}", xlabel="ε")
        axes.set_ylabel("value" if operator == "sort" else "rank")
    return plotting.finish(
        canvas,
        "soft_operators",
        "Fast Sort against its strength ε",
        f"The list is ({', '.join(f'{value:g}' for value in example)}), and each item has a line. "
        "The lines start at the hard result, never cross, and meet at a mean.",
    )
