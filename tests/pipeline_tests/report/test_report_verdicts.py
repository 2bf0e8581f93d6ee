"""Verdicts on cells and on claims, from scores that are chosen to sit on either side of a rule."""

import pytest
from invented_store import DIVERGED, MISSING, SHORT, InventedStore, skipped
from scipy import stats

from sortsweep.planning.widening import at_edge
from sortsweep.report.evidence.intervals import t_interval
from sortsweep.report.evidence.learning import has_learned
from sortsweep.report.evidence.paper_claims import paper_claims
from sortsweep.report.evidence.reproduction import reproductions
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.sections.sorting import paper_table
from sortsweep.store.departures import Departure
from sortsweep.store.manifests import SearchSummary

NOISY = [80, 90, 70, 85, 75]  # only pairing by seed can see a small difference through this


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path)


def tables(store):
    return reproductions(store.results())


def claim(store, name):
    claims = paper_claims(tables(store))
    return next(c for c in claims if c.name == f"claim_{name}")


def plus(gaps):
    return [gap if isinstance(gap, str) else x + gap for x, gap in zip(NOISY, gaps, strict=False)]


def test_interval_is_that_of_a_paired_t_test():
    ours, theirs = [91.2, 93.0, 90.1, 92.4], [90.0, 92.5, 90.3, 90.9]
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    interval = t_interval([a - b for a, b in zip(ours, theirs, strict=True)])
    assert (interval.low, interval.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("scores", "departures", "agreement"),
    [
        ([93.8, 93.8], [], "reproduced"),  # the paper has 94.8 (96.4)
        ([93.7, 93.7], [], "lower"),
        ([96.0, 96.0], [], "higher"),
        ([92.0, 94.0], [], "reproduced"),  # within two deviations
        ([94.8, 94.8, MISSING], [], "reproduced"),
        ([94.8, MISSING], [], "not comparable"),
        ([94.8, 94.8, DIVERGED], [], "not comparable"),
        ([94.8, 94.8], SHORT, "not comparable"),
        ([MISSING], [], None),
    ],
)
def test_a_cell_is_compared_only_on_the_full_protocol(store, scores, departures, agreement):
    store.study("table1", [store.cell(scores, departures=departures, n=3)])
    assert tables(store)["1"].cells["cnn", "error_free", 3].agreement() == agreement


def test_a_cell_with_other_settings_than_the_paper_states_is_not_comparable(store):
    cells = [
        store.cell([94.5], steepness=6.0, lr=3.162e-4, fixed={"hard_weight": 1.0}),
        store.cell([93.9], steepness=8.0, lr=3.162e-4, fixed={"hard_weight": 0.1}),
    ]
    store.study("table14", cells)
    places = tables(store)["14"].cells
    assert places[-3.5, 6].agreement() == "reproduced"
    assert places[-3.5, 8].agreement() == "not comparable"
    assert places[-3.5, 8].departures() == [Departure("hard_weight", 0.1, 1.0)]


def test_no_cell_of_an_edited_study_is_lost(store):
    cells = [
        skipped("replaced", n=3, network="odd_even"),
        store.cell([90], n=3, network="bitonic"),
        store.cell([80], n=3, network="odd_even"),
        store.cell([70], n=4, network="odd_even"),
    ]
    store.study("table1", cells)
    table = tables(store)["1"]
    assert [result.means["test_em"] for result in table.started()] == [90, 70]
    assert [result.means["test_em"] for result in table.others[0].results] == [80]


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([0.5, 0.6, 0.4, 0.5, 0.7], "holds"),
        ([-0.5, -0.6, -0.4, -0.5, -0.7], "does not hold"),
        ([2, -1, 3, -2, 1], "cannot tell"),
        ([9], "cannot tell"),
        ([0.2, 0.2], "cannot tell"),  # equal by chance, not certain
        ([5, 5.1, 5.2, 5.1, DIVERGED], "cannot tell"),
    ],
)
def test_a_claim_follows_the_paired_interval(store, gaps, verdict):
    cells = [store.cell(NOISY, scorer="cnn"), store.cell(plus(gaps), scorer="transformer_s")]
    store.study("table1", cells)
    assert claim(store, "transformer").verdict == verdict


@pytest.mark.parametrize(
    ("deficits", "verdict"),
    [((0.5, -3), "holds"), ((2, -3), "does not hold"), ((1, -3), "cannot tell")],
)
def test_error_free_has_to_be_within_the_margin_of_every_baseline(store, deficits, verdict):
    baselines = zip(("neuralsort", "sinkhorn"), deficits, strict=True)
    cells = [store.cell(plus([deficit] * 5), method=name) for name, deficit in baselines]
    store.study("table1", [*cells, store.cell(NOISY, method="error_free")])
    assert claim(store, "baselines").verdict == verdict


@pytest.mark.parametrize(("lead", "verdict"), [(3, "holds"), (1, "does not hold")])
def test_the_gap_claim_is_a_difference_of_differences(store, lead, verdict):
    gains = {("cnn", "diffsort_optimal"): 0, ("cnn", "error_free"): 2}
    gains |= {("transformer_s", "diffsort_optimal"): 5, ("transformer_s", "error_free"): 5 + lead}
    cells = [store.cell(plus([g] * 5), scorer=s, method=m) for (s, m), g in gains.items()]
    store.study("table1", cells)
    assert claim(store, "gap").verdict == verdict


@pytest.mark.parametrize(("others", "verdict"), [((), "holds"), ((1, 0.01, 0.001), "cannot tell")])
def test_the_best_of_several_weights_needs_stronger_evidence(store, others, verdict):
    cells = [store.cell(NOISY, hard_weight=weight) for weight in (0, *others)]
    store.study("table20", [*cells, store.cell(plus([0.2, 1.8, 1, 0.4, 1.6]), hard_weight=0.1)])
    assert claim(store, "hard_loss").verdict == verdict


def test_a_length_with_one_seed_does_not_silence_the_others(store):
    cells = [
        store.cell(scores, n=n, scorer=scorer, departures=SHORT)
        for n, count in ((3, 5), (5, 1))
        for scorer, scores in (("cnn", NOISY[:count]), ("transformer_s", plus([2] * count)))
    ]
    store.study("table1", cells)
    judged = claim(store, "transformer")
    assert judged.verdict == "holds"
    [sample] = judged.samples
    assert (list(sample.used), len(sample.values)) == (["n = 3"], 5)
    assert judged.reduced


def test_no_claim_is_judged_without_results(store):
    assert {claim.verdict for claim in paper_claims(tables(store))} == {"not run"}


@pytest.mark.parametrize(
    ("value", "extent", "flagged"),
    [
        (1.1e-4, {"log": [1e-4, 1e-2]}, True),
        (3e-4, {"log": [1e-4, 1e-2]}, False),
        (3e-4, {"linear": [1e-4, 1e-2]}, True),
        (16, {"choice": [1, 16, 4]}, True),
        (4, {"choice": [1, 16, 4]}, False),
        ("kl", {"choice": ["l2", "kl"]}, False),
    ],
)
def test_a_winner_is_flagged_on_its_own_scale(value, extent, flagged):
    assert at_edge(value, extent) == flagged


def test_a_longer_run_takes_the_place_but_is_not_compared_with_shorter_ones(store):
    short = {"fixed": {"steps": 600}, "departures": SHORT}
    rows = {"error_free": NOISY, "neuralsort": plus([3] * 5)}
    store.study("table1", [store.cell(x, method=name, **short) for name, x in rows.items()])
    store.study("long", [store.cell([98] * 5, fixed={"steps": 200_000})], table="1")

    assert tables(store)["1"].cells["cnn", "error_free", 3].result.means["test_em"] == 98
    assert claim(store, "baselines").finding.startswith("−3.0 ")


@pytest.mark.parametrize(
    ("n", "sequences", "valid_ew", "learned"),
    [
        (5, 2_000, 27.9, False),  # guessing gives 20, and a tenth of the way to 100 is 28
        (5, 2_000, 28.1, True),
        (32, 2_000, 13.0, True),
        (5, 25, 31.0, False),  # three standard errors are 3 × 20 / √25 = 12
        (5, 25, 33.0, True),
    ],
)
def test_learning_is_judged_against_guessing_on_validation(store, n, sequences, valid_ew, learned):
    fixed = {"valid_sequences": sequences}
    store.study("table1", [store.cell([90], n=n, fixed=fixed, valid=(5, valid_ew))])
    assert has_learned(tables(store)["1"].started()[0]) is learned


LEARNED, GUESSING, AT_THE_FLOOR = (60, 80), (0, 15), (0.2, 60)


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        (LEARNED, LEARNED, "does not hold"),
        (LEARNED, GUESSING, "holds"),
        (GUESSING, GUESSING, "holds"),
        (AT_THE_FLOOR, AT_THE_FLOOR, "holds"),
        (GUESSING, LEARNED, "cannot tell"),  # left out in silence, it would flatter the claim
    ],
)
def test_a_length_whose_cells_have_not_learned_is_left_out(store, ours, theirs, verdict):
    cells = [
        store.cell(NOISY, n=3, method="error_free", valid=LEARNED),
        store.cell(NOISY, n=3, method="sinkhorn", valid=LEARNED),
        store.cell(NOISY, n=7, method="error_free", valid=ours),
        store.cell(plus([9] * 5), n=7, method="sinkhorn", valid=theirs),
    ]
    store.study("table1", cells)
    assert claim(store, "baselines").verdict == verdict


@pytest.mark.parametrize("valid", [GUESSING, AT_THE_FLOOR])
def test_two_sorters_that_both_fail_are_not_found_to_be_as_good(store, valid):
    cells = [store.cell([0] * 5, method=m, n=7, valid=valid) for m in ("error_free", "sinkhorn")]
    store.study("table1", cells)
    assert claim(store, "baselines").verdict == "cannot tell"


@pytest.mark.parametrize(
    ("valid", "verdict", "protocol"),
    [(LEARNED, "does not hold", "Full"), (AT_THE_FLOOR, "holds", "Reduced")],
)
def test_a_reduced_length_counts_only_if_no_full_one_does(store, valid, verdict, protocol):
    """Averaged, the deficit of 1.6 at full length would be within the margin."""
    short = {"n": 5, "departures": SHORT, "valid": LEARNED}
    cells = [
        store.cell(NOISY, n=3, method="error_free", valid=valid),
        store.cell(plus([1.6] * 5), n=3, method="sinkhorn", valid=valid),
        *(store.cell(NOISY, method=method, **short) for method in ("error_free", "sinkhorn")),
    ]
    store.study("table1", cells)
    judged = claim(store, "baselines")
    assert (judged.verdict, judged.protocol.split()[0]) == (verdict, protocol)


def test_a_claim_with_no_usable_difference_states_no_protocol(store):
    learning = {"error_free": GUESSING, "sinkhorn": LEARNED}
    cells = [store.cell(NOISY, method=m, n=7, valid=valid) for m, valid in learning.items()]
    store.study("table1", cells)
    judged = claim(store, "baselines")
    assert (judged.verdict, judged.protocol) == ("cannot tell", "")


def test_a_longer_pair_on_one_seed_does_not_displace_a_shorter_pair_on_several(store):
    short = {"fixed": {"steps": 600}, "departures": SHORT}
    rows = {"error_free": NOISY, "neuralsort": plus([3] * 5)}
    store.study("table1", [store.cell(x, method=name, **short) for name, x in rows.items()])
    store.study("long", [store.cell([98, MISSING], method=name) for name in rows], table="1")

    assert claim(store, "baselines").verdict == "does not hold"


def test_a_tuned_cell_takes_its_place_and_is_marked_but_not_set_against_an_untuned_one(store):
    tuned = {"search": SearchSummary({}, 6, 100, 42, "valid_ew", None, [], {})}
    store.study("table1", [store.cell(NOISY, method=m) for m in ("error_free", "neuralsort")])
    store.study("tuned", [store.cell(plus([5] * 5), extra=tuned)], table="1")

    reproduction = tables(store)["1"]
    rows = markdown(paper_table.table(reproduction, {})).splitlines()

    assert reproduction.cells["cnn", "error_free", 3].study == "tuned"
    assert [row.split(" | ")[0] for row in rows if "<br>tuned" in row] == ["| Error-free"]
    assert claim(store, "baselines").deciding.mean == 0


@pytest.mark.parametrize(("scores", "warns"), [([90], True), ([90, 91], False)])
def test_a_table_says_above_its_numbers_that_one_seed_ranks_nothing(store, scores, warns):
    store.study("table1", [store.cell(scores), store.cell(NOISY, method="neuralsort")])

    assert ("has one seed" in paper_table.table(tables(store)["1"], {}).caption) == warns


def test_scorers_with_different_recipes_are_not_compared(store):
    recipes = {
        "cnn": [Departure("batch_size", 20, 100)],
        "transformer_s": [Departure("batch_size", 4, 100)],
    }
    store.study("table1", [store.cell(NOISY, scorer=s, departures=r) for s, r in recipes.items()])

    found = claim(store, "transformer")

    assert (found.verdict, found.samples) == ("cannot tell", ())


@pytest.mark.parametrize(
    ("attention", "agreement"), [("released", "reproduced"), ("within", "not comparable")]
)
def test_only_the_released_attention_is_judged_in_table_1_too(store, attention, agreement):
    store.study("table1", [store.cell([95.9] * 2, scorer="transformer_s", attention=attention)])
    assert tables(store)["1"].cells["transformer_s", "error_free", 3].agreement() == agreement
