"""The comparison of methods over standard folds, on invented scores."""

import pytest
from invented_store import InventedStore

from sortsweep.planning.snapshot import snapshot_of_store
from sortsweep.report.campaign import load_campaign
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
    return ranking.contribute(load_campaign(snapshot_of_store(store, "test")))


def test_a_lead_is_paired_over_folds_that_are_not_taken_as_independent(tmp_path):
    found = contribution(tmp_path, [0.00, 0.01, 0.02, 0.03, 0.04])
    [table], [claim] = found.sections[0].blocks, found.claims

    # 2.776 × 0.01581 × √(1/5 + 1/3) is 0.032. Without the 1/3, the interval would leave out 0.
    assert [entry.text for entry in table.rows[1].entries[:4]] == [
        *("LapSum", "0.520 ± 0.095", "0.300 ± 0.000", "+0.020 [−0.012, +0.052]")
    ]
    assert "Nothing is relevant in 10 of the 50" in table.caption
    assert "add 0.200" in table.caption
    assert claim.verdict == "cannot tell"
    assert "cannot be told from Pointwise MSE" in claim.finding


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "does not hold")])
def test_the_verdict_is_on_the_sorter_that_is_best_on_validation(tmp_path, sign, verdict):
    [claim] = contribution(tmp_path, [sign * x for x in (0.05, 0.06, 0.05, 0.06, 0.05)]).claims

    assert claim.finding.startswith("LapSum")
    assert claim.verdict == verdict
