"""Neither a pause nor an earlier run changes a score, wherever a plug-in keeps its state."""

import pytest
from project_support import TINY

from sortsweep.running.local import Trainer

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:Validating sparse"),
]
HELPER = """
    SHARED = {"ticks": 0}

    def tick():
        SHARED["ticks"] += 1
"""
MODEL = """
    import collections, types
    import numpy, torch
    from helper import SHARED, tick

    calls, table, scale = 0, None, 0.0
    COUNT, DRAWS = torch.zeros(()), numpy.random.default_rng(0)

    class Scorer(torch.nn.Module):
        seen = 0

        def __init__(self, item_shape):
            super().__init__()
            self.first, self.last = torch.nn.LazyLinear(4), torch.nn.LSTM(4, 1, batch_first=True)
            self.norm = torch.nn.BatchNorm1d(4)
            self.layers = [self.first, self.norm]
            self.register_buffer("edges", torch.eye(2).to_sparse())
            self.step, self.recent, self.box = 0, collections.deque(), types.SimpleNamespace(n=0)

        def forward(self, items):
            global calls, table, scale
            if table is None:
                table, scale = torch.ones(()), 1.0
            {count}
            counts = [calls, COUNT.item(), SHARED["ticks"], Scorer.seen, self.step, self.box.n]
            scores = self.last(self.norm(self.first(items.flatten(2))))[0][..., 0]
            return scores * table * scale * (1 + sum(counts) + sum(self.recent))
"""


def curves(project, count):
    """Of one run, trained straight through and then with a pause."""
    project.write("helper.py", HELPER)
    project.write("model.py", MODEL.format(count=count))
    study = project.study(f"trial: {{{TINY}, scorer: 'model:Scorer', evaluations: 4}}")
    queue = project.queue(study)
    trainer, job = Trainer(queue.plan.store, queue.data_in_use(), queue.options), queue.next_job()
    trainer.train(job)
    straight = trainer.store.record(job.run).curve
    trainer.train(job.until(10))
    trainer.train(job)
    return straight, trainer.store.record(job.run).curve


@pytest.mark.filterwarnings("error:A checkpoint cannot hold")
@pytest.mark.parametrize(
    "count",
    [
        *("self.step += 1", "calls += 1", "Scorer.seen += 1", "COUNT.add_(1)", "tick()"),
        "self.recent.append(numpy.float32(DRAWS.random()))",
    ],
)
def test_a_plain_count_goes_on_where_it_was(project, count):
    straight, paused = curves(project, count)

    assert paused == straight


def test_state_that_cannot_be_saved_is_named_and_its_run_starts_again(project):
    with pytest.warns(UserWarning, match=r"scorer\.box"):
        straight, paused = curves(project, "self.box.n += 1")

    assert paused == straight
