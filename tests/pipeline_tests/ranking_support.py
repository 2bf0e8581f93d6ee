"""Small ranking data in every format."""

import numpy as np
import pandas as pd

from sortsweep import data
from sortsweep.data.need import DataNeed

COLUMNS = {"group_column": "query", "value_column": "grade"}
FEATURES = ["a", "b", "c"]


def clicks(lists=40, seed=0):
    """Lists of 2 to 12 rows, whose grade follows a and b."""
    random = np.random.default_rng(seed)
    query = np.repeat(np.arange(lists), random.integers(2, 13, lists))
    a, b, c = random.normal(size=(3, len(query))).round(4)
    grade = np.digitize(a - b, [0, 1.2])
    return pd.DataFrame({"query": query, "grade": grade, "a": a, "b": b, "c": c})


def svmlight(frame, first=1, qid=True):
    return "".join(
        f"{row.grade} {f'qid:{row.query} ' * qid}"
        + " ".join(f"{i}:{x}" for i, x in enumerate([row.a, row.b, row.c], first) if x)
        + "\n"
        for row in frame.itertuples()
    )


def prepare(root, source, **options):
    parsed = data.parse_options("own", {"source": source, **options})
    return data.prepare(DataNeed("own", "lists"), parsed, root)


def prepare_frame(root, frame, **options):
    frame.to_csv(root / "own.csv", index=False)
    return prepare(root, "own.csv", **COLUMNS | options)
