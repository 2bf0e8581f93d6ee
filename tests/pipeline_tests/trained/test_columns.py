"""A model knows its columns, whichever way it is given them."""

import io

import mlflow
import numpy as np
import pandas as pd
import pytest
from ranking_support import FEATURES, clicks, svmlight

import sortsweep
from sortsweep import cli
from sortsweep.tracking.address import sqlite_uri

pytestmark = pytest.mark.usefixtures("one_thread")
STUDY = "trial: {task: own, steps: 60, evaluations: 1, method: 'sortsweep.losses:mse'}"
TABLE = "source: own.csv, group_column: query, value_column: grade"
FRAME = clicks()


def train(project, entry):
    params = f"profile: quick\ndata: {{own: {{{entry}}}}}\nprofiles: {{quick: {{}}}}"
    project.write("params.yaml", params)
    return project.train(project.study(STUDY))[1][0].run


@pytest.fixture
def predict(capsys):
    def scores(file, run="mine", **options):
        capsys.readouterr()
        status = cli.main(["predict", run, str(file)])
        out, error = capsys.readouterr()
        return error if status else pd.read_csv(io.StringIO(out), **options)["score"].tolist()

    return scores


def test_columns_are_matched_by_name_and_the_best_row_comes_first(project, predict, monkeypatch):
    FRAME.to_csv("own.csv", index=False)
    scorer = sortsweep.load_scorer(train(project, TABLE), raw=True)
    assert cli.main(["track"]) == 0
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(project.root / "mlflow.db"))
    model = mlflow.pyfunc.load_model(next(project.root.glob("mlruns/**/MLmodel")).parent)
    shuffled = FRAME[["c", "query", "b", "a"]].rename(columns=str.upper).assign(note="text")

    for way_in in (scorer.predict, model.predict):
        for rows in (shuffled, shuffled.convert_dtypes(), FRAME[FEATURES].to_numpy()):
            np.testing.assert_allclose(way_in(rows), predict("own.csv"), atol=1e-6)
        with pytest.raises(sortsweep.UserError, match="lacks 1 column of the training data: b"):
            way_in(FRAME[["a", "c", "grade"]])
    grades = FRAME["grade"].to_numpy()[scorer.order(shuffled)]
    assert (grades[0], grades[-1]) == (2, 0)


@pytest.mark.parametrize("first", [0, 1])
def test_features_that_are_numbered_otherwise_are_never_shifted(project, predict, first):
    project.write("own.txt", svmlight(FRAME, first))
    project.write("other.txt", svmlight(FRAME, 1 - first))
    np.savez("same.npz", features=FRAME[FEATURES], qid=FRAME["query"])
    train(project, "source: own.txt")

    assert predict("same.npz") == predict("own.txt")
    assert f"counts its features from {1 - first}" in predict("other.txt")


@pytest.mark.parametrize(
    "saved",
    [
        {},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "lineterminator": "\r\n"},
        {"sep": "|", "quoting": 1, "encoding": "utf-8-sig"},
    ],
)
def test_a_table_with_text_is_read_alike_in_training_and_in_predict(project, predict, saved):
    titles = np.where(FRAME.index % 9, "red; big | cheap", 'a "new", small one')
    frame = FRAME.assign(title=titles)[["title", *FRAME]]
    frame.to_csv("own.csv", index=False)
    run = train(project, TABLE)
    expected = predict("own.csv")

    frame.rename(columns=str.title).to_csv("own.csv", index=False, **saved)

    assert project.plan(project.study(STUDY)).manifests()[0].run_names() == [run]
    read = {key: saved[key] for key in ("sep", "decimal") if key in saved}
    assert predict("own.csv", **read) == expected


def test_predict_names_an_empty_column_and_what_has_changed_since_training(
    project, predict, caplog
):
    FRAME.to_csv("own.csv", index=False)
    FRAME.assign(b=np.nan).to_csv("new.csv", index=False)
    run = train(project, TABLE)
    scores = predict("new.csv")
    assert "spoils scores: b." in caplog.text
    assert "out of date" not in caplog.text

    project.study(STUDY.replace("60", "70"))
    for name in ("mine", run):
        caplog.clear()
        assert predict("new.csv", name) == scores
        assert "steps changed from 60 to 70" in caplog.text
    assert cli.main(["predict", "mine", "new.csv", "--out", "own.csv"]) == 1
    assert cli.main(["predict", "mine", "new.csv", "--out", "new.csv"]) == 1


def test_the_parts_of_a_parquet_folder_are_predicted_under_one_header(project, predict):
    FRAME.to_csv("own.csv", index=False)
    train(project, TABLE)
    (project.root / "new").mkdir()
    FRAME[:100].to_parquet("new/1.parquet")
    FRAME[100:][FRAME.columns[::-1]].to_parquet("new/2.parquet")

    assert cli.main(["predict", "mine", "new", "--out", "scored.tsv"]) == 0
    assert pd.read_csv("scored.tsv", sep="\t")[FRAME.columns].equals(FRAME)
    FRAME.assign(more=1).to_parquet("new/3.parquet")
    assert "columns: more" in predict("new")
