"""A user's own items: which reader their source needs."""

from sortsweep.data.draft import Draft
from sortsweep.data.source import Source
from sortsweep.data.splits import Facts
from sortsweep.data.stamps import DATA_SUFFIXES, data_files
from sortsweep.errors import UserError


def load(source: Source, draft: Draft) -> Facts:
    path = source.require(source.path.name if source.path.is_file() else _only_file(source))
    if path.suffix.lower() not in DATA_SUFFIXES:
        raise UserError(
            f"{path}: the source of {source.name} must be a folder, or a .csv, .tsv or .npz file."
        )
    if path.suffix.lower() == ".npz":
        from sortsweep.data.own import arrays

        return arrays.load(path, source, draft)
    from sortsweep.data.own import images  # only tables need Arrow, which is slow to load

    return images.load(path, source, draft)


def _only_file(source: Source) -> str:
    folder = source.require(".")  # so that a second table is noticed
    found = data_files(folder)
    if not found:
        raise UserError(f"{folder} needs a .csv file with the columns path and value, or an .npz.")
    if len(found) > 1:
        raise UserError(
            f"{folder} has {', '.join(found[:5])}. Name one of them as the source in params.yaml."
        )
    return found[0]
