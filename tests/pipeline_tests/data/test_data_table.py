"""CSV files as people save them."""

import random

import pytest

from sortsweep.data.formats import csv_file
from sortsweep.data.formats.csv_file import read_sheet
from sortsweep.errors import UserError


def numbers(tmp_path, text, required=(), decimal=None):
    path = tmp_path / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    columns = ["age", "net_weight"]
    return read_sheet(path, required).with_decimal(decimal, columns).numbers(columns).tolist()


@pytest.mark.parametrize("required", [(), ("age",)])
@pytest.mark.parametrize(
    "text",
    [
        "id,age,net_weight\na,1.5,-2\nb,3,1200.25\n",
        "\ufeffID,Age,Net Weight\r\na,1.5,-2\r\nb,3,1200.25",
        "id,age,net_weight\ra,1.5,-2\rb,3,1200.25\r",
        "id;age;net_weight\na;1,5;-2\nb;3;1.200,25\n",
        "id\tage\tnet_weight\na\t1,5\t−2\nb\t3\t1\xa0200,25\n",
        "id | age | net_weight\na | 15e-1 | -2.\nb | +3 | 1'200.25\n",
        'id, age, net_weight\n"a; b", "1,5", -2\n"two\nlines", 3, "1200,25"\n',
        'id,age,net_weight\na,1.5,-2\nb,3,"1,200.25"\n',
        "Snapshot; spring, 2024\n\nid,age,net_weight\n,,\na,1.5,-2\n\nb,3,1200.25\n,,\n",
        "sep=;\nSnapshot;;;\nid;age;net_weight;\na;1.5;-2;\nb;3;1200.25;\n",
        ",age,net_weight\n0,1.5,-2\n1,3,1200.25\n",
        "age,net_weight,note\n1.5,-2\n3,1200.25,late\n",
    ],
)
def test_every_spelling_gives_the_same_numbers(tmp_path, text, required):
    assert numbers(tmp_path, text, required) == [[1.5, -2], [3, 1200.25]]


def test_a_mark_before_three_digits_is_never_guessed(tmp_path):
    text = "age;net_weight\n1;2\n3;1.234\n"

    with pytest.raises(UserError, match=r"row 3, column net_weight: .* 1\.234 or 1234"):
        numbers(tmp_path, text)
    assert numbers(tmp_path, text, decimal="point")[1] == [3, 1.234]
    assert numbers(tmp_path, text, decimal="comma")[1] == [3, 1234]
    assert numbers(tmp_path, text.replace(";", ","))[1] == [3, 1.234]
    assert numbers(tmp_path, text + "0,5;1\n")[1] == [3, 1234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "It is empty"),
        ("age,net_weight\n\n", "no rows"),
        ("1,2\n3,4\n", "row 1: .* holds numbers"),
        ("age,weight\n1,2\n", 'Did you mean "weight"'),
        ("age,Age,net_weight\n1,2,3\n", "more than one column"),
        ("age,net_weight\n1,2\n\n3,\n", "row 4, column net_weight: .* is empty"),
        ("age,net_weight\n1,2\nnan,4\n", 'row 3, column age: .* "nan"'),
        ("age,net_weight\n1,2\n1e999,4\n", "row 3, column age: must be a finite"),
        ("age,net_weight\n1,2 kg\n", "row 2, column net_weight: .* no unit"),
        ("age;net_weight\n1.5;2\n3,5;4\n", "row 3, column age: .* another decimal mark"),
        ("age,net_weight\n1,2\n1,2\n3,5,4\n", "row 4: .*3 cells.* 2"),
        ('age,net_weight,note\n1,2,"odd\n3,4,fine\n', "row 2: .* quote left open"),
        ("age,net_weight\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(UserError, match=f"table.csv.*{message}"):
        numbers(tmp_path, text)


@pytest.mark.parametrize("block_bytes", [40, 41, 64, 2**20])
def test_short_and_empty_rows_keep_their_places_across_blocks(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block_bytes)
    forms = random.Random(0).choices(["{},1,x", "{},1", "{},1,,,", "", " ", ",,"], k=300)
    forms[100:130] = ["{},1"] * 30
    lines = [form.format(number) for number, form in enumerate(forms, 2)]
    (tmp_path / "table.csv").write_text("\n".join(["row,b,note", *lines, "302,1"]))

    read = read_sheet(tmp_path / "table.csv", ["row", "b"])

    expected = [number for number, form in enumerate(forms, 2) if "{}" in form] + [302]
    assert read.numbers(["row"])[:, 0].tolist() == read.row_numbers.tolist() == expected


def test_a_table_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "table.csv").open("wb") as file:
        file.truncate(csv_file.MAX_BYTES + 1)

    with pytest.raises(UserError, match="limit of 4 GiB"):
        read_sheet(tmp_path / "table.csv")
