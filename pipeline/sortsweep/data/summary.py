"""What was understood of a prepared data set, in words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.catalog import sampled_from
from sortsweep.data.prepared import Prepared
from sortsweep.data.splits import SPLIT_WORDS, SPLITS, tied_count
from sortsweep.text import plural


def summarise(prepared: Prepared, *, brief: bool) -> str:
    """A line with the sizes and, unless `brief`, a line for each other thing that was found."""
    facts = prepared.facts
    if "rows" in facts:
        nouns = {"rows": "row", "features": "feature", "labels": "label"}
        sizes = ", ".join(plural(facts[key], noun) for key, noun in nouns.items() if key in facts)
    elif "lists" in facts:
        train, valid, test = (f"{facts['lists'][s]:,} {SPLIT_WORDS[s]}" for s in SPLITS)
        fold = f" in fold {facts['fold']}" if "fold" in facts else ""
        sizes = f"{train}, {valid} and {test} lists{fold}"
    else:
        train, valid, test = (f"{facts[split]:,} {SPLIT_WORDS[split]}" for split in SPLITS)
        sizes = f"{train}, {valid} and {test} items"
        if sampled_from(prepared.name, facts):
            sizes += " (a sample of the official set)"
    heading = f"{prepared.name}: ready, {prepared.digest[:12]}, {sizes}"
    details = [] if brief else list(prepared.notes)
    if not brief and "lists" not in facts:  # whose notes describe their values
        details.append(_values(prepared))
    return "\n  ".join([heading, *details]) + "\n"


def _values(prepared: Prepared) -> str:
    arrays = prepared.arrays()
    if "ranks" in arrays:
        tied = (np.diff(np.sort(arrays["ranks"]), axis=1) == 0).any(axis=1).sum()
        return f"The ranks run from {_span(arrays['ranks'])}. Rows with tied labels: {tied:,}."
    parts = [arrays["targets"]] if "targets" in arrays else [arrays[f"{s}_keys"] for s in SPLITS]
    values, tied = np.concatenate(parts), sum(map(tied_count, parts))
    within = " of the same split" if len(parts) > 1 else ""
    ties = f"{tied:,} of the {len(values):,} are tied with another{within}."
    if tied and len(parts) > 1:
        ties += " Tied items may come in any order, in training and in the scores."
    return f"The values run from {_span(values)}, and {len(np.unique(values)):,} are distinct. " + (
        ties if tied else f"None is tied with another{within}."
    )


def _span(values: NDArray[Any]) -> str:
    ends = (values.min().item(), values.max().item())
    return " to ".join(repr(end).removesuffix(".0") for end in ends)
