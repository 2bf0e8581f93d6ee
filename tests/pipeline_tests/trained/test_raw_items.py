"""`load_scorer(..., raw=True)` and `predict` preprocess items as training did."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import sortsweep
from sortsweep import cli
from sortsweep.trained.inputs import Inputs
from sortsweep.trained.raw import RawScorer

TRIAL = (
    "trial: {task: own, n: 4, steps: 4, evaluations: 1, valid_sequences: 20, test_sequences: 20}"
)


def train_on(project, source):
    params = (project.root / "params.yaml").read_text()
    project.write(
        "params.yaml", params.replace("\ndata:\n", f"\ndata:\n  own: {{source: {source}}}\n")
    )
    plan, [job] = project.train(project.study(TRIAL))
    return job.run, plan.cells[0].data.arrays()


@pytest.fixture
def on_features(project, one_thread):
    """A run, its raw test rows, and its scores for the standardised ones."""
    # The first feature is a time in seconds, which float32 cannot hold. The last never changes.
    rows = np.random.default_rng(0).normal([1.8e9, 0, 5], [10, 1e-3, 0], size=(80, 3))
    np.savez("rows.npz", features=rows, values=np.arange(80))
    run, arrays = train_on(project, "rows.npz")
    scores = sortsweep.load_scorer(run)(torch.tensor(arrays["test_items"])[None])[0]
    return run, rows[arrays["test_keys"].astype(int)], scores


def test_raw_rows_get_the_scores_of_the_standardised_ones_without_the_data(project, on_features):
    run, rows, expected = on_features
    shutil.rmtree(project.root / "data")

    scorer = sortsweep.load_scorer(run, raw=True)

    for given in (rows, rows.tolist(), pd.DataFrame(rows), torch.tensor(rows)):
        assert torch.equal(scorer(given), expected)
    assert torch.equal(scorer(rows[None]), expected[None])
    with pytest.raises(sortsweep.UserError, match=r"shape \(n, 3\) or \(batch, n, 3\)"):
        scorer(rows[:, :2])
    with pytest.raises(sortsweep.UserError, match="NaN"):
        scorer(rows * np.nan)


def test_weights_of_the_first_release_take_the_standardisation_from_their_data(
    project, on_features
):
    run, rows, expected = on_features
    path = project.root / "runs" / run / "weights.pt"
    stored = torch.load(path)
    torch.save({key: stored[key] for key in ("format", "item_shape", "scorer", "sorter")}, path)
    with pytest.raises(sortsweep.UserError, match="another training"):
        sortsweep.load_scorer(run)
    record = project.records()[run]
    del record["weights"]
    path.with_name("record.json").write_text(json.dumps(record))

    assert torch.equal(sortsweep.load_scorer(run, raw=True)(rows), expected)

    np.savez("rows.npz", features=np.eye(80, 3), values=np.arange(80))
    project.plan(project.study(TRIAL))  # other data, whose standardisation must not be taken
    assert not sortsweep.load_scorer(run).training
    with pytest.raises(sortsweep.UserError, match=r"own .*sortsweep data"):
        sortsweep.load_scorer(run, raw=True)


def test_raw_images_are_scaled_to_the_tasks_range_and_floats_are_refused():
    scorer = RawScorer(torch.nn.Flatten(1), Inputs((1, 1, 1)), pixel_range=(-1, 1))
    pixels = np.array([0, 51, 255]).reshape(3, 1, 1, 1)

    assert scorer(pixels).tolist() == pytest.approx([-1, -0.6, 1])
    for wrong in (pixels / 255, pixels + 1, pixels - 1):
        with pytest.raises(sortsweep.UserError, match="0 to 255"):
            scorer(wrong)


def test_predict_gives_16_bit_files_the_white_of_their_data_set(project, one_thread, capsys):
    pictures = np.random.default_rng(0).integers(1024, size=(40, 16, 16), dtype=np.uint16)
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(f"{index}.png")
    project.write("files.csv", "path,value\n" + "".join(f"{i}.png,{i}\n" for i in range(40)))
    run, arrays = train_on(project, "files.csv")
    capsys.readouterr()

    assert cli.main(["predict", run, f"{arrays['test_keys'][0]:.0f}.png"]) == 0

    expected = sortsweep.load_scorer(run, raw=True)(arrays["test_items"][:1]).item()
    assert float(capsys.readouterr().out.split()[1]) == pytest.approx(expected, rel=1e-4)
