"""Which files hold a user's data, and in which format. Planning asks, so NumPy stays out."""

import zipfile
from pathlib import Path

from sortsweep.settings.values import Settings, spelling
from sortsweep.text import natural_order

ITEM_SUFFIXES = (".csv", ".tsv", ".npz")
LENGTH_SUFFIXES = (".query", ".group")  # LightGBM's and XGBoost's files of list lengths
SUFFIXES = (
    *ITEM_SUFFIXES,
    *(".parquet", ".pq", ".txt", ".gz", ".svm", ".svmlight", ".libsvm", ".letor", ".dat"),
    *(".train", ".vali", ".valid", ".test", *LENGTH_SUFFIXES),
)
GROUP_ARRAYS = ("qid", "qids", "query_id")
_FORMATS = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet", ".npz": "npz"}
_NO_DATA = (".", "~$", "readme.", "license.", "licence.")
_PACKED = (".csv.gz", ".tsv.gz", ".tar.gz")


def data_files(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[str]:
    """The names of the folder's data files, less notes and those that editors keep beside them."""
    names = (path.name for path in folder.iterdir() if path.suffix.lower() in suffixes)
    return sorted(name for name in names if not name.lower().startswith(_NO_DATA))


def parquet_parts(folder: Path) -> list[str]:
    """The files of a folder that holds one table in parts, as Spark and pandas write it."""
    if any(format_of(folder / name) != "parquet" for name in data_files(folder)):
        return []
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    parts = (part for part in found if _FORMATS.get(part.suffix.lower()) == "parquet")
    shown = (p for p in parts if not any(name.startswith((".", "_")) for name in p.parts))
    return sorted(map(str, shown), key=natural_order)


def format_of(path: Path, has_group_column: bool = False) -> str:
    """csv, parquet, npz, svmlight or unknown."""
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if suffix not in ("", *SUFFIXES) or Path(path.stem).suffix.lower() + suffix in _PACKED:
        return "unknown"
    return _FORMATS.get(suffix, "csv" if suffix == ".txt" and has_group_column else "svmlight")


def holds_lists(options: Settings, main_folder: Path) -> bool | None:
    """Whether a user's source is ranking data. None if only the study can tell.

    That is so if it is not on this machine, or is an .npz with qid, which can be read either way.
    """
    if "group_column" in options:
        return True
    path = main_folder / Path(options["source"]).expanduser()
    try:
        files = [path / name for name in data_files(path)] if path.is_dir() else [path]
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
