"""The steps of docs/data.md, and what can be done with the runs that they leave."""

import io
import json
import re
import shlex
from contextlib import chdir, redirect_stdout

import numpy as np
import pandas as pd
import pytest
from project_support import REPOSITORY, Folder
from ranking_support import FEATURES, clicks, svmlight

import sortsweep
from sortsweep import cli

pytestmark = pytest.mark.usefixtures("one_thread")
NEW = clicks(10, seed=1)


def command(folder, line, status=0):
    with chdir(folder.root), redirect_stdout(io.StringIO()) as printed:
        assert cli.main(shlex.split(line)[1:]) == status
    return printed.getvalue()


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The project after the page's steps, and what they printed."""
    page = (REPOSITORY / "docs" / "data.md").read_text(encoding="utf-8")
    _, entry, study, commands = re.findall(r"```\w*\n(.*?)```", page, re.DOTALL)[:4]
    folder = Folder.init(tmp_path_factory.mktemp("ranking"))
    clicks(80).to_csv(folder.root / "clicks.csv", index=False)
    NEW.drop(columns="grade").to_csv(folder.root / "new.csv", index=False)
    params = (folder.root / "params.yaml").read_text()
    folder.write("params.yaml", params.replace("\ndata:\n", f"\ndata:\n{entry}"))
    folder.study(study, "clicks")
    return folder, "".join(command(folder, line) for line in commands.splitlines())


def test_the_page_leads_to_a_table_of_three_methods_and_to_predictions(followed):
    folder, printed = followed
    found = pd.read_csv(folder.root / "predictions.csv")

    assert re.search(r"method +test_ndcg +test_spearman", printed)
    assert printed.count("measured") == 3
    assert found.drop(columns=["score", "rank"]).equals(NEW.drop(columns="grade"))
    assert found["rank"].tolist() == found.groupby("query").score.rank(ascending=False).tolist()
    assert found.score.corr(NEW.grade, "spearman") > 0.8


def test_columns_are_matched_by_name_and_text_stays_text(followed):
    folder, _ = followed
    expected = pd.read_csv(folder.root / "predictions.csv")
    other = NEW[["c", "b", "query", "a"]].rename(columns=str.upper).assign(score="=1+1")
    other[::-1].to_csv(folder.root / "other.csv", index=False, sep=";", decimal=",")
    printed = command(folder, "sortsweep predict clicks other.csv")
    found = pd.read_csv(io.StringIO(printed), sep=";", decimal=",")[::-1]

    assert list(found) == ["C", "B", "QUERY", "A", "score", "predicted_score", "rank"]
    np.testing.assert_allclose(found.predicted_score, expected.score, atol=1e-5)
    assert set(found.score) == {"'=1+1"}
    assert found.A.tolist() == NEW.a.tolist()


def test_text_full_of_other_separators_changes_no_score(followed):
    folder, _ = followed
    expected = pd.read_csv(folder.root / "predictions.csv")
    NEW.assign(tags="red;new|sale").to_csv(folder.root / "tagged.csv", index=False)
    found = pd.read_csv(io.StringIO(command(folder, "sortsweep predict clicks tagged.csv")))

    assert found.score.equals(expected.score)


def test_a_missing_column_is_named_and_nothing_is_written(followed, capsys):
    folder, _ = followed
    NEW.drop(columns="b").to_parquet(folder.root / "short.parquet")
    command(folder, "sortsweep predict clicks short.parquet --out short.csv", status=1)

    assert re.search(r"lacks 1 column.*: b\.", capsys.readouterr().err)
    assert not (folder.root / "short.csv").exists()


@pytest.mark.parametrize("method", ["lapsum", "lambdamart"])
def test_a_loaded_model_scores_raw_rows_as_its_test_did(followed, method):
    from sortcore import ndcg

    folder, _ = followed
    study = folder.study(f"trial: {{task: clicks, steps: 20, method: {method}}}", method)
    with chdir(folder.root):
        plan, [job] = folder.train(study)
    rows = clicks(80).iloc[plan.cells[0].data.arrays()["test_rows"]]
    scorer = sortsweep.load_scorer(job.run, folder.root, raw=True)
    gains = ndcg(scorer(rows[FEATURES]), rows.grade.tolist(), groups=rows["query"].tolist())

    assert gains.mean().item() == pytest.approx(
        plan.records[job.run].metrics["test_ndcg"], abs=1e-5
    )
    assert scorer([[np.nan, 0, 1], [1e200, 0, 1]]).isfinite().all()


def test_svmlight_lines_are_scored_as_they_are_and_keep_their_comments(followed):
    folder, _ = followed
    folder.write("web/train.txt", svmlight(clicks(80)))
    lines = svmlight(NEW).replace("\n", " # doc 7\n")
    folder.write("new.txt", f"# a title\n{lines}")
    params = (folder.root / "params.yaml").read_text()
    folder.write("params.yaml", params.replace("\ndata:\n", "\ndata:\n  web: {source: web}\n"))
    with chdir(folder.root):
        _, [job] = folder.train(folder.study("trial: {task: web, steps: 40}", "web"))
    found = pd.read_csv(io.StringIO(command(folder, f"sortsweep predict {job.run[:8]} new.txt")))

    assert found.row.tolist() == lines.splitlines()
    assert found.score.corr(NEW.grade, "spearman") > 0.7


def test_the_report_and_dvc_show_both_scores(followed):
    folder, _ = followed
    command(folder, "sortsweep report")
    report = folder.root / "reports" / "quick"
    metrics = json.loads((report / "metrics.json").read_text())["clicks"]
    table = (report / "tables" / "study_clicks.md").read_text(encoding="utf-8")
    runs = pd.read_csv(report / "runs.csv").query("study == 'clicks'")

    for method, own in runs.groupby("method"):
        for metric in ("test_ndcg", "test_spearman"):
            assert metrics[method][metric] == pytest.approx(own[metric].mean(), abs=1e-4)
    [row] = (line for line in table.splitlines() if "| LapSum" in line)
    assert f"{runs[runs.method == 'lapsum'].test_ndcg.mean():.3f} ±" in row
    assert "paired" in table
