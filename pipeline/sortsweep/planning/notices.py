"""What a reader must be told before any table: stale cells, unchecked ones, unequal tuning."""

from collections.abc import Iterable, Sequence

from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.text import plural

_MOST_REASONS = 3


def notices(manifests: Sequence[Manifest]) -> list[str]:
    found = []
    for manifest in manifests:
        if reasons := [cell.out_of_date for cell in manifest.cells if cell.out_of_date]:
            found.append(
                f"Out of date: {plural(len(reasons), 'cell')} of {manifest.study}, because "
                f"{distinct(reasons)}. `sortsweep run` trains what is missing."
            )
        if budgets := unequal_budgets(manifest):
            found.append(f"In {manifest.study}, {budgets}")
    unchecked = [(m.study, cell.unchecked) for m in manifests for cell in m.cells if cell.unchecked]
    if studies := dict(unchecked):
        which = "these results" if len(studies) == len(manifests) else ", ".join(studies)
        found.append(
            f"Not checked: {which} could not be checked against the present settings, code and "
            f"data, because {distinct(why for _, why in unchecked)}."
        )
    return found


def distinct(reasons: Iterable[str]) -> str:
    listed = list(dict.fromkeys(part.rstrip(".") for why in reasons for part in why.split("; ")))
    return "; ".join(listed[:_MOST_REASONS]) + "; and more" * (len(listed) > _MOST_REASONS)


def budget(cell: ManifestCell) -> str:
    """How much tuning the cell gets."""
    if cell.search is None:
        return "no tuning"
    halving = " with halving" if cell.search.halving else ""
    return f"{plural(cell.search.budget, 'trial')} of {plural(cell.search.steps, 'step')}{halving}"


def unequal_budgets(manifest: Manifest) -> str | None:
    """Say so if the study's own rows are tuned otherwise than the baselines beside them."""
    sides: dict[object, tuple[dict[str, None], dict[str, None]]] = {}
    for cell in manifest.cells:
        if cell.runs or cell.search:
            problem = cell.settings.get("task"), cell.settings.get("n")
            sides.setdefault(problem, ({}, {}))[cell.baseline][budget(cell)] = None
    for own, theirs in sides.values():
        if own and theirs and own.keys() != theirs.keys():
            return (
                f"the tuning budgets differ, so the comparison is not even: its own rows get "
                f"{' or '.join(own)}, and the baselines {' or '.join(theirs)}."
            )
    return None
