"""A pause changes no score, wherever a plug-in keeps its state."""

import pytest
from project_support import TINY

from sortsweep.running.local import Trainer

pytestmark = pytest.mark.usefixtures("one_thread")
MODEL = """
    import collections
    import torch

    calls = 0

    class Scorer(torch.nn.Module):
        seen = 0

        def __init__(self, item_shape):
            super().__init__()
            self.layer = torch.nn.LSTM(torch.Size(item_shape).numel(), 1, batch_first=True)
            self.step, self.recent = 0, collections.deque()

        def forward(self, items):
            global calls
            {count}
            steps = 1 + calls + Scorer.seen + self.step + len(self.recent)
            return self.layer(items.flatten(2))[0][..., 0] * steps
"""


def curves(project, count):
    """Of one run, trained straight through and then with a pause."""
    project.write("model.py", MODEL.format(count=count))
    queue = project.queue(
        project.study(f"trial: {{{TINY}, scorer: 'model:Scorer', evaluations: 4}}")
    )
    trainer, job = Trainer(queue.plan.store, queue.data_in_use(), queue.options), queue.next_job()
    trainer.train(job)
    straight = trainer.store.record(job.run).curve
    trainer.train(job.until(10))
    trainer.train(job)
    return straight, trainer.store.record(job.run).curve


@pytest.mark.filterwarnings("error:It starts again")
@pytest.mark.parametrize("count", ["self.step += 1", "calls += 1", "Scorer.seen += 1"])
def test_a_plain_count_goes_on_where_it_was(project, count):
    straight, paused = curves(project, count)

    assert paused == straight


def test_state_that_cannot_be_saved_is_named_and_its_run_starts_again(project):
    with pytest.warns(UserWarning, match=r"scorer\.recent"):
        straight, paused = curves(project, "self.recent.append(0)")

    assert paused == straight
