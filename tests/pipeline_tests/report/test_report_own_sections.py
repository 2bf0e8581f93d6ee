"""The report's sections on our own scorers and on attention, from invented scores."""

import pytest
from invented_store import InventedStore, skipped
from scipy import stats

from sortsweep.planning.survey import survey_of_store
from sortsweep.report.campaign import load_campaign
from sortsweep.report.document import Table
from sortsweep.report.markdown import markdown
from sortsweep.report.page import page
from sortsweep.report.sections import sorting
from sortsweep.report.sections.overview import provenance
from sortsweep.store.manifests import ManifestCell

PUZZLE = {"task": "cifar10_fragments", "n": 9}


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path)


def contribution(store):
    return sorting.contribute(load_campaign(survey_of_store(store, "test")))


def table(part, name):
    blocks = (block for section in part.sections for block in section.blocks)
    [found] = (block for block in blocks if isinstance(block, Table) and block.name == name)
    return markdown(found)


def verdict(part, name):
    return next(c.verdict for c in part.claims if c.evidence and c.evidence.name == name)


def one_cell(store, settings, metrics, **fields):
    run = store.add_record(settings, metrics, **fields)
    return ManifestCell({}, settings, [42], [run])


def test_one_model_gets_a_row_for_each_length_that_it_was_tested_on(store):
    settings = {"task": "mnist_digits", "n": 15, "scorer": "digit_cells", "also_test_n": "5 32"}
    metrics = {"valid_em": 81, "parameters": 7}
    for suffix, n, score in (("_n5", 5, 97), ("", 15, 80), ("_n32", 32, 60)):
        figures = {"test_em": score, "test_ew": score + 1, "flops": n * 1e6}
        metrics |= {metric + suffix: value for metric, value in figures.items()}
    cell = one_cell(store, settings, metrics, details={"cpu_seconds": 90})
    store.study("ours", [cell], table="beyond")

    part = contribution(store)
    rows = [row for row in part.cells if row["table"] == "beyond"]
    shown = ("n", "acc_em", "flops", "published_best_em", "valid_em", "cpu_minutes", "trained_n")

    assert [[row.get(key) for key in shown] for row in rows] == [
        [5, 97, 5e6, 95.4, None, 1.5, 15],
        [15, 80, 15e6, 82.5, 81, 1.5, 15],
        [32, 60, 32e6, 46.2, None, 1.5, 15],
    ]
    assert table(part, "beyond").count("one model, trained at n = 15") == 3
    assert "It is told where the four digits lie" in table(part, "beyond")


def test_an_ablation_names_each_change_and_pairs_it_with_the_recipe_of_its_task(store):
    recipe = {"method": "diffsort_cauchy", "rounds": 6}
    changes = [
        (PUZZLE, {}, [90, 80, 85]),
        (PUZZLE | {"n": 4}, {}, [99, 99, 99]),
        (PUZZLE, {"rounds": 0}, [20, 10, 15]),
        (PUZZLE, {"method": "error_free", "hard_weight": 0.1}, [88, 78, 83]),
    ]
    cells = [store.cell(scores, **task | recipe | change) for task, change, scores in changes]
    store.study("parts", cells, table="beyond_ablation")

    part = contribution(store)
    lines = table(part, "study_parts").splitlines()

    assert [line.split(" | ")[0][2:] for line in lines[4:]] == [
        *("**CIFAR-10 3×3**", "The whole recipe", "rounds = 0", "Error-free · λ = 0.1"),
        *("**CIFAR-10 2×2**", "The whole recipe"),
    ]
    assert "−70.0" in lines[6]
    assert verdict(part, "claim_hard_loss_beyond") == "does not hold"


@pytest.mark.parametrize(("within", "expected"), [(9, "holds"), (0.1, "does not hold")])
def test_the_two_kinds_of_attention_stand_beside_the_papers_value(store, within, expected):
    fixed = PUZZLE | {"scorer": "transformer"}
    scores = {"within": [within] * 3, "released": [1] * 3}
    store.study("attention", [store.cell(x, fixed=fixed, attention=k) for k, x in scores.items()])

    part = contribution(store)

    assert table(part, "study_attention").splitlines()[-1].endswith("| 0.9 (28.3) |")
    assert verdict(part, "claim_attention") == expected


def test_studies_that_a_profile_skips_say_so(store):
    store.study("attention", [skipped("too slow", attention="within")])
    store.study("ours", [skipped("too slow", scorer="jigsaw")], table="beyond")
    store.study("parts", [skipped("too slow", rounds=r) for r in (6, 0)], table="beyond_ablation")

    part = contribution(store)

    for name in ("study_attention", "beyond", "study_parts"):
        assert "Not run: too slow" in table(part, name)
    assert {claim.verdict for claim in part.claims} == {"not run"}


@pytest.mark.parametrize("images", [1_000, 10_000])
def test_a_cell_has_an_interval_if_its_test_repeats_few_images(store, images):
    settings = PUZZLE | {"method": "error_free", "scorer": "cnn", "test_sequences": 10_000}
    data = {"name": "cifar10", "digest": "0", "facts": {"test": images}}
    store.study("table3", [one_cell(store, settings, {"test_em": 57, "test_ew": 70}, data=data)])

    part = contribution(store)
    [row] = (row for row in part.cells if row["seeds"])

    if images == 1_000:
        exact = stats.binomtest(570, 1_000).proportion_ci()
        assert [row["acc_em_low"] / 100, row["acc_em_high"] / 100] == pytest.approx(exact, abs=1e-3)
    assert ("acc_em_low" in row) == ("on 1,000 images" in table(part, "table3")) == (images < 1e4)


def test_cells_of_one_task_are_told_apart_by_their_axes(store):
    cells = [store.cell([50], scorer="jigsaw", lr=lr, **PUZZLE) for lr in (0.1, 0.2)]
    store.study("ours", cells, table="beyond")

    assert all(f"Jigsaw · lr = {lr}" in table(contribution(store), "beyond") for lr in (0.1, 0.2))


def test_a_plugins_own_kinds_of_attention_get_the_usual_table(store):
    store.study("attention", [store.cell([50], attention=kind) for kind in ("local", "global")])

    assert "global" in table(contribution(store), "study_attention")


def test_the_byline_and_the_compute_table_both_leave_out_time_spent_waiting_for_a_core(store):
    cell = one_cell(store, PUZZLE, {}, seconds=600.0, details={"cpu_seconds": 90})
    store.study("ours", [cell])
    campaign = load_campaign(survey_of_store(store, "test"))

    assert "1.5 min of compute" in page(campaign, [])
    assert "| ours | 1 | 1.5 min |" in markdown(provenance.section(campaign).blocks[0])
