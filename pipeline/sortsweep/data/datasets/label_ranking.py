"""Label-ranking tables: a user's CSV, or the 21 benchmarks of Cheng, Hühn and Hüllermeier."""

from typing import NamedTuple

import numpy as np

from sortsweep.data.datasets.download import Remote, download
from sortsweep.data.draft import Draft, Facts
from sortsweep.data.forms import tables
from sortsweep.data.source import Source
from sortsweep.errors import UserError
from sortsweep.trial import Arrays

MIRRORS = [
    "https://raw.githubusercontent.com/alfaro96/scikit-lr/"
    "1525ae99c97db9f62928143e1cd973fe74ee85a2/sklr/datasets/data/label_ranking/"
]
_MAX_BYTES = 2**23


class _Benchmark(NamedTuple):
    rows: int
    features: int
    labels: int
    md5: str


BENCHMARKS = {
    "authorship": _Benchmark(841, 70, 4, "d334bca3467921574fcd9e9281f1ab80"),
    "bodyfat": _Benchmark(252, 7, 7, "edf6c5d5bac12cc5c60497c9da0c8326"),
    "calhousing": _Benchmark(20640, 4, 4, "2f47fb3aa1ec8be863f4a3022914b6f3"),
    "cold": _Benchmark(2465, 24, 4, "f01f46dd662a57f044d453fb3181458d"),
    "cpu_small": _Benchmark(8192, 6, 5, "efd22dbcd4e6b1da3f63f35467734d77"),
    "diau": _Benchmark(2465, 24, 7, "6e14747dd91bdabdca091c972ee2ea5d"),
    "dtt": _Benchmark(2465, 24, 4, "931c664e81ce91438cdeb3c2bd3533e8"),
    "elevators": _Benchmark(16599, 9, 9, "ac8c80f4cad0cef6d7e8873fa749e112"),
    "fried": _Benchmark(40768, 9, 5, "9f927041da7572da3d06928abbed534c"),
    "glass": _Benchmark(214, 9, 6, "71c2525ae1e1166ebff424999b9ad1b7"),
    "heat": _Benchmark(2465, 24, 6, "cce73af2bbcacfcb92a43aed4a428b5b"),
    "housing": _Benchmark(506, 6, 6, "1d9c4d8a401bf02c279ad44e8c4c7637"),
    "iris": _Benchmark(150, 4, 3, "3948c69a8dae83308ba5321f07606ab0"),
    "pendigits": _Benchmark(10992, 16, 10, "8db8bb25ef57b20702850cce2d038ecf"),
    "segment": _Benchmark(2310, 18, 7, "8ac22d10fff965c4b6cd1f40aa60c837"),
    "spo": _Benchmark(2465, 24, 11, "5dffac93346232a326d3b4b7bb6980f3"),
    "stock": _Benchmark(950, 5, 5, "99d2c880ef214da05e96959e00ebb288"),
    "vehicle": _Benchmark(846, 18, 4, "99b6c8f880da6dd157cd475451a6c3ff"),
    "vowel": _Benchmark(528, 10, 11, "fa828e8e957d41c92ded81c1bfc49e78"),
    "wine": _Benchmark(178, 13, 3, "569555acd04ac7a83bfdf82d51b41da6"),
    "wisconsin": _Benchmark(194, 16, 16, "2795d4522313070e2b9eb0294449cb0e"),
}
# Its usual name, and that of its download.
_FILES = {"cpu_small": ("cpu-small.csv", "cpu.csv")}


def load(source: Source, draft: Draft) -> Facts:
    name = source.name
    if name not in BENCHMARKS:
        return tables.write(draft, *tables.read_label_ranking(tables.own_file(source), source))
    benchmark, files = BENCHMARKS[name], _FILES.get(name, (f"{name}.csv",))
    remote = Remote(files[-1], f"md5:{benchmark.md5}", _MAX_BYTES)
    download(source, MIRRORS, [remote])
    path = source.require(*([source.path.name] if source.path.is_file() else files))
    if remote.matches(path):  # its first line gives the sizes, and no names
        table = np.loadtxt(path, delimiter=",", skiprows=1) + 0.0  # -0 becomes 0, as in any table
        features, ranks = np.hsplit(table, [benchmark.features])
    else:
        features, ranks = tables.read_label_ranking(path, source)
    if (found := (*features.shape, ranks.shape[1])) != benchmark[:3]:
        raise UserError(
            f"{path}: {name} has {benchmark[:3]} rows, features and labels, but this has {found}. "
            "Give your own table a name of its own."
        )
    return tables.write(draft, features, ranks)


def official_files(name: str) -> list[str]:
    return [_FILES.get(name, (f"{name}.csv",))[-1]]


def blank(name: str) -> Arrays:
    rows, count, labels, _ = BENCHMARKS[name]
    generator = np.random.default_rng(0)
    features = generator.normal(size=(rows, count))
    scores = generator.normal(features @ generator.normal(size=(count, labels)))
    return {"features": features, "ranks": scores.argsort().argsort() + 1.0}
