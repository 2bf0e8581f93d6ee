"""A user's own metrics, annealing, and the progress of training."""

import numpy as np
import pytest
import torch
from project_support import TINY
from ranking_support import clicks
from scipy.stats import kendalltau
from training_support import SORTING

from sortsweep.errors import UserError
from sortsweep.parts.tasks.metrics import measure_own
from sortsweep.parts.tasks.ranking import Ranking

pytestmark = pytest.mark.usefixtures("one_thread")
MINE = """
    import sortcore, torch

    def note(*values):
        with open("seen.txt", "a") as file:
            print(*values, file=file)

    def kendall(scores, keys, mask):
        ours, true = ((x[:, :, None] - x[:, None]).sign().double() for x in (scores, keys))
        return (ours * true).sum((1, 2)) / (ours.abs().sum((1, 2)) * true.abs().sum((1, 2))).sqrt()

    def backwards(scores, keys, mask):
        return -kendall(scores, keys, mask)

    def one_number(scores, keys, mask):
        return scores.mean()

    def ew(scores, keys, mask): ...

    def hinge(scores, keys, mask, progress, margin=2.0):
        note(progress, margin)
        return (margin + scores[:, 0] - scores[:, 1]).relu().mean()

    class Gauss(sortcore.Sorter):
        def __init__(self, bandwidth=2.0):
            super().__init__()
            self.h, self.unused = bandwidth, torch.nn.Linear(2, 2)

        def batch_rank(self, x, progress):
            note(progress, self.h)
            return 0.5 + ((x[:, :, None] - x[:, None]) / self.h).sigmoid().sum(2)

    class Inverted(Gauss):
        def __init__(self, bandwidth=2.0):
            super().__init__(bandwidth)
            self.inverse = 1 / bandwidth

    class AnnealsItself(sortcore.LapSum):
        def __init__(self, anneal=0.5):
            super().__init__(anneal)

    class Narrow(torch.nn.Linear):
        def __init__(self, item_shape, width=3):
            super().__init__(196, 1)

        def forward(self, items):
            return super().forward(items.flatten(2))[..., 0]

    class Scorer(torch.nn.Linear):
        def __init__(self, item_shape):
            super().__init__(196, 1)

        def forward(self, items, progress=-1):
            note(progress, self.training)
            return super().forward(items.flatten(2))[..., 0]
"""
THREE_STEPS = TINY.replace("steps: 20", "steps: 3, evaluations: 1")


@pytest.fixture
def mine(project):
    project.write("mine.py", MINE)
    project.load(f"trial: {{{TINY}}}")
    return project


def departures(job):
    return {each.setting for each in SORTING.departures(job.settings, {})}


def with_lists(project):
    clicks().to_csv(project.root / "clicks.csv", index=False)
    source = "  clicks: {source: clicks.csv, group_column: query, value_column: grade}\n"
    params = project.root / "params.yaml"
    params.write_text(params.read_text().replace("\ndata:\n", f"\ndata:\n{source}"))
    return "task: clicks, steps: 20"


def test_an_own_metric_is_the_mean_over_the_lists_that_have_one(mine):
    lengths, keys = np.array([3, 2, 4, 3]), np.array([1, 2, 0, 5, 5, 3, 1, 1, 2, 0, 1, 2.0])
    scores = np.random.default_rng(0).normal(size=12)
    arrays = {"test_rows": np.arange(12), "test_lengths": lengths, "values": keys, "grades": keys}

    found = Ranking.measure_lists({"metrics": "mine:kendall"}, scores, arrays, "test")

    each = [kendalltau(scores[a:b], keys[a:b]).statistic for a, b in ((0, 3), (5, 9), (9, 12))]
    assert found["test_kendall"] == pytest.approx(np.mean(each))
    with pytest.raises(ValueError, match="a value for each list"):
        measure_own({"metrics": "mine:one_number"}, [(torch.ones(2, 3),) * 2], "test")


@pytest.mark.parametrize("method", ["error_free", "lapsum", "lambdamart"])
def test_any_metric_picks_the_checkpoints_and_the_winner(mine, method):
    task = TINY if method == "error_free" else with_lists(mine)
    rate = "shrinkage" if method == "lambdamart" else "lr"
    study = mine.study(f"""
        trial: {{{task}, method: {method}, evaluations: 4, selection: backwards,
          metrics: [mine:kendall, mine:backwards]}}
        search: {{trials: 3, space: {{{rate}: {{log: [1e-4, 1e-2]}}}}}}""")

    plan, _ = mine.train(study)

    [cell], records = plan.manifests()[0].cells, mine.records()
    for record in records.values():
        best = max(point["valid_backwards"] for point in record["curve"])
        assert record["metrics"]["valid_backwards"] == best == -record["metrics"]["valid_kendall"]
        assert "test_kendall" in record["metrics"]
    scores = [records[trial.run]["metrics"]["valid_backwards"] for trial in cell.search.trials]
    assert cell.search.winner == cell.search.trials[np.argmax(scores)].values


def test_an_edited_metric_puts_its_runs_out_of_date(mine):
    study = mine.study(f"trial: {{{THREE_STEPS}, metrics: mine:kendall}}")
    mine.train(study)

    mine.write("mine.py", MINE.replace(".sqrt()", ""))

    assert mine.plan(study).manifests()[0].cells[0].out_of_date == "mine.py has been edited"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("method: mine:Gauss, anneal: {bandwidth: 0.25}", ["0.0 2.0", "0.5 1.0", "1.0 0.5"]),
        ("method: mine:hinge, anneal: {margin: 4}", ["0.0 2.0", "0.5 4.0", "1.0 8.0"]),
        ("scorer: mine:Scorer", ["0.0 True", "0.5 True", "1.0 True", "-1 False", "-1 False"]),
    ],
)
def test_a_plug_in_sees_its_annealed_setting_and_the_progress(mine, given, expected):
    mine.train(mine.study(f"trial: {{{THREE_STEPS}, {given}}}"))

    assert (mine.root / "seen.txt").read_text().splitlines() == expected


@pytest.mark.filterwarnings("error:A checkpoint cannot hold")
@pytest.mark.parametrize("method", ["mine:Gauss", "lapsum"])
def test_an_annealed_run_goes_on_exactly_after_a_pause(mine, method):
    study = mine.study(f"""
        trial: {{{with_lists(mine)}, evaluations: 4, metrics: mine:kendall}}
        rows: [{{anneal: {{bandwidth: 0.1, temperature: 0.1}}}}, {{}}]
        grid: {{method: [mine:Gauss, lapsum]}}""")
    queue = mine.queue(study, where={"method": [method]})
    trainer, (annealed, plain) = mine.trainer(queue), iter(queue.next_job, None)

    def curve(*jobs):
        for job in jobs:
            trainer.train(job)
        return trainer.store.record(job.run).curve

    assert curve(annealed) == curve(annealed.until(10), annealed) != curve(plain)


def test_a_cell_anneals_only_what_its_method_has(mine):
    study = mine.load(f"""
        trial: {{{TINY}, anneal: {{Temperature: 0.1}}}}
        grid: {{method: [lapsum, error_free]}}""")

    assert [cell.settings.get("anneal") for cell in study.cells] == ["temperature*0.1", None]


def test_a_plug_ins_own_argument_called_anneal_stays_its_own(mine):
    study = mine.study(f"trial: {{{THREE_STEPS}, method: mine:AnnealsItself, anneal: 0.9}}")

    _, [job] = mine.train(study)

    assert job.settings["anneal"] == 0.9
    assert "anneal" not in departures(job)
    assert mine.records()[job.run]["details"]["loss"] == "item CE"


def test_a_plug_ins_own_width_is_no_departure_from_the_paper(mine):
    _, [job] = mine.train(mine.study(f"trial: {{{THREE_STEPS}, scorer: mine:Narrow}}"))

    assert job.settings["width"] == 3
    assert "width" not in departures(job)
    assert "steps" in departures(job)
    assert mine.records()[job.run]["outcome"] == "finished"


def test_a_setting_that_the_constructor_has_used_up_is_not_annealed_in_vain(mine):
    study = mine.study(f"trial: {{{TINY}, method: mine:Inverted, anneal: {{bandwidth: 0.1}}}}")

    with pytest.raises(Exception, match="works out inverse from it"):
        mine.train(study)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("anneal: {steepness: 2, bandwith: 0.1}", "names bandwith"),
        ("anneal: steepnes=3", "names steepnes"),
        ("anneal: 0.1", "must give a factor for a setting"),
        ("anneal: {steepness: 0}", "must be at least"),
        ("selection: valid_kendall", "valid_em, valid_ew"),
        ("metrics: mine:ew", "two metrics called ew"),
        ("metrics: mine:hinge", "give its argument progress a default"),
        ("metrics: kendall", "module:attribute"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(mine, given, message):
    with pytest.raises(UserError, match=message):
        mine.load(f"trial: {{{TINY}, {given}}}")
