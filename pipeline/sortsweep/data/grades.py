"""What NDCG takes as relevance. Its gain, 2^grade - 1, makes no sense of a price or a count."""

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.places import places
from sortsweep.data.scaling import Floats
from sortsweep.data.source import Source, listed
from sortsweep.errors import UserError

HIGHEST_GRADE = 30  # LightGBM's limit too
_HIGHEST_PLAIN_GRADE = 10
_FIFTHS = 5


def grades_of(values: Floats, lists: NDArray[np.intp], source: Source) -> Floats:
    """The cases that need no setting lie far apart, so no one value turns one into another."""
    distinct, chosen = np.unique(values), source.option("grades")
    no_grades = distinct[(distinct < 0) | (distinct > HIGHEST_GRADE)]
    if not chosen and len(distinct) <= 2:
        source.note(f"For NDCG, {distinct[-1]:g} means relevant, and {distinct[0]:g} does not.")
        is_graded = distinct[0] == 0 and not len(no_grades)  # NDCG is the same for any one grade
        return values if is_graded else (values > distinct[0]).astype(np.float64)
    odd = np.setdiff1d(distinct, np.arange(_HIGHEST_PLAIN_GRADE + 1))
    # Three values may be two and a stray one, which must not make the lower of the two relevant.
    has_zeros = (values == 0).sum() > max(1, len(values) // 100)
    are_grades = not len(odd) and (len(distinct) > 3 or has_zeros)
    if chosen == "values" and len(no_grades):
        raise UserError(
            f"{source.path}: grades run from 0 to {HIGHEST_GRADE}, but one is {no_grades[0]:g}."
        )
    if chosen == "values" or (are_grades and not chosen):
        source.note("For NDCG, the values are the grades, and 0 means irrelevant.")
        return values
    if not chosen and len(no_grades) <= HIGHEST_GRADE:
        shown = listed([f"{value:g}" for value in (odd if len(odd) else distinct)[:3]])
        raise UserError(
            f"{source.path}: the values run from {distinct[0]:g} to {distinct[-1]:g}, and include "
            f"{shown}, so it is unclear what they mean. Give {source.name} an option "
            f'in params.yaml: "grades: values" for grades from 0 to {HIGHEST_GRADE}, each worth '
            'about twice the one below, or "grades: fifths" for amounts such as prices or counts.'
        )
    source.note(
        "For NDCG, the lowest fifth of each list gets the grade 0, and so on up to 4. "
        "Spearman uses the values themselves."
    )
    below, equal = places(values, lists)
    lengths = np.bincount(lists)[lists]
    is_best = (below > 0) & (below + equal == lengths)  # relevant, however many share that value
    return np.asarray(np.maximum(_FIFTHS * below // lengths, is_best), np.float64)
