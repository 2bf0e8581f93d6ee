"""Tables for regression and label ranking: the built-in ones, and a user's own."""

import hashlib

import numpy as np
import pytest
from data_support import serving
from mlxtend.data import boston_housing_data
from sklearn.datasets import dump_svmlight_file

from sortsweep import data
from sortsweep.data.catalog import names_of
from sortsweep.data.datasets import label_ranking, regression
from sortsweep.data.need import DataNeed
from sortsweep.errors import UserError

CLEAN = "size,age,price\n1200.5,3,10\n80,4.25,-2\n7,5,3\n"


@pytest.fixture(autouse=True)
def _no_replacement(monkeypatch):
    monkeypatch.delenv("SORTSWEEP_DATA", raising=False)


def prepare(root, name, form="regression", **options):
    return data.prepare(DataNeed(name, form), data.parse_options(name, options), root)


def own(root, text, form="regression", **options):
    name = f"{len(list(root.iterdir()))}.csv"
    (root / name).write_text(text, newline="")
    return prepare(root, "mine", form, source=name, **options)


def test_the_last_column_is_the_target_unless_another_is_named(tmp_path, caplog):
    last, named = own(tmp_path, CLEAN), own(tmp_path, CLEAN, value_column="Size")

    assert caplog.text.count("set value_column") == 1
    assert last.facts == {"rows": 3, "features": 2}
    assert last.arrays()["features"].tolist() == [[1200.5, 3], [80, 4.25], [7, 5]]
    assert last.arrays()["targets"].tolist() == [10, -2, 3]
    assert named.arrays()["features"].tolist() == [[3, 10], [4.25, -2], [5, 3]]
    assert named.arrays()["targets"].tolist() == [1200.5, 80, 7]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeffHouses\r\n\r\nSize;Age;Price\r\n1.200,5;3;10\r\n;;\r\n80;4,25;−2\r\n7;5;3\r\n", {}),
        (",size,age,price\n0,1200.5,3,10\n1,80,4.25,-2\n2,7,5,3\n", {}),
        ("size,age,price,by\n1200.5,3,10,a\n80,4.25,-2,\n7,5,3,c\n", {"ignore_columns": "By"}),
    ],
    ids=["spreadsheet", "pandas index", "ignored column"],
)
def test_a_file_as_people_save_it_gives_the_same_data(tmp_path, text, options):
    assert own(tmp_path, text, **options).digest == own(tmp_path, CLEAN).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.25", ""), "row 3, column age: .* empty"),
        (CLEAN.replace("-2", ""), "row 3, column price: .* is empty"),
        (CLEAN.replace("80", "n/a"), 'row 3, column size: .*"n/a"'),
        (CLEAN.replace("80", "1e200"), "row 3, column size: .* limit"),
        ("town,age,price\nYork,1,2\nBath,2,3\n", "text in town.*ignore_columns"),
        ("age,price\n1,2\n3,2\n", '"price" never changes'),
        ("age,,price\n1,2,3\n3,2,1\n", "column 2 .* no name"),
        ("age,Age,price\n1,2,3\n3,2,1\n", 'more than one .*"age"'),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        own(tmp_path, text)


def test_ranks_are_found_by_name_and_ties_share_their_mean(tmp_path):
    text = "Rank tea,ranking,Rank milk,rank3\n1,0.5,3,2\n1,0.7,1,3\n"

    arrays = own(tmp_path, text, "label_ranking").arrays()
    listed = own(tmp_path, "a,x,b\n2,7,1\n", "label_ranking", rank_columns=["B", "a"]).arrays()

    assert arrays["features"].tolist() == [[0.5], [0.7]]
    assert arrays["ranks"].tolist() == [[1, 3, 2], [1.5, 1.5, 3]]
    assert listed["ranks"].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,rank1,rank2\n5,1,2\n6,0,1\n", "row 3, column rank1: .* 1 to 2"),
        ("x,y,rank1\n5,1,1\n", "two or more columns of ranks"),
        ("rank1,rank2\n2,1\n", "no column of features"),
    ],
)
def test_bad_rankings_are_refused_with_their_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        own(tmp_path, text, "label_ranking")


def test_a_download_in_the_format_of_libsvm_is_the_same_housing_as_mlxtends(tmp_path):
    dump_svmlight_file(*boston_housing_data(), str(tmp_path / "housing"), zero_based=False)

    with serving(tmp_path) as url:
        downloaded = prepare(tmp_path, "housing", url=url).arrays()

    for name, array in prepare(tmp_path, "housing", source="mlxtend").arrays().items():
        np.testing.assert_allclose(downloaded[name], array, rtol=1e-14)


@pytest.mark.parametrize("content", ["<html>Moved</html>", "24 1:0.5 13:2\n"])
def test_a_download_that_is_not_the_table_is_not_kept(tmp_path, content):
    (tmp_path / "housing").write_text(content)

    with serving(tmp_path) as url, pytest.raises(UserError, match="its content is wrong"):
        prepare(tmp_path, "housing", url=url)

    assert not list((tmp_path / "data" / "downloads" / "regression").iterdir())


def test_the_target_of_bodyfat_is_the_fat_whichever_a_copy_puts_first(tmp_path, unpacked):
    usual = prepare(tmp_path, "bodyfat", source=str(unpacked / "regression"))
    features, fat = (usual.arrays()[name] for name in ("features", "targets"))
    swapped = np.c_[fat, features[:, 1:]], features[:, 0].copy()
    dump_svmlight_file(*swapped, str(tmp_path / "bodyfat"), zero_based=False)

    np.testing.assert_allclose(prepare(tmp_path, "bodyfat", source=".").arrays()["targets"], fat)


def test_a_benchmark_is_downloaded_checked_and_read_without_a_header(tmp_path, monkeypatch):
    content = b"2,1,2\r\n0.5,1,2\r\n-0.25,2,1\r\n"
    (tmp_path / "cpu.csv").write_bytes(content)

    with serving(tmp_path) as url:
        with pytest.raises(UserError, match="its checksum is not"):
            prepare(tmp_path, "cpu_small", "label_ranking", url=url)
        pinned = label_ranking._Benchmark(2, 1, 2, hashlib.md5(content).hexdigest())
        monkeypatch.setitem(label_ranking.BENCHMARKS, "cpu_small", pinned)
        downloaded = prepare(tmp_path, "cpu_small", "label_ranking", url=url)

    local = own(tmp_path, "x1,rank1,rank2\n0.5,1,2\n-0.25,2,1\n", "label_ranking")
    assert downloaded.digest == local.digest


def test_the_two_sets_named_housing_stay_apart(tmp_path, unpacked, monkeypatch):
    monkeypatch.setenv("SORTSWEEP_DATA", str(unpacked))

    values = prepare(tmp_path, "housing", source="mlxtend")
    rankings = prepare(tmp_path, "housing", "label_ranking", source="mlxtend")

    assert values.facts == {"rows": 506, "features": 13}
    assert rankings.facts == {"rows": 506, "features": 6, "labels": 6}
    assert prepare(tmp_path, "housing").digest == values.digest


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN + "7,5,9\n", "1 of the 4 rows"),
        (",a,price\nYork,1,2\nBath,2,3\n", "column 1 (no name)"),
        ("1.5,3,price\n1,2,3\n2,3,1\n", "holds mostly numbers"),
        (f"a,price\n1,{2**60}\n2,{2**60 + 1}\n3,0\n", "3 distinct values of price"),
    ],
)
def test_what_may_be_misread_in_a_table_is_warned_of(tmp_path, text, warning):
    [found] = own(tmp_path, text, value_column="price").warnings

    assert warning in found


def test_a_column_of_ranks_cannot_count_twice(tmp_path):
    with pytest.raises(UserError, match="named twice"):
        own(tmp_path, "a,x,b\n2,7,1\n", "label_ranking", rank_columns=["a", "b", "A"])


def test_a_users_table_cannot_pass_for_a_built_in_one(tmp_path):
    (tmp_path / "mine.csv").write_text(CLEAN)

    with pytest.raises(UserError, match="a name of its own"):
        prepare(tmp_path, "housing", source="mine.csv")


def test_the_name_of_a_built_in_table_is_free_for_a_users_pictures():
    assert data.parse_options("glass", {"source": "photos", "image_size": 8})["image_size"] == [
        8,
        8,
    ]


def test_every_listed_table_has_its_sizes():
    assert names_of("label_ranking") == tuple(label_ranking.BENCHMARKS)
    assert names_of("regression") == tuple(regression.SHAPES)
