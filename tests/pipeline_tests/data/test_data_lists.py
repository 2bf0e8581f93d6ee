"""Ranking data is read alike from every format, and whatever is unusual in it is counted."""

import gzip

import numpy as np
import pandas as pd
import pytest
from ranking_support import COLUMNS, FEATURES, clicks, prepare, prepare_frame, svmlight

from sortsweep import data
from sortsweep.data.formats import csv_file
from sortsweep.data.formats import svmlight as svmlight_reader
from sortsweep.data.need import DataNeed
from sortsweep.data.splits import SPLITS
from sortsweep.data.summary import summarise
from sortsweep.errors import UserError

FRAME = clicks()
FRAME.loc[::3, "c"] = 0.0


def numbers(prepared):
    arrays = prepared.arrays()
    return {name: arrays[name].tolist() for name in arrays if name != "feature_names"}


def lists_of(prepared, frame):
    return [set(frame["query"].iloc[prepared.arrays()[f"{split}_rows"]]) for split in SPLITS]


def test_every_format_gives_the_same_arrays(tmp_path, monkeypatch):
    expected = numbers(prepare_frame(tmp_path, FRAME))
    monkeypatch.setattr(svmlight_reader, "_BLOCK_BYTES", 200)
    FRAME.astype({"query": "category"}).to_parquet(tmp_path / "a.parquet")
    FRAME.rename(columns=str.title).to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    np.savez(tmp_path / "a.npz", x=FRAME[FEATURES], y=FRAME.grade, qid=FRAME["query"])
    (tmp_path / "a.svm").write_text(svmlight(FRAME, first=0))
    letor = "\ufeff# LETOR\n\n" + svmlight(FRAME).replace("\n", " #docid = 1:2\r\n")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(letor.encode()))

    for name in ("a.parquet", "a.csv"):
        assert numbers(prepare(tmp_path, name, **COLUMNS)) == expected, name
    for name in ("a.npz", "a.svm", "a.txt.gz"):
        assert numbers(prepare(tmp_path, name)) == expected, name


def test_a_list_stays_whole_in_one_split_whatever_the_order_of_the_rows(tmp_path):
    mixed = FRAME.sample(frac=1, random_state=0)
    expected = lists_of(prepare_frame(tmp_path, FRAME), FRAME)
    prepared = prepare_frame(tmp_path, mixed)
    rows, lengths = (prepared.arrays()[f"train_{part}"] for part in ("rows", "lengths"))

    assert lists_of(prepared, mixed) == expected
    assert list(map(len, expected)) == [28, 6, 6]
    assert len(set.union(*expected)) == 40
    assert {mixed["query"].iloc[r].nunique() for r in np.split(rows, lengths.cumsum()[:-1])} == {1}


def test_files_give_the_splits_and_a_new_one_is_noticed(tmp_path):
    (tmp_path / "web").mkdir()

    def write(name, frame):
        (tmp_path / "web" / name).write_text(svmlight(frame, qid=False))
        frame.groupby("query").size().to_csv(
            tmp_path / "web" / f"{name}.query", index=False, header=False
        )

    write("rank.train", FRAME[FRAME["query"] < 20])
    write("rank.test", FRAME[FRAME["query"] >= 30].assign(c=0))
    assert prepare(tmp_path, "web").facts["lists"] == {"train": 17, "valid": 3, "test": 10}
    write("vali.txt", FRAME[FRAME["query"].between(20, 24)])
    assert prepare(tmp_path, "web").facts["lists"] == {"train": 20, "valid": 5, "test": 10}


def test_the_summary_counts_what_is_unusual(tmp_path):
    frame = pd.DataFrame({"query": np.repeat(range(20), 2), "grade": [0, 1] * 20, "a": range(40)})
    odd = {"query": [20, 21, 21, 22, 22, 3], "grade": [1, 0, 0, 2, 2, None], "a": ["", "NA"] * 3}
    frame = pd.concat([frame, pd.DataFrame(odd)]).assign(url="a, b", new=True)
    prepared = prepare_frame(tmp_path, frame)
    said = summarise(prepared, brief=False) + " ".join(prepared.warnings)

    assert prepared.facts["feature_names"] == ["a", "new"]
    for words in (
        "17 training",
        "Missing features: 5.",
        "Lists of one: 1.",
        "all equal: 2.",
        "nothing relevant: 1.",
        "left out: url.",
        "Rows with no value: 1.",
    ):
        assert words in said


def test_a_row_of_totals_gets_a_warning(tmp_path):
    total = pd.DataFrame([{**FRAME.sum(), "query": "Total"}])

    with pytest.raises(UserError, match="Total"):  # its sum is no grade
        prepare_frame(tmp_path, pd.concat([FRAME, total]))
    assert (
        "Total" in prepare_frame(tmp_path, pd.concat([FRAME, total]), grades="fifths").warnings[0]
    )


def test_units_and_an_outlier_leave_the_features_alone(tmp_path):
    expected = prepare_frame(tmp_path, FRAME).arrays()["features"].copy()
    other = FRAME.assign(a=FRAME.a * 1e-12, b=FRAME.b * 1e3 + 1.8e12)
    other.loc[FRAME.c.idxmax(), "c"] = 1e200
    found = prepare_frame(tmp_path, other).arrays()["features"]

    usual = other.c < 1e200
    np.testing.assert_allclose(found[usual], expected[usual], atol=1e-5)
    assert np.isfinite(found).all()


def test_values_that_are_no_grades_are_graded_within_their_list(tmp_path):
    returns = [-3.5, 900, 0.1, -1, 7]
    frame = pd.DataFrame({"query": np.repeat(range(9), 5), "grade": returns * 9, "a": range(45)})

    prepared = prepare_frame(tmp_path, frame, grades="fifths")

    assert prepared.arrays()["grades"].tolist() == [0, 4, 2, 1, 3] * 9


def test_the_decimal_mark_holds_from_block_to_block(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", 128)
    rows = [f"{i // 2};{i % 2};{'0,5' if i == 0 else '1,250'}\n" for i in range(60)]
    (tmp_path / "a.csv").write_text("query;grade;a\n" + "".join(rows))

    assert prepare(tmp_path, "a.csv", **COLUMNS).arrays()["feature_mean"].tolist() == [1.25]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1 qid:1 1:2\n\n0 qid:1 1:x\n", r"a.txt, line 3: could not convert"),
        ("a.txt", "1 qid:1 1:2\n0 1:3\n", r"a.txt, line 2: it has no qid"),
        ("a.txt", "1 qid:1 1:inf\n", r"line 1: a number is infinite"),
        ("a.txt", "1 qid:1 99999999:1\n", r"line 1: .* limit of 10,000"),
        ("a.txt", "# nothing\n", r"a.txt has no row"),
        ("a.txt.gz", "1 qid:1 1:2\n", r"a.txt.gz is damaged"),
        ("a.xlsx", "PK", r"a.xlsx: .*parquet"),
        ("a.parquet", "query,grade\n", r"a.parquet is damaged"),
        ("a.csv", "query,grade,a\n1,0,1\n1,1,2\n1,1,2kg\n", r"row 4, column a: .*2kg"),
        ("a.csv", "query,grade,a\n1,0,1\n,1,2\n", r"row 3, column query: must name a list"),
        ("a.csv", "query,grades,a\n1,0,1\n", r'Did you mean "grades"'),
        ("a.csv", "query,grade,a,split\nq,0,1,train\nq,1,2,test\n", r'"q" .*training.*test'),
        ("a.csv", "query,grade,a\n1,0,1\n1,1,2\n", r"training split gets 0"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)

    with pytest.raises(UserError, match=message):
        prepare(tmp_path, name, **({} if ".txt" in name else COLUMNS))


def test_mq2008_has_its_standard_folds(unpacked, tmp_path):
    """Fold k trains on the parts k to k + 2, validates on k + 3 and tests on k + 4."""
    options = {"source": str(unpacked / "mq2008")}
    folds = [data.prepare(DataNeed("mq2008", "lists", fold=k), options, tmp_path) for k in (1, 2)]

    assert [folds[0].facts[split] for split in SPLITS] == [9630, 2707, 2874]
    assert folds[0].facts["lists"] == {"train": 471, "valid": 157, "test": 156}
    assert folds[1].facts["valid"] == folds[0].facts["test"]
