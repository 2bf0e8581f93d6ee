"""The step as a graph. A tape of operators stands in for CUDA's graph, and has its limits."""

import random
import warnings
import weakref
from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from training_support import settings

from sortsweep.errors import UserError
from sortsweep.experiments.sorting.trial import Learner
from sortsweep.parts.methods import METHODS
from sortsweep.training import graph
from sortsweep.training.archive import pack, unpack

pytestmark = pytest.mark.usefixtures("one_thread")
RECIPE = {"optimizer": "muon", "schedule": "one_cycle", "clip": 1.0}
STEPS = graph.SETTLING_STEPS + 4


class Tape(TorchDispatchMode):
    """Repeats operators on the same memory, with the same Python numbers, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket.__name__ in ("_local_scalar_dense", "nonzero", "masked_select"):
            raise RuntimeError(f"{operator} waits for the device")
        result = operator(*args, **(kwargs or {}))
        if operator.namespace != "profiler" and not operator.is_view:
            self.calls.append((operator, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, result in self.calls:
            again = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


class TapeRecorder:
    warming_up = nullcontext
    random_state = staticmethod(torch.get_rng_state)
    set_random_state = staticmethod(torch.set_rng_state)

    def release_memory(self):
        pass

    def record(self, work):
        with Tape() as tape:
            result = work()

        def replay():
            tape.replay()
            return result.clone()

        return replay


class AsOnAGpu(TorchDispatchMode):
    """Under any dispatch mode sortcore leaves out the shortcuts that only a CPU has."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return operator(*args, **(kwargs or {}))


def trained(arrays, *, graphed, change=lambda _learner: None, **given):
    learner = Learner(settings(steps=STEPS, batch_size=4, **given), arrays, "cpu", TapeRecorder())
    if not graphed:
        learner._graph = None
    change(learner)
    with AsOnAGpu():
        losses = [float(learner.step(step)) for step in range(1, STEPS + 1)]
    return learner, losses


@pytest.mark.parametrize(
    "given",
    [
        *(
            {"method": name}
            for name in METHODS
            if name == "diffsort_cauchy" or "diffsort" not in name
        ),
        {"scorer": "transformer", "attention": "released", "halve_lr_every": 8},
        RECIPE | {"scorer": "jigsaw", "rounds": 2},
        RECIPE | {"scorer": "digit_cells", "task": "mnist_digits", "shift": 1, "level_weight": 1},
    ],
    ids=lambda given: given.get("method") or given["scorer"],
)
def test_a_replayed_step_trains_as_an_eager_one_while_the_rate_moves(digits, given):
    _, expected = trained(digits, graphed=False, **given)

    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        learner, losses = trained(digits, graphed=True, **given)

    assert learner.captured
    assert losses == pytest.approx(expected, rel=1e-5)


def test_a_run_that_anneals_is_not_frozen_in_a_graph(digits):
    learner, losses = trained(digits, graphed=True, anneal="steepness*10")

    assert not learner.captured
    assert losses == trained(digits, graphed=False, steepening=10.0)[1]


def waits(scores):
    return scores * (1 + 0 * scores.sum().item())


def draws_in_python(scores):
    return scores * (1 + random.random())


def varies_its_gradient(scores):
    noise = torch.arange(scores.shape[1]) * random.random()
    scores.register_hook(lambda grad: grad + noise)
    return scores


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (waits, "waits for the device"),
        (draws_in_python, "another loss"),
        (varies_its_gradient, "changed the model in another way"),
    ],
)
def test_a_step_that_no_graph_can_hold_warns_once_and_goes_on_unharmed(digits, fault, cause):
    def change(learner):
        learner.scorer.register_forward_hook(lambda _scorer, _items, scores: fault(scores))

    _, expected = trained(digits, graphed=False, change=change)

    with pytest.warns(RuntimeWarning, match=cause) as caught:
        learner, losses = trained(digits, graphed=True, change=change)

    assert (len(caught), learner.captured) == (1, False)
    assert losses == expected


def test_a_graph_is_captured_anew_from_a_checkpoint_which_a_plain_run_can_open_too(digits):
    learner, _ = trained(digits, graphed=True, **RECIPE)
    saved = pack(learner.state())
    plain = Learner(learner.settings, digits, "cpu")

    def go_on(one):
        one.load_state(unpack(saved, ""), 0)
        with AsOnAGpu():
            return [float(one.step(step)) for step in range(1, STEPS + 1)]

    assert go_on(learner) == pytest.approx(go_on(plain), rel=0.02)
    assert learner.captured


@pytest.mark.parametrize(
    ("value", "built_in", "plugin"), [("", True, False), ("0", False, False), ("All", True, True)]
)
def test_a_plug_in_is_captured_only_if_asked(monkeypatch, value, built_in, plugin):
    monkeypatch.setenv("SORTSWEEP_CUDA_GRAPHS", value)
    assert [graph.is_wanted(has_plugin=has) for has in (False, True)] == [built_in, plugin]

    monkeypatch.setenv("SORTSWEEP_CUDA_GRAPHS", "off")
    with pytest.raises(UserError, match="0, 1 or all"):
        graph.is_wanted(has_plugin=False)


def test_a_step_with_no_room_beside_its_graph_goes_on_eagerly(digits):
    graphs = weakref.WeakSet()

    def change(learner):
        def record(work):
            graphs.add(replay := TapeRecorder().record(work))
            return replay

        def allocate(_scorer, _items):
            if graphs:
                raise torch.OutOfMemoryError("the graph's pool holds the rest")

        learner._recorder.record = record
        learner.scorer.register_forward_pre_hook(allocate)

    _, expected = trained(digits, graphed=False)

    with pytest.warns(RuntimeWarning, match="OutOfMemoryError"):
        learner, losses = trained(digits, graphed=True, change=change)

    assert (losses, learner.captured) == (expected, False)


def test_the_runs_of_one_process_share_a_stream(monkeypatch):
    streams = []
    monkeypatch.setattr(torch.cuda, "Stream", lambda *card: streams.append(card))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 99)

    for _ in range(3):
        graph.CudaRecorder()

    assert len(streams) == 1
