"""What the values of ranking data mean, and what would give them away."""

import numpy as np
import pandas as pd
import pytest
from ranking_support import COLUMNS, FEATURES, clicks, prepare, prepare_frame, svmlight

from sortsweep import UserError, data
from sortsweep.data.need import DataNeed
from sortsweep.parts.tasks.ranking import Ranking


def warnings_of(prepared):
    return " ".join(prepared.warnings)


def with_values(values):
    frame = pd.DataFrame({"query": np.arange(len(values)) // 6, "grade": values})
    return frame.assign(a=np.random.default_rng(0).normal(size=len(frame)))


@pytest.mark.parametrize(
    "values",
    [
        [0, 31, 31, 31, 31, 31] * 40,
        [-1, -1, 1, 1, 1, 1] * 40,
        np.repeat(np.arange(80), [1, 5] * 40),
    ],
)
def test_a_perfect_scorer_gets_an_ndcg_of_1(tmp_path, values):
    arrays = prepare_frame(tmp_path, with_values(values)).arrays()
    scores = arrays["values"][arrays["test_rows"]]

    assert Ranking.measure_lists({}, scores, arrays, "test")["test_ndcg"] == 1


def test_two_values_mean_irrelevant_and_relevant(tmp_path):
    prepared = prepare_frame(tmp_path, with_values([1, 1, 1, 2, 2, 2] * 20))

    assert prepared.arrays()["grades"].tolist() == [0, 0, 0, 1, 1, 1] * 20


@pytest.mark.parametrize(
    ("values", "odd"),
    [(np.linspace(0.99, 29.99, 120), 30.5), (np.arange(120) % 3, -1), (np.arange(120) % 25, 31)],
)
def test_one_value_never_changes_what_the_others_mean(tmp_path, values, odd):
    changed = with_values([*values[:-1], odd])

    with pytest.raises(UserError, match=r"grades: values.*grades: fifths"):
        prepare_frame(tmp_path, changed)
    with pytest.raises(UserError, match=f"one is {odd}"):
        prepare_frame(tmp_path, changed, grades="values")
    after = prepare_frame(tmp_path, changed, grades="fifths").arrays()["grades"][:-6].tolist()
    before = prepare_frame(tmp_path, with_values(values), grades="fifths").arrays()["grades"]
    assert before[:-6].tolist() == after


@pytest.mark.parametrize("stray", [0, 3])
def test_a_stray_third_value_is_asked_about(tmp_path, stray):
    with pytest.raises(UserError, match="unclear"):
        prepare_frame(tmp_path, with_values([stray, *[1, 2] * 60]))


def test_sound_data_gets_no_warning(tmp_path):
    long = clicks().assign(query=lambda f: f.index // 12)

    assert not prepare_frame(tmp_path, clicks()).warnings
    assert not prepare_frame(tmp_path, long.assign(**(long[FEATURES] > 0))[:276]).warnings


@pytest.mark.parametrize("name", ["Unnamed: 0", "index", "row"])
def test_row_numbers_are_left_out(tmp_path, name):
    frame = clicks().sort_values("grade")
    frame.insert(0, name, np.arange(len(frame)))
    frame = frame if name == "row" else frame.sample(frac=1, random_state=0)

    assert prepare_frame(tmp_path, frame).facts["feature_names"] == FEATURES


def test_test_lists_that_copy_training_lists_are_warned_of(tmp_path):
    frame = clicks()
    copies = frame[frame["query"] < 7].assign(split="test").eval("query = query + 100")
    both = pd.concat([frame.assign(split="train"), copies[::-1]])

    assert "7 test lists are identical" in warnings_of(prepare_frame(tmp_path, both))


@pytest.mark.parametrize("form", ["lists", "items", "regression"])
def test_a_feature_that_gives_the_value_away_is_named_in_every_form(tmp_path, form):
    frame = clicks().eval("d = -7 * grade + a / 10")
    frame.to_csv(tmp_path / "own.csv", index=False)
    np.savez(tmp_path / "own.npz", features=frame[[*FEATURES, "d"]], values=frame["grade"])
    options = {
        "lists": {"source": "own.csv", **COLUMNS},
        "items": {"source": "own.npz"},
        "regression": {"source": "own.csv", "value_column": "grade"},
    }

    prepared = data.prepare(DataNeed("own", form), options[form], tmp_path)

    assert f"away: {3 if form == 'items' else 'd'}." in warnings_of(prepared)


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%d", "%d.%m.%Y", "%Y%m%d", "%m/%d/%y", "%b %d, %Y", "%d %B %Y", "shop1_%Y-%m-%d"],
)
def test_days_that_are_split_at_random_are_warned_of(tmp_path, layout):
    frame = clicks()
    later = np.where(frame["query"] < 30, "train", "test")
    frame["query"] = pd.to_datetime(frame["query"], unit="D", origin="2024").dt.strftime(layout)

    assert "dates" in warnings_of(prepare_frame(tmp_path, frame))
    assert not prepare_frame(tmp_path, frame.assign(split=later)).warnings


def test_svmlight_may_have_its_features_in_any_order_and_any_qid(tmp_path):
    lines = svmlight(clicks().assign(query=lambda f: f["query"].astype(object) + 2**63))
    turned = (" ".join([*w[:2], *w[:1:-1]]) for w in map(str.split, lines.splitlines()))
    (tmp_path / "plain.txt").write_text(lines)
    (tmp_path / "turned.txt").write_text("\n".join(turned))

    prepared = prepare(tmp_path, "turned.txt")

    assert prepared.digest == prepare(tmp_path, "plain.txt").digest
    assert sum(prepared.facts["lists"].values()) == 40


def test_files_may_each_number_their_lists_from_0_but_not_their_features_otherwise(tmp_path):
    def read(test):
        (tmp_path / "train.txt").write_text(svmlight(clicks()))
        (tmp_path / "test.txt").write_text(test)
        return prepare(tmp_path, ".")

    separate = read(svmlight(clicks(9, seed=1)))
    assert (separate.facts["lists"], separate.warnings) == (
        {"train": 34, "valid": 6, "test": 9},
        (),
    )
    assert "identical" in warnings_of(read(svmlight(clicks())))
    with pytest.raises(UserError, match="rows in the training and the test"):
        read(svmlight(clicks().query("query > 30")))
    with pytest.raises(UserError, match="counts its features from 0"):
        read(svmlight(clicks(9, seed=1), first=0))


@pytest.mark.parametrize("folder", ["parts", "parts.parquet"])
@pytest.mark.parametrize("partitions", [None, ["query"], ["split", "query"]])
def test_a_folder_of_parquet_parts_is_one_table(tmp_path, folder, partitions):
    def write(rows, name):
        path = tmp_path / folder
        path.mkdir(exist_ok=True)
        rows.to_parquet(path if partitions else path / name, partition_cols=partitions)

    def by_split(prepared):
        arrays = prepared.arrays()
        return [arrays["features"][arrays[f"{s}_rows"]].tolist() for s in ("train", "test")]

    frame = clicks().assign(split=lambda f: np.where(f["query"] % 4, "train", "test"))
    for number, rows in frame.groupby(frame["query"] // 15):
        write(rows[rows.columns[:: -1 if number else 1]], f"part-{number}.parquet")
        (tmp_path / folder / "README.txt").touch()
        prepared = prepare(tmp_path, folder, **COLUMNS)

    assert by_split(prepared) == by_split(prepare_frame(tmp_path, frame))
