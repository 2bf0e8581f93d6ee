"""MQ2008 of LETOR 4.0 (Qin and Liu, 2013), as one of its five standard folds."""

from sortsweep.data.draft import Draft, Facts
from sortsweep.data.forms import lists
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLITS
from sortsweep.errors import UserError

_SPLIT_OF_PART = (0, 0, 0, 1, 2)  # counted round from the part with the fold's number
_SIZES = (784, 15_211, 46)


def load(source: Source, draft: Draft) -> Facts:
    fold, count = source.option("fold"), len(_SPLIT_OF_PART)
    names = [f"S{(fold - 1 + step) % count + 1}.txt" for step in range(count)]
    paths = [source.require(name, f"{name}.gz") for name in names]
    facts = lists.write(dict(zip(paths, _SPLIT_OF_PART, strict=True)), source, draft)
    sizes = (sum(facts["lists"].values()), sum(facts[s] for s in SPLITS), *facts["item_shape"])
    if sizes != _SIZES:
        raise UserError(
            f"{source.path}: mq2008 has {_SIZES} queries, documents and features, but this has "
            f"{sizes}. Give your own data a name of its own."
        )
    return facts | {"fold": fold}
