"""The table and the figures of a user's own study."""

import io
import json
import shutil

import pytest
from invented_store import InventedStore
from latex_support import misfits
from PIL import Image, ImageColor
from project_support import TINY, Folder
from scipy import stats

from sortsweep import cli
from sortsweep.errors import UserError
from sortsweep.planning.snapshot import snapshot_of_store
from sortsweep.report.building import build
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.latex import latex
from sortsweep.report.rendering.plotting import method_colour, report_style
from sortsweep.report.sections.sorting import users_study

OURS = {"label": "Ours", "reference": True}


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path / "runs")


def shown(store, cells):
    store.study("mine", cells)
    table = users_study.table(store.results().studies[0])
    return table, [[row.group, *(entry.text for entry in row.entries)] for row in table.rows]


def test_gaps_are_paired_on_the_selecting_metric_and_corrected_for_their_number(store):
    def cell(method, ew, **extra):
        found = store.cell([50] * 3, method=method, extra=extra)
        metrics = ({"test_em": 50, "test_ew": x} for x in ew)
        found.runs[:] = [store.add_record(found.settings, each) for each in metrics]
        return found

    ours, lapsum = [70, 80, 90], [65, 74, 86]
    cells = [cell("my:Own", ours, **OURS), cell("lapsum", lapsum), cell("fast_sort", [1, 2, 3])]

    table, rows = shown(store, cells)

    low, high = stats.ttest_rel(lapsum, ours).confidence_interval(1 - 0.05 / 2)
    assert rows[0][1:] == ["Ours", "its own", "50.0 ± 0.0", "80.0 ± 10.0", "reference"]
    assert rows[1][-1] == f"−5.0 [{low:.1f}, {high:.1f}]".replace("-", "−")
    assert [row[2] for row in rows[1:]] == ["item CE", "rank MSE"]
    assert [row.entries[3].best for row in table.rows] == [True, False, False]
    assert "parbox" not in latex(table)


def test_a_cell_is_compared_with_the_reference_that_has_its_settings(store):
    cells = [
        store.cell([base + lr, base + lr], method=method, lr=lr, n=n, extra=extra)
        for method, base, extra in (("my:Own", 10, OURS), ("lapsum", 7, None))
        for lr in (1, 20)
        for n in (3, 5)
    ]

    table, rows = shown(store, cells)

    assert table.header[-2:] == ["n = 3", "n = 5"]
    gaps = {row[1]: {text[:4] for text in row[-2:]} for row in rows if "Gap" in row[0]}
    assert gaps == {
        **{f"Ours · lr = {lr}": {"refe"} for lr in (1, 20)},
        **{f"LapSum · lr = {lr}": {"−3.0"} for lr in (1, 20)},
    }


def test_without_a_reference_validation_chooses_one(store):
    cells = [store.cell([x, x], lr=x, valid=(50, 99 - x)) for x in (10, 20, 30)]

    assert [row[-1][:5] for row in shown(store, cells)[1]] == ["refer", "+10.0", "+20.0"]


def test_a_table_that_is_taller_than_a_page_goes_on_in_further_floats(store, tmp_path):
    store.study("long", [store.cell([x, x + 1], lr=x, valid=(50, x)) for x in range(1, 99)])
    store.study("small", [store.cell([50], lr=x) for x in (1, 2)])

    report = build(snapshot_of_store(store, "test"), tmp_path / "report").parent

    long, small = ((report / "tables" / f"study_{x}.tex").read_text() for x in ("long", "small"))
    assert long.count("lr =~") == 98 + 1  # the caption names the reference
    assert (long.count(r"\caption"), long.count("continued") > 1) == (1, True)
    assert r"\begin{table}" in small
    assert misfits(report, tmp_path) == []


def test_each_method_has_one_colour_of_its_own_in_every_figure(store):
    methods = ["my:First", "my:Second", "lapsum"]
    cells = [store.cell([9, 12], method=m, lr=x, curves=True) for m in methods for x in (1, 2)]
    store.study("mine", cells)

    with report_style(methods):
        found = users_study.contents(store.results().studies[0])
        colours = {ImageColor.getrgb(method_colour(method)) for method in methods}

    figures = {each.name: each for each in found if isinstance(each, Figure)}
    assert list(figures) == ["scores_study_mine", "study_mine_by_lr", "curves_study_mine"]
    assert len(colours) == 3
    for figure in figures.values():
        assert colours <= {rgb for _, rgb in Image.open(io.BytesIO(figure.png)).getcolors(2**24)}


def test_a_label_renames_no_run_and_compare_finds_it_or_a_method(project):
    def cells(label, against):
        rows = f"rows: [{{method: lapsum{label}}}, {{method: softsort}}]"
        return project.load(f"trial: {{{TINY}}}\n{rows}\ncompare: {{against: {against}}}").cells

    labelled, plain = cells(", label: My own", "my own"), cells("", "SoftSort")

    assert [cell.settings for cell in labelled] == [cell.settings for cell in plain]
    assert [cell.reference for cell in labelled + plain] == [True, False, False, True]
    with pytest.raises(UserError, match='Did you mean "Ours"'):
        cells(", label: Ours", "Ourss")


def test_rows_that_extend_a_study_do_not_take_its_labels(project):
    project.study(f"trial: {{{TINY}}}\nrows: [{{method: lapsum, label: Theirs}}]", "base")

    study = project.load("extends: base\ntrial: {method: softsort, label: Ours}")
    unlabelled = project.load("extends: base\ntrial: {method: softsort}")

    assert [cell.label for cell in study.cells + unlabelled.cells] == [
        "Theirs",
        "Ours",
        "Theirs",
        "",
    ]


@pytest.mark.usefixtures("one_thread")
def test_a_study_that_was_run_by_hand_reaches_a_colleague(project, tmp_path, monkeypatch, capsys):
    project.only_study(f"trial: {{{TINY}}}")
    search = "search: {trials: 2, space: {lr: {log: [1e-4, 1e-2]}}}"
    project.train(project.study(f"trial: {{{TINY}, method: lapsum}}\n{search}", "by_hand"))
    assert cli.main(["run", "--bundle", "--local"]) == 0
    unshared = shutil.ignore_patterns("data")
    colleague = Folder(shutil.copytree(project.root, tmp_path / "clone", ignore=unshared))
    shutil.rmtree(colleague.root / "runs")
    monkeypatch.chdir(colleague.root)

    assert cli.main(["run", "--bundle", "--local"]) == 0
    capsys.readouterr()
    assert cli.main(["runs", "by_hand", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)) == 3

    (colleague.root / "sweeps" / "by_hand.yaml").unlink()
    assert "by_hand leaves" in colleague.run("sortsweep", "run", "--bundle", "--local")


def test_a_label_hides_no_unequal_training_and_a_missing_reference_has_no_stand_in(store):
    cells = [
        store.cell([80, 81], method="my:Own", steps=60, extra=OURS),
        store.cell([70, 72], method="lapsum", steps=20),
        *(store.cell([1, 2], method=m, n=9, valid=(9, 60)) for m in ("softsort", "sinkhorn")),
    ]

    table, rows = shown(store, cells)

    assert [row[1 + table.header.index("steps")] for row in rows[:2]] == ["60", "20"]
    assert [row[-1] for row in rows[2:]] == ["–", "–"]


def test_cells_are_compared_on_a_metric_that_all_have_and_a_small_one_keeps_its_digits(store):
    own = {"metrics": "my:tau", "selection": "valid_tau", "test_sequences": 9}
    cells = [
        store.cell([80, 81], method="my:Own", fixed=own),
        store.cell([70, 72], method="lapsum"),
    ]
    metrics = {"test_ew": 80, "valid_ew": 80, "test_tau": 1.234e-4}
    cells[0].runs[:] = [store.add_record(cells[0].settings, metrics) for _ in range(2)]

    table, rows = shown(store, cells)

    assert (table.header[2], *table.header[-2:]) == ("Selected by", "tau", "Gap in acc_ew")
    assert rows[0][-2].startswith("0.000123 ")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{method: lapsum, label: A}, {method: lapsum, label: B}", "same settings as an earlier"),
        ("{anneal: {steepness: 9}}, {method: lapsum, anneal: {steepness: 9}}", "names steepness"),
    ],
)
def test_a_row_that_would_not_be_what_it_says_is_a_mistake(project, rows, message):
    with pytest.raises(UserError, match=message):
        project.load(f"trial: {{{TINY}}}\nrows: [{rows}]")


def test_a_row_with_annealing_is_tuned_by_its_like(project):
    study = f"trial: {{{TINY}, method: lapsum}}\nrows: [{{}}, {{anneal: {{temperature: 0.1}}}}]\n"
    project.study(study + "search: {space: {lr: {log: [1e-4, 1e-2]}}}", "short")

    cells = project.load(study + "tuned_by: short").cells

    assert [cell.tuned_on.get("anneal") for cell in cells] == [None, "temperature*0.1"]
