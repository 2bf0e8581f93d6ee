"""Each task builds the sequences that it describes, and a scorer can learn them."""

import numpy as np
import pytest
import torch
from data_support import digits, prepare
from PIL import Image

from sortsweep import data
from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.parts import tasks
from sortsweep.parts.scorers import make_scorer

SPLITS = ("train", "valid", "test")
CASES = [
    (name, n)
    for name, spec in tasks.TASKS.items()
    for n in ((4, 9, 100) if spec.family == "fragments" else [3])
]


def blank(name):
    return data.blank(DataNeed(tasks.task_of({"task": name}).dataset, "items"))


def generator(seed=0):
    return torch.Generator().manual_seed(seed)


def evaluation(task, split, count, batch_size=100):
    batches = task.evaluation_batches(split, count, batch_size)
    return [torch.cat(part) for part in zip(*batches, strict=True)]


def keys_by_pixels(arrays, split):
    pairs = zip(arrays[f"{split}_items"], arrays[f"{split}_keys"], strict=True)
    return {item.tobytes(): key for item, key in pairs}


def batch_of(task, split, size):
    return (
        task.train_batch(size, generator()) if split == "train" else evaluation(task, split, size)
    )


@pytest.mark.parametrize(("name", "n"), CASES)
def test_a_training_batch_follows_its_generator(name, n):
    task = tasks.make_sequences(name, blank(name), n, "cpu")
    (items, keys), again, other = (task.train_batch(6, generator(seed)) for seed in (1, 1, 2))

    assert (items.shape, items.dtype, keys.shape) == ((6, n, *task.item_shape), torch.float, (6, n))
    assert (items.min(), items.max()) == ((-1, 1) if name == "svhn" else (0, 1))
    assert torch.equal(items, again[0])
    assert not torch.equal(items, other[0])


@pytest.mark.parametrize(("name", "n"), CASES)
def test_evaluation_sequences_are_fixed_and_fewer_are_a_prefix(name, n):
    many = evaluation(tasks.make_sequences(name, blank(name), n, "cpu"), "test", 25, batch_size=7)
    task = tasks.make_sequences(name, blank(name), n, "cpu")
    task.train_batch(3, generator())

    assert len(many[0]) == 25
    for few, all_ in zip(evaluation(task, "test", 12), many, strict=True):
        assert torch.equal(few, all_[:12])


@pytest.mark.parametrize(("name", "n"), CASES)
def test_an_items_picture_is_read_back_as_that_item(tmp_path, name, n):
    task = tasks.make_sequences(name, blank(name), n, "cpu")
    items = evaluation(task, "test", 1)[0][0]
    paths = [tmp_path / f"{i}.png" for i in range(n)]
    for path, picture in zip(paths, task.pictures(items), strict=True):
        Image.fromarray(picture.squeeze()).save(path)

    assert torch.equal(tasks.pictures_to_items(name, paths, task.item_shape), items)


@pytest.mark.parametrize("split", SPLITS)
def test_a_number_is_four_digits_of_its_own_split(split):
    task = tasks.make_sequences("mnist_digits", digits(), 5, "cpu")
    labels = keys_by_pixels(digits(), split)
    items, keys = batch_of(task, split, 10)

    for picture, key in zip(task.pictures(items.flatten(0, 1)), keys.flatten(), strict=True):
        read = "".join(str(labels[digit.tobytes()]) for digit in np.hsplit(picture, 4))
        assert int(read) == key


@pytest.mark.parametrize(
    ("name", "across", "kept"),
    [
        ("mnist_fragments", 2, slice(0, 28)),
        ("mnist_fragments", 3, slice(0, 27)),
        ("cifar10_fragments", 2, slice(0, 32)),
        ("cifar10_fragments", 3, slice(1, 31)),
        ("cifar10_fragments", 8, slice(0, 32)),
        ("mnist_fragments", 10, slice(4, 24)),
    ],
)
def test_fragments_in_order_of_their_keys_give_back_every_test_image(name, across, kept):
    arrays = blank(name)
    images = arrays["test_items"][:, :, kept, kept].transpose(0, 2, 3, 1)
    task = tasks.make_sequences(name, arrays, across**2, "cpu")
    items, keys = evaluation(task, "test", len(images))

    whole = set()
    for tiles, places in zip(task.pictures(items), keys.numpy(), strict=True):
        rows = np.split(tiles[places.argsort()], across)
        whole.add(np.vstack([np.hstack(row) for row in rows]).tobytes())

    assert whole == {image.tobytes() for image in images}
    assert (keys.sort().values == torch.arange(across**2)).all()
    assert len(keys[:, 0].unique()) >= min(across**2, 20)  # They are shuffled.


def test_house_numbers_are_cropped_anywhere_in_training_and_else_in_the_centre(tmp_path):
    y, x = np.mgrid[:64, :64]
    items = np.array([[y, x, np.full_like(x, key)] for key in range(20)], dtype=np.uint8)
    arrays = {f"{s}_items": items for s in SPLITS} | {f"{s}_keys": np.arange(20) for s in SPLITS}
    task = tasks.make_sequences("svhn", arrays, 5, "cpu")

    for split, offsets in [("train", set(range(11))), ("test", {5})]:
        batch, keys = batch_of(task, split, 40)
        top, left, key = np.moveaxis(task.pictures(batch)[:, :, 0, 0], -1, 0)
        assert set(top.flat) == set(left.flat) == offsets
        assert np.array_equal(key, keys)

    Image.fromarray(items[0].transpose(1, 2, 0)).save(tmp_path / "whole.png")
    read = tasks.pictures_to_items("svhn", [tmp_path / "whole.png"], task.item_shape)
    assert task.pictures(read)[0, 0, 0].tolist() == [5, 5, 0]


@pytest.mark.parametrize("n", [2, 7, 10])
def test_whole_items_never_repeat_and_are_equally_likely_in_every_place(n):
    arrays = {f"{s}_items": np.eye(10, dtype=np.float32) for s in SPLITS}
    arrays |= {f"{s}_keys": np.arange(10) for s in SPLITS}
    items, keys = tasks.make_sequences("mine", arrays, n, "cpu").train_batch(10_000, generator())

    assert torch.equal(items.argmax(-1), keys)
    assert items.sum(1).max() == 1
    assert (items.mean(0) - 0.1).abs().max() < 0.015


@pytest.mark.parametrize(
    ("name", "steps"),
    [("mnist_digits", 100), ("mnist_fragments", 60), ("cifar10_fragments", 100), ("svhn", 120)],
)
def test_a_small_scorer_learns_the_task_from_real_images(request, tmp_path, name, steps):
    dataset = tasks.task_of({"task": name}).dataset
    arrays = digits()
    if dataset != "mnist":
        source = request.getfixturevalue("unpacked") / dataset
        arrays = prepare(tmp_path, dataset, source=str(source)).arrays()
    task = tasks.make_sequences(name, arrays, 4, "cpu")
    torch.manual_seed(0)
    scorer = make_scorer({"task": name, "scorer": "cnn", "width": 0.125}, task.item_shape)
    optimizer, random = torch.optim.Adam(scorer.parameters(), 1e-3), generator()

    def loss(items, keys):
        scores = scorer(items)
        signs = (keys[:, :, None] - keys[:, None]).sign()
        return torch.nn.functional.softplus((scores[:, None] - scores[:, :, None]) * signs).mean()

    held_out = evaluation(task, "valid", 200)
    before = loss(*held_out).item()
    for _ in range(steps):
        optimizer.zero_grad()
        loss(*task.train_batch(64 if "fragments" in name else 8, random)).backward()
        optimizer.step()

    assert loss(*held_out) < before - 0.03


@pytest.mark.parametrize(("task", "n"), [("mnist_fragments", 4), ("cifar10_fragments", 9)])
def test_the_kernel_for_tiles_gives_the_batch_that_a_gpu_would(real, task, n, monkeypatch):
    fragments = tasks.make_sequences(task, real({"task": task, "scorer": "cnn"}), n)
    fused = fragments.train_batch(50, torch.Generator().manual_seed(0))
    monkeypatch.delattr(type(fragments), "_train_batch")
    plain = fragments.train_batch(50, torch.Generator().manual_seed(0))

    torch.testing.assert_close(fused, plain, rtol=0, atol=1e-7)


def test_a_tile_cannot_be_downscaled_to_nothing():
    task = tasks.task_of({"task": "cifar10_fragments", "n": 256, "downscale": 4})

    with pytest.raises(Invalid, match="a tile has 2 pixels"):
        task.check_data({"item_shape": [3, 32, 32]})
