"""Tables 4-13, from what the models say of themselves."""

from dataclasses import dataclass

from sortsweep.report.campaign import Campaign
from sortsweep.report.document import Block, Claim, Entry, Table, row
from sortsweep.report.names import label, size, value_name
from sortsweep.store.records import Record

_MATCHED = 0.05  # a Transformer may be this much larger and still count as matched
_INTRODUCTION = (
    "Each table lists the layers in the order in which they ran, at full width. A FLOP is a "
    "multiply-add of a convolution or a matrix product, for one sequence. Max-pooling comes before "
    "ReLU, which gives the same result as the paper's order with less work."
)


@dataclass(frozen=True)
class Size:
    parameters: float
    flops: float


@dataclass(frozen=True)
class _Printed:
    """A model's table in the paper, and its size as Tables 1-3 there give it."""

    table: int
    n: int
    flops: str
    parameters: str


_PRINTED = {
    ("mnist_digits", "cnn"): _Printed(4, 3, "130M", "855K"),
    ("mnist_digits", "transformer_s"): _Printed(5, 3, "130M", "665K"),
    ("mnist_digits", "transformer_l"): _Printed(6, 3, "137M", "3.104M"),
    ("svhn", "cnn"): _Printed(7, 3, "326M", "1.226M"),
    ("svhn", "transformer_s"): _Printed(8, 3, "210M", "1.223M"),
    ("svhn", "transformer_l"): _Printed(9, 3, "332M", "3.475M"),
    ("mnist_fragments", "cnn"): _Printed(10, 4, "1.498M", "84K"),
    ("mnist_fragments", "transformer"): _Printed(11, 4, "946K", "87K"),
    ("cifar10_fragments", "cnn"): _Printed(12, 4, "1.663M", "85K"),
    ("cifar10_fragments", "transformer"): _Printed(13, 4, "1.111M", "87K"),
}


def _printed(record: Record) -> _Printed | None:
    found = _PRINTED.get((record.settings["task"], record.settings["scorer"]))
    return found if found and found.n == record.settings["n"] else None


def sizes(campaign: Campaign) -> dict[tuple[str, str], Size]:
    """Of each of the paper's models that has been measured, by task and scorer."""
    return {
        (r.settings["task"], r.settings["scorer"]): Size(
            r.metrics["parameters"], r.metrics["flops"]
        )
        for r in campaign.figure_records("architecture")
        if _printed(r)
    }


def tables(campaign: Campaign) -> list[Block]:
    found = {table.name: table for table in map(_table, campaign.figure_records("architecture"))}
    return [_INTRODUCTION, *found.values()] if found else []


def _table(record: Record) -> Table:
    settings, printed = record.settings, _printed(record)
    rows = [
        row(
            layer["layer"],
            *(layer.get(key) or Entry("–", faint=True) for key in ("size", "kernel", "details")),
            *(
                f"{layer[key]:,}" if layer[key] else Entry("–", faint=True)
                for key in ("parameters", "flops")
            ),
        )
        for layer in record.details["layers"]
    ]
    totals = [
        Entry(f"{record.metrics[key]:,.0f}", [f"paper {getattr(printed, key)}"] if printed else [])
        for key in ("parameters", "flops")
    ]
    name = f"architecture_{settings['task']}_{settings['n']}_{settings['scorer']}"
    title = label(settings, ["task", "scorer"])
    shape = " × ".join(map(str, record.details["item_shape"]))
    return Table(
        f"table{printed.table}" if printed else name,
        f"Table {printed.table}. {title}" if printed else title,
        f"For a sequence of {settings['n']} items of {shape}.",
        ["Layer", "Input × output", "Kernel", "Details", "Parameters", "FLOPs"],
        [*rows, row("Total", "", "", "", *totals)],
        folded=f"{totals[0].text} parameters and {size(record.metrics['flops'])} FLOPs.",
    )


def capacity_claim(campaign: Campaign) -> Claim:
    statement = (
        f"The small Transformers have fewer parameters and FLOPs than the CNNs, or at most "
        f"{_MATCHED:.0%} more"
    )
    known = sizes(campaign)
    ratios = {
        task: max(model.parameters / cnn.parameters, model.flops / cnn.flops)
        for (task, scorer), model in known.items()
        if scorer in ("transformer", "transformer_s") and (cnn := known.get((task, "cnn")))
    }
    if not ratios:
        return Claim(statement, "§5", "not run", "The architectures have not been measured.")
    task = max(ratios, key=lambda name: ratios[name])
    return Claim(
        statement,
        "§5",
        "holds" if ratios[task] <= 1 + _MATCHED else "does not hold",
        f"The largest ratio of either is {ratios[task]:.3f} ({value_name('task', task)}).",
        f"Counted at full width on {len(ratios)} of the 4 tasks.",
    )
