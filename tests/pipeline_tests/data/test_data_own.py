"""A user's own images and feature vectors."""

import numpy as np
import pytest
import torch
from data_support import digits, find, prepare
from PIL import ExifTags, Image

from sortsweep.data.formats.pictures import picture_info, read_picture
from sortsweep.errors import Invalid, UserError
from sortsweep.parts import tasks

SPLITS = ("train", "valid", "test")
COUNT = 40
ROWS = [f"img/{i}.png,{i}.5" for i in range(COUNT)]


@pytest.fixture
def pixels():
    return digits()["train_items"][:COUNT, 0]


@pytest.fixture
def folder(tmp_path, pixels):
    """Real digits as files. Picture i has the value i + 0.5."""
    (tmp_path / "mine" / "img").mkdir(parents=True)
    for i, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / "mine" / "img" / f"{i}.png")
    write(tmp_path / "mine", "path,value", *ROWS)
    return tmp_path / "mine"


def write(folder, *lines):
    (folder / "labels.csv").write_text("\n".join(lines), encoding="utf-8")


def mine(folder, **options):
    return prepare(folder.parent, "mine", source="mine", **options)


def from_npz(root, options=(), **arrays):
    np.savez(root / "mine.npz", **arrays)
    return prepare(root, "mine", source="mine.npz", **dict(options))


def test_each_picture_is_in_one_split_with_its_value(folder, pixels):
    prepared = mine(folder)
    arrays = prepared.arrays()
    items, keys = (np.concatenate([arrays[f"{s}_{p}"] for s in SPLITS]) for p in ("items", "keys"))

    assert prepared.facts == {"train": 28, "valid": 6, "test": 6, "item_shape": [1, 28, 28]}
    assert sorted(keys) == [i + 0.5 for i in range(COUNT)]
    assert np.array_equal(items[:, 0], pixels[keys.astype(int)])


def test_a_table_that_a_spreadsheet_sorted_and_saved_is_the_same_data_set(folder):
    clean = mine(folder).digest
    rows = [f"{i},5;.\\img\\{i}.png" for i in reversed(range(COUNT))]
    write(folder, "\ufeffMy pictures;", "Age;File name", *rows, ";")

    assert mine(folder, path_column="file name", value_column="age").digest == clean


def test_the_split_column_is_obeyed_and_a_missing_split_comes_from_training(folder):
    words = ["Test"] * 10 + ["training"] * 30
    write(folder, "path,value,split", *map(",".join, zip(ROWS, words, strict=True)))

    prepared = mine(folder)

    assert sorted(prepared.arrays()["test_keys"].astype(int)) == list(range(10))
    assert (prepared.facts["train"], prepared.facts["valid"]) == (26, 4)


def test_an_edited_picture_is_noticed(folder):
    before = mine(folder)
    Image.new("L", (28, 28)).save(folder / "img" / "3.png")

    assert find(folder.parent, "mine", source="mine") is None
    assert mine(folder).digest != before.digest


def test_predict_reads_photographs_of_any_size_as_training_saw_them(folder, pixels):
    for i, picture in enumerate(pixels):
        Image.fromarray(picture).convert("RGB").resize((600 + i, 300)).save(folder / f"{i}.jpg")
    write(folder, "path,value", *(f"{i}.jpg,{i}" for i in range(COUNT)))
    task = tasks.make_sequences("mine", mine(folder).arrays(), 5, "cpu")
    items, keys = next(task.evaluation_batches("test", 1))

    read = tasks.pictures_to_items("mine", [folder / f"{k:.0f}.jpg" for k in keys[0]], (3, 62, 128))

    assert task.item_shape == (3, 62, 128)
    assert torch.equal(read, items[0])


def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path, pixels):
    upright = np.hstack(pixels[:2])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(upright.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * upright, 255 - upright])).save(tmp_path / "clear.png")

    for path in tmp_path.iterdir():
        assert picture_info(path).shape == (1, 28, 56)
        assert np.array_equal(read_picture(path, (1, 28, 56))[0], upright)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["path,value", *ROWS, "img/gone.png,1"], "row 42, column path: there is no file"),
        (["path,value", *ROWS, "./img/0.png,1"], "row 42, column path: .* in row 2 too"),
        (["path,value", *ROWS, ",1"], "row 42, column path: .* is empty"),
        (["path,value", *ROWS, "labels.csv,1"], "labels.csv is not an image"),
        (["path,value,split", f"{ROWS[0]},tset"], 'row 2, column split: .* mean "test"'),
        (["file,value", *ROWS], '"path" is not a column'),
        (["path,value", *ROWS[:5]], "too few items"),
        (["path,value", *(f"img/{i}.png,1" for i in range(COUNT))], "no order to learn"),
    ],
)
def test_a_mistake_in_the_table_is_named(folder, lines, message):
    write(folder, *lines)

    with pytest.raises(UserError, match=message):
        mine(folder)


def test_two_tables_in_the_folder_need_a_choice(folder):
    (folder / "old.csv").touch()

    with pytest.raises(UserError, match=r"has labels\.csv, old\.csv"):
        mine(folder)
    assert prepare(folder.parent, "mine", source="mine/labels.csv").facts["train"] == 28


def test_images_in_an_npz_may_have_any_usual_layout(tmp_path, pixels):
    values = np.arange(COUNT)
    layouts = [pixels, pixels[..., None], pixels[:, None], pixels / 255, pixels.astype(np.int64)]

    assert len({from_npz(tmp_path, images=x, values=values).digest for x in layouts}) == 1
    options = {"image_size": [14, 20], "color": "RGB"}
    assert from_npz(tmp_path, options, X=pixels, y=values).facts["item_shape"] == [3, 14, 20]


def test_feature_vectors_are_standardised_by_the_training_split_alone(tmp_path, pixels):
    features, values = pixels.reshape(COUNT, -1) * 1e4, np.arange(COUNT)
    split = ["train"] * 20 + ["val"] * 10 + ["test"] * 10

    prepared = from_npz(tmp_path, features=features, values=values, split=split)
    arrays = prepared.arrays()

    np.testing.assert_allclose(arrays["feature_mean"], features[:20].mean(axis=0))
    restored = arrays["test_items"] * arrays["feature_std"] + arrays["feature_mean"]
    np.testing.assert_allclose(restored, features[arrays["test_keys"].astype(int)], atol=1)
    task = tasks.make_sequences("mine", arrays, 3, "cpu")
    assert task.pictures(task.train_batch(2, torch.Generator())[0]) is None
    with pytest.raises(Invalid, match=r"valid .* mine .* 10"):
        tasks.task_of({"task": "mine", "n": 11}).check_data(prepared.facts)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": np.ones((9, 2))}, "It has: arr_0"),
        ({"x": np.ones((9, 2)), "y": np.ones(8)}, "for each of the 9"),
        ({"x": [[1, 2], [3, np.nan]], "y": [1, 2]}, r"x\[1, 1\] is nan"),
        ({"x": np.ones((2, 2)), "y": ["a", "b"]}, "must hold numbers"),
        ({"x": -np.ones((2, 4, 4)), "y": [1, 2]}, "run from -1"),
        ({"x": np.array([{}, {}]), "y": [1, 2]}, "plain arrays"),
        ({"x": np.ones((2, 2)), "y": [1, 2], "split": [0, 1]}, r"split\[0\]"),
    ],
)
def test_a_mistake_in_an_npz_is_named(tmp_path, arrays, message):
    with pytest.raises(UserError, match=f"mine.npz.*{message}"):
        from_npz(tmp_path, **arrays)
