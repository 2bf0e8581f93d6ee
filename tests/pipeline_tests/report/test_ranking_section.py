"""The comparison of methods over standard folds, on invented scores."""

import pytest
from invented_store import InventedStore

from sortsweep.report.results import runs_of
from sortsweep.report.sections import ranking
from sortsweep.store.manifests import ManifestCell

PLAIN = [0.40, 0.45, 0.50, 0.55, 0.60]
FACTS = {"lists": {"test": 10}, "nothing_relevant": {"test": 2}}


def contribution(folder, leads):
    store, cells = InventedStore(folder), []
    methods = {
        "sortsweep.losses:mse": (0.5, PLAIN, {}),
        "lapsum": (
            0.6,
            [x + lead for x, lead in zip(PLAIN, leads, strict=True)],
            {"loss": "order"},
        ),
        "softsort": (0.4, [0.9] * 5, {"loss": "order"}),  # the best on test, and not on validation
    }
    for method, (valid, tests, own) in methods.items():
        for fold, test in enumerate(tests, 1):
            axes = {"method": method, "fold": fold}
            settings = axes | own | {"task": "mq2008", "selection": "valid_ndcg"}
            metrics = {"valid_ndcg": valid, "test_ndcg": test, "test_spearman": 0.3}
            data = {"name": "mq2008", "digest": "", "facts": FACTS}
            run = store.add_record(settings | {"seed": 1}, metrics, kind="ranking", data=data)
            cells.append(ManifestCell(axes, settings, [1], [run]))
    store.study("web", cells, kind="ranking")
    return ranking.contribute(store.results())


def test_a_lead_is_paired_over_folds_that_are_not_taken_as_independent(tmp_path):
    found = contribution(tmp_path, [0.00, 0.01, 0.02, 0.03, 0.04])
    [table, note, _], [claim] = found.sections[0].contents, found.claims

    # 2.776 × 0.01581 × √(1/5 + 1/3) is 0.032. Without the 1/3, the interval would leave out 0.
    name, _, ndcg, spearman, gap = (entry.text for entry in table.rows[1].entries)
    assert (name, ndcg, spearman) == ("LapSum", "0.520 ± 0.095", "0.300 ± 0.000")
    assert gap == "+0.020 [−0.020, +0.060]"  # with 3.495 for 2.776, as there are two gaps
    assert "10 of the 50" in note  # the lists with nothing relevant
    assert "0.200" in note
    assert claim.verdict == "cannot tell"
    assert claim.protocol.startswith("5 folds")
    assert [(s.label, s.verdict) for s in claim.samples] == [("Pointwise MSE", "cannot tell")]


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "does not hold")])
def test_the_verdict_is_on_the_sorter_that_is_best_on_validation(tmp_path, sign, verdict):
    [claim] = contribution(tmp_path, [sign * x for x in (0.05, 0.06, 0.05, 0.06, 0.05)]).claims

    assert claim.finding.startswith("LapSum")
    assert claim.verdict == verdict


def test_a_fold_counts_once_all_its_seeds_have_ended_and_with_their_mean(tmp_path):
    store, cells = InventedStore(tmp_path), []
    for fold, scores in enumerate([(0.1, 0.3), (0.3, 0.5), (0.9, None)], 1):
        settings = {"method": "lapsum", "fold": fold, "task": "mq2008", "selection": "valid_ndcg"}
        runs = [
            store.add_record(settings, {"valid_ndcg": x, "test_ndcg": x}, kind="ranking")
            if x
            else "f" * 64
            for x in scores
        ]
        cells.append(ManifestCell({"fold": fold}, settings, [1, 2], runs))
    store.study("web", cells, kind="ranking")

    [table, *_] = ranking.contribute(store.results()).sections[0].contents

    [row] = table.rows
    assert (row.entries[1].text, row.entries[1].note) == ("0.300 ± 0.141", "2 of 3 folds are done")
    # Its card shows the runs themselves, and no average in a run's name.
    shown = [r.metrics["test_ndcg"] for e in row.entries for r in runs_of(e.results)]
    assert shown == [0.1, 0.3, 0.3, 0.5, 0.9]
