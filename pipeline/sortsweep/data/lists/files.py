"""Which files hold ranking data, and in which format. Planning asks, so NumPy stays out."""

import re
import zipfile
from pathlib import Path

from sortsweep.data.source import Source
from sortsweep.data.stamps import LIST_SUFFIXES, list_files
from sortsweep.errors import UserError
from sortsweep.settings.values import Settings, spelling

GROUP_ARRAYS = ("qid", "qids", "query_id")
SIZE_SUFFIXES = (".query", ".group")  # LightGBM's and XGBoost's files of list lengths
_FORMATS = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet", ".npz": "npz"}
_PACKED = (".csv.gz", ".tsv.gz", ".tar.gz")


def format_of(path: Path, has_group_column: bool = False) -> str:
    """csv, parquet, npz, svmlight or unknown."""
    suffix = path.suffix.lower()
    if suffix not in ("", *LIST_SUFFIXES) or Path(path.stem).suffix.lower() + suffix in _PACKED:
        return "unknown"
    return _FORMATS.get(suffix, "csv" if suffix == ".txt" and has_group_column else "svmlight")


def holds_lists(options: Settings, root: Path) -> bool | None:
    """Whether a user's source is ranking data. None if only the study can tell.

    That is so if it is not on this machine, or is an .npz with qid, which can be read either way.
    """
    if "group_column" in options:
        return True
    path = root / Path(options["source"]).expanduser()
    try:
        files = [path / name for name in list_files(path)] if path.is_dir() else [path]
        formats = {format_of(file) for file in files}
        if formats & {"csv", "unknown"} or not files:
            return False
        if not path.exists():
            return None
        if "npz" not in formats:
            return True
        with zipfile.ZipFile(next(f for f in files if format_of(f) == "npz")) as archive:
            names = " ".join(map(spelling, archive.namelist()))
    except (OSError, zipfile.BadZipFile):
        return False  # reading it will say what is wrong
    return None if any(word in names for word in GROUP_ARRAYS) else False


def files_of(source: Source) -> list[tuple[Path, int | None]]:
    """Each file, with the index of the split that its name gives it."""
    from sortsweep.data.splits import SPLIT_SPELLINGS, SPLIT_WORDS, SPLITS

    if source.path.is_file():
        return [(source.require(source.path.name), None)]
    folder = source.require(".")
    names = [name for name in list_files(folder) if not name.endswith(SIZE_SUFFIXES)]
    chosen: dict[str, int | None] = {}
    for code, split in enumerate(SPLITS):
        words = set(SPLIT_SPELLINGS[split])
        found = [name for name in names if words & set(re.split(r"[\W_]", name.lower()))]
        if len(found) > 1:
            raise UserError(
                f"{folder} has more than one {SPLIT_WORDS[split]} file: {', '.join(found[:5])}. "
                "Keep one of them in this folder."
            )
        chosen |= dict.fromkeys(found, code)
    if len(names) == 1:
        chosen = {names[0]: None}
    elif 0 not in chosen.values():
        raise UserError(
            f"{folder} needs one data file, or files named like train.txt, vali.txt and test.txt. "
            f"It has {', '.join(names[:5]) or 'none'}."
        )
    source.leave_out("file", [name for name in names if name not in chosen])
    return [(source.require(name), code) for name, code in chosen.items()]
