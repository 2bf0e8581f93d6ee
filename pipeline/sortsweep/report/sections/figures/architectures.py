"""Tables 4-13, from what the models say of themselves."""

from sortsweep.report.evidence.claims import Claim
from sortsweep.report.names import label, size, value_name
from sortsweep.report.rendering.document import DASH, Content, Table, TableEntry, row
from sortsweep.report.results import ProfileResults
from sortsweep.store.records import Record

_MATCHED = 0.05  # a Transformer may be this much larger and still count as matched
_COUNTS = ("parameters", "flops")
_INTRODUCTION = (
    "Each table lists the layers in the order in which they ran, at full width. A FLOP is a "
    "multiply-add of a convolution or a matrix product, for one sequence. Max-pooling comes before "
    "ReLU, which gives the same result as the paper's order with less work."
)
# By task, length and scorer: the model's table in the paper, and its parameters and FLOPs there.
_PRINTED = {
    ("mnist_digits", 3, "cnn"): (4, "855K", "130M"),
    ("mnist_digits", 3, "transformer_s"): (5, "665K", "130M"),
    ("mnist_digits", 3, "transformer_l"): (6, "3.104M", "137M"),
    ("svhn", 3, "cnn"): (7, "1.226M", "326M"),
    ("svhn", 3, "transformer_s"): (8, "1.223M", "210M"),
    ("svhn", 3, "transformer_l"): (9, "3.475M", "332M"),
    ("mnist_fragments", 4, "cnn"): (10, "84K", "1.498M"),
    ("mnist_fragments", 4, "transformer"): (11, "87K", "946K"),
    ("cifar10_fragments", 4, "cnn"): (12, "85K", "1.663M"),
    ("cifar10_fragments", 4, "transformer"): (13, "87K", "1.111M"),
}


def _models(profile: ProfileResults) -> dict[tuple[str, int, str], Record]:
    records = profile.figure_records("architecture")
    return {(r.settings["task"], r.settings["n"], r.settings["scorer"]): r for r in records}


def of_the_paper(profile: ProfileResults) -> dict[tuple[str, str], Record]:
    """Each of the paper's models that has been measured, by task and scorer."""
    return {(key[0], key[2]): record for key, record in _models(profile).items() if key in _PRINTED}


def tables(profile: ProfileResults) -> list[Content]:
    found = [_table(model, record) for model, record in _models(profile).items()]
    return [_INTRODUCTION, *found] if found else []


def _table(model: tuple[str, int, str], record: Record) -> Table:
    number, *printed = _PRINTED.get(model, (None, None, None))
    rows = [
        row(
            layer["layer"],
            *(layer.get(key) or DASH for key in ("size", "kernel", "details")),
            *(f"{layer[key]:,}" if layer[key] else DASH for key in _COUNTS),
        )
        for layer in record.details["layers"]
    ]
    totals = [
        TableEntry(f"{record.metrics[key]:,.0f}", [f"paper {theirs}"] if theirs else [])
        for key, theirs in zip(_COUNTS, printed, strict=True)
    ]
    title = label(record.settings, ["task", "scorer"])
    shape = " × ".join(map(str, record.details["item_shape"]))
    return Table(
        f"table{number}" if number else "architecture_{}_{}_{}".format(*model),
        title,
        f"For a sequence of {record.settings['n']} items of {shape}.",
        ["Layer", "Input × output", "Kernel", "Details", "Parameters", "FLOPs"],
        [*rows, row("Total", "", "", "", *totals)],
        folded=f"{totals[0].text} parameters and {size(record.metrics['flops'])} FLOPs.",
        number=str(number or ""),
    )


def capacity_claim(profile: ProfileResults) -> Claim:
    statement = (
        "The small Transformers have fewer parameters and FLOPs than the CNNs, or at most "
        f"{_MATCHED:.0%} more"
    )
    claim, models = Claim("claim_capacity", statement, "§5"), of_the_paper(profile)
    ratios = {
        task: max(model.metrics[key] / cnn.metrics[key] for key in _COUNTS)
        for (task, scorer), model in models.items()
        if scorer in ("transformer", "transformer_s") and (cnn := models.get((task, "cnn")))
    }
    if not ratios:
        return claim
    task = max(ratios, key=lambda name: ratios[name])
    return claim.checked(
        ratios[task] <= 1 + _MATCHED,
        f"The largest ratio of either is {ratios[task]:.3f} ({value_name('task', task)}).",
        f"Counted at full width on {len(ratios)} of the 4 tasks.",
    )
