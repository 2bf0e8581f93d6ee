"""A sorter's settings: saving, learning and annealing them, and setting the wrong one."""

import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from sortcore import SORTERS, DiffSort, ErrorFreeSort, FastSort, LapSum, SinkhornSort

SHARPNESS = {name: next(iter(kind._checks)) for name, kind in SORTERS.items()}


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("name", SORTERS)
def test_settings_travel_in_the_state_dict(name):
    saved, loaded = (nn.Sequential(nn.Linear(2, 2), SORTERS[name]()) for _ in range(2))
    changes = {SHARPNESS[name]: 77.1, "standardize": True, "sigmoid": "cauchy", "regularizer": "kl"}
    for setting, value in (changes | {"max_iterations": 3, "network": "bitonic"}).items():
        if hasattr(saved[1], setting):
            setattr(saved[1], setting, value)
    state = through_a_file({key: value.clone() for key, value in saved.half().state_dict().items()})
    loaded.load_state_dict(state)

    assert repr(loaded) == repr(saved)
    assert "=77.1, " in repr(loaded)
    assert "standardize=True" in repr(loaded)


@pytest.mark.parametrize("steepness", [3.0, nn.Parameter(torch.tensor(3.0))])
def test_a_state_dict_without_settings_still_loads(steepness):
    model = nn.Sequential(nn.Linear(2, 2), DiffSort(steepness))
    model.load_state_dict(nn.Sequential(nn.Linear(2, 2)).state_dict())

    assert model[1].steepness == 3


def test_a_learned_setting_and_a_fixed_one_load_into_each_other():
    learned, fixed = LapSum(nn.Parameter(torch.tensor([0.5]))), LapSum(2.0)
    states = through_a_file([learned.state_dict(), fixed.state_dict()])
    fixed.load_state_dict(states[0]), learned.load_state_dict(states[1])

    assert (fixed.temperature, learned.temperature.tolist()) == (0.5, [2.0])
    learned.temperature = 0.25
    assert not list(learned.parameters())


CASES = {name: (kind, {}) for name, kind in SORTERS.items() if kind is not ErrorFreeSort} | {
    "art": (DiffSort, {"sigmoid": "logistic_art"}),
    "kl": (FastSort, {"regularizer": "kl"}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_setting_that_is_a_tensor_gets_its_gradient(case):
    (kind, options), x = CASES[case], 2 * torch.randn(2, 5, dtype=torch.float64)
    mask, weights = torch.tensor([True, True, False, True, True]), torch.randn_like(x)

    def everything(setting):
        sorter = kind(setting, **options)
        results = sorter.sort(x) + sorter.rank(x, mask=mask) + sorter.topk_weights(x, 2)
        return (results * weights).sum() + sorter.loss(x, x.sin()) + sorter.topk(x, 1, x).sum()

    setting = nn.Parameter(torch.tensor(0.8, dtype=torch.float64))
    everything(setting).backward()

    assert_close(everything(setting), everything(0.8))
    slope = (everything(0.8 + 1e-6) - everything(0.8 - 1e-6)) / 2e-6
    assert_close(setting.grad, slope, rtol=1e-5, atol=1e-5)
    both = torch.stack([setting.detach(), setting.detach() * 2])
    assert_close(torch.vmap(torch.func.grad(everything))(both)[0], setting.grad)


def test_error_free_stays_exact_while_its_steepness_learns():
    sorter, x = ErrorFreeSort(nn.Parameter(torch.tensor(3.3))), torch.randn(8, 6)
    sorter.objective(x.requires_grad_(), x.detach(), torch.randn(8, 6, 2)).backward()

    assert torch.equal(sorter.sort(x), x.sort().values)
    assert sorter.steepness.grad < 0  # The order is right, so sharper is better.


def test_a_setting_that_an_optimiser_made_negative_is_named():
    sorter = LapSum(nn.Parameter(torch.tensor(0.1)))
    sorter.temperature.data -= 1
    with pytest.raises(ValueError, match="temperature"):
        sorter.rank(torch.randn(3))


@pytest.mark.parametrize("name", SORTERS)
def test_another_sorters_setting_or_a_misspelling_is_refused(name):
    sorter, own = SORTERS[name](), SHARPNESS[name]
    for wrong in {*SHARPNESS.values(), own[:-1], "standardise"} - {own}:
        with pytest.raises(AttributeError, match=rf"\b{wrong}\b.*{own}"):
            setattr(sorter, wrong, 5)
    sorter.label = "any other attribute is the user's"


@pytest.mark.parametrize("name", ["SinkhornSort", "FastSort", "LapSum"])
def test_annealing_compiles_at_most_twice(name):
    sorter, graphs, x = SORTERS[name](), [], torch.randn(2, 5, requires_grad=True)

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def step(x):
        return sorter.loss(x, x.detach().sin()) if name == "LapSum" else sorter.rank(x)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend=backend)
    for _ in range(12):
        setattr(sorter, SHARPNESS[name], getattr(sorter, SHARPNESS[name]) * 1.05)
        assert_close(compiled(x), step(x))
    assert len(graphs) <= 2


@pytest.mark.parametrize("name", SORTERS)
def test_an_exported_model_has_the_eager_gradient(name):
    model, x = nn.Sequential(nn.Linear(4, 4), SORTERS[name]()), torch.randn(3, 4)
    exported = torch.export.export(model, (x,)).module()
    x.requires_grad_()

    assert_close(*(torch.autograd.grad(each(x)[:, 0].sum(), x) for each in (exported, model)))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit")
@pytest.mark.parametrize("name", SORTERS)
def test_a_traced_model_can_be_saved_and_run_on_other_scores(name):
    sorter, (x, other) = SORTERS[name](), 3 * torch.randn(2, 3, 4)
    torch.jit.save(torch.jit.trace(sorter, x, check_trace=False), file := io.BytesIO())

    assert_close(torch.jit.load(io.BytesIO(file.getvalue()))(other), sorter(other))


def test_a_pickle_that_has_no_standardize_still_works():
    sorter = SinkhornSort.__new__(SinkhornSort)
    sorter.__setstate__(vars(nn.Module()) | {"epsilon": 0.01, "max_iterations": 6})
    x = torch.randn(5)

    assert_close(sorter.rank(x), SinkhornSort(0.01).rank(x))
    assert not sorter.standardize
