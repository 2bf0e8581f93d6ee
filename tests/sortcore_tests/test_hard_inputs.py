"""Inputs on which other sorting libraries fail, beyond those that the contract covers."""

import gc
import math
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from sortcore import SORTERS, DiffSort, ErrorFreeSort, FastSort, Sorter
from sortcore._runtime import memory

WITH_MATRIX = [name for name, kind in SORTERS.items() if kind().has_permutation]
SHARPNESS = {
    "ErrorFreeSort": "steepness",
    "DiffSort": "steepness",
    "NeuralSort": "temperature",
    "SinkhornSort": "epsilon",
    "FastSort": "strength",
    "LapSum": "temperature",
    "SoftSort": "temperature",
}


def test_bitonic_sorts_22_items():
    values = ErrorFreeSort(network="bitonic").sort([21, *range(21)])
    assert values.tolist() == list(range(22))


def test_error_free_values_do_not_drift_beside_a_huge_one():
    x = torch.tensor([1e38, 0, 1])
    assert torch.equal(ErrorFreeSort().sort(x), x.sort().values)


def test_error_free_stays_exact_among_infinities():
    pool = torch.tensor([-math.inf, -1e38, -1, 0, 2, 1e38, math.inf])
    x = pool[torch.randint(7, (100, 6))]
    sorter = ErrorFreeSort()
    assert torch.equal(sorter.sort(x), x.sort().values)
    assert torch.equal(sorter.sort(x, descending=True), x.sort(descending=True).values)
    assert torch.equal(sorter.rank(x), x.argsort(stable=True).argsort() + 1.0)


def test_a_quantile_beside_an_infinity_is_that_infinity():
    levels = torch.tensor([0, 0.1, 0.5, 0.9, 1])
    result = ErrorFreeSort().quantile(torch.tensor([math.inf, 1, -math.inf]), levels)
    assert result.tolist() == [-math.inf, -math.inf, 1, math.inf, math.inf]


def test_half_precision_ranks_are_not_merged():
    x = torch.arange(0x3000, 0x3000 + 600, dtype=torch.int16).view(torch.bfloat16)
    assert ErrorFreeSort(network="bitonic").rank(x).tolist() == list(range(1, 601))


def test_labels_and_images_are_reordered_in_one_call():
    x, images = torch.randn(5, 2), torch.rand(5, 2, 3, 4, 4)
    order = x.argsort(dim=0)
    labels = torch.arange(10).reshape(5, 2)
    sorter = ErrorFreeSort()
    assert torch.equal(sorter.reorder(x, labels, dim=0), labels.gather(0, order).float())
    assert torch.equal(sorter.reorder(x, images, dim=0), images[order, torch.arange(2)])


@pytest.mark.parametrize("name", SORTERS)
def test_scalars_and_empty_lists_go_as_in_torch_sort(name):
    sorter = SORTERS[name]()
    for x in (torch.tensor(2.5), torch.empty(0), torch.empty(3, 0), torch.empty(0, 2, 3)):
        assert_close(sorter.sort(x), x.sort().values)
        assert sorter.rank(x, mask=x > 0).shape == x.shape
        assert sorter.loss(x, x) == 0


@pytest.mark.parametrize("name", SORTERS)
def test_a_mask_broadcasts_and_follows_dim_and_descending(name):
    sorter, x = SORTERS[name](), torch.randn(5, 3)
    mask = torch.tensor([True, False, True, True, False])
    values = sorter.sort(x, dim=0, descending=True, mask=mask[:, None])
    assert_close(values[:3], sorter.sort(x[mask], dim=0, descending=True))
    assert values[3:].eq(0).all()
    weights = sorter.topk_weights(x, 4, dim=0, mask=mask[:, None])
    assert torch.equal(weights, mask[:, None].expand(5, 3).float())


@pytest.mark.parametrize("name", SORTERS)
def test_inference_mode_and_a_parameter_work(name):
    sorter, x = SORTERS[name](), torch.nn.Parameter(torch.randn(2, 6))
    with torch.inference_mode():
        inferred = sorter(x)
    values = sorter.sort(x)
    values[:, 0].sum().backward()
    assert_close(inferred, values)
    assert_close(x.grad.sum(dim=1), torch.ones(2), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", [DiffSort, ErrorFreeSort, SORTERS["LapSum"], SORTERS["SoftSort"]])
def test_a_device_without_kernels_takes_the_plain_path(kind):
    sorter, x = kind(), torch.empty(2, 5, device="meta", requires_grad=True)
    sorter.rank(torch.randn(3))
    results = sorter.permutation(x).sum(-1) + sorter.rank(x) + sorter.sort(x) + sorter.loss(x, x)
    results.sum().backward()
    assert x.grad.is_meta


@pytest.mark.parametrize(
    "value", [0, -1.0, math.nan, math.inf, "1", True, torch.zeros(()), torch.ones(2)]
)
@pytest.mark.parametrize(("name", "argument"), SHARPNESS.items())
def test_a_bad_sharpness_is_named_when_given_or_set(name, argument, value):
    with pytest.raises(ValueError, match=argument):
        SORTERS[name](value)
    with pytest.raises(ValueError, match=argument):
        setattr(SORTERS[name](), argument, value)


def test_numpy_numbers_are_settings_too():
    sorter = DiffSort(np.float32(2))
    assert repr(sorter) == "DiffSort(steepness=2.0, sigmoid='optimal', network='odd_even')"
    assert_close(sorter.topk_weights(torch.randn(4), np.int64(2)).sum(), torch.tensor(2.0))


X = torch.zeros(2, 3)
MISTAKES = [
    (lambda: DiffSort(sigmoid="couchy"), ValueError, "sigmoid.*cauchy.*couchy"),
    (lambda: ErrorFreeSort(network="oddeven"), ValueError, "network .* odd_even, bitonic"),
    (lambda: FastSort(regularizer="l1"), ValueError, "regularizer .* l2, kl"),
    (lambda: DiffSort().sort(X, dim=2), IndexError, r"dim.*2.*\(2, 3\)"),
    (lambda: DiffSort().sort(X.cfloat()), TypeError, "complex64"),
    (lambda: DiffSort().sort(X, mask=X), TypeError, "mask.*float32"),
    (lambda: DiffSort().sort(X, mask=X.T > 0), ValueError, r"mask.*\(3, 2\)"),
    (lambda: DiffSort().topk_weights(X, 4), ValueError, "^k .*0.*3.*4"),
    (lambda: DiffSort().topk_weights(X, 1.5), ValueError, "^k .*1.5"),
    (lambda: DiffSort().quantile(X, 50), ValueError, "^q .*50"),
    (lambda: DiffSort().quantile(X, torch.tensor([math.nan])), ValueError, "^q "),
    (lambda: DiffSort().quantile(X[:, :0], 0.5), ValueError, r"\(2, 0\)"),
    (lambda: DiffSort().reorder(X, X.T), ValueError, r"items.*\(3, 2\)"),
    (lambda: DiffSort().reorder(X[0, 0], X), ValueError, "items"),
    (lambda: DiffSort().loss(X, X[0]), ValueError, r"keys.*\(3,\)"),
    (lambda: FastSort().permutation(X[:, :1]), NotImplementedError, "FastSort"),
    (lambda: FastSort().reorder(X, X), NotImplementedError, "FastSort"),
    (lambda: Sorter().rank(X), NotImplementedError, "batch_permutation"),
]


@pytest.mark.parametrize(("mistake", "kind", "message"), MISTAKES)
def test_a_mistake_is_named(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


def test_a_subclass_that_returns_the_wrong_shape_is_told():
    class Squeezed(Sorter):
        def batch_rank(self, x):
            return x.squeeze()

    with pytest.raises(ValueError, match=r"Squeezed.batch_rank.*\(1, 3\)"):
        Squeezed().rank(torch.zeros(3))


@pytest.mark.skipif(sys.platform == "win32", reason="the memory's size is not known there")
@pytest.mark.parametrize("name", WITH_MATRIX)
def test_a_matrix_too_large_is_refused_with_its_size(name):
    sorter, x = SORTERS[name](), torch.zeros(10**6)
    calls = [sorter.permutation] + [lambda x: sorter.reorder(x, x)] * (name != "LapSum")
    if name not in ("LapSum", "NeuralSort"):
        calls += [lambda x: sorter.loss(x, x)]
    if "network" not in vars(sorter) and name != "LapSum":
        calls += [sorter.sort, sorter.rank, lambda x: sorter.topk_weights(x, len(x) - 1)]
    for call in calls:
        with pytest.raises(MemoryError, match=r"4,000\.0 GB.*FastSort"):
            call(x)


def test_the_guard_counts_a_networks_working_memory(monkeypatch):
    monkeypatch.setattr(memory, "_capacity", lambda device: 1e9)
    with pytest.raises(MemoryError, match="FastSort"):
        DiffSort().permutation(torch.zeros(4096))


@pytest.mark.parametrize("network", ["odd_even", "bitonic"])
def test_4096_items_are_sorted_and_ranked_in_far_less_than_a_matrix(network):
    sorter, n = ErrorFreeSort(network=network), 4096
    x = torch.randperm(n).float().requires_grad_()
    sorter.rank(sorter.sort(x[:3]))  # compiles

    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        values, ranks = sorter.sort(x), sorter.rank(x)
        values[0].backward()
        outside_torch = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    largest = max(event.nbytes() for event in profile.kineto_results.events())
    assert 0 < largest + outside_torch < n * n * 4 / 2
    assert torch.equal(values, x.sort().values)
    assert torch.equal(ranks, x + 1)
    assert_close(x.grad.sum(), torch.tensor(1.0), rtol=1e-3, atol=1e-3)


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("name", SORTERS)
def test_calls_in_a_loop_leave_nothing_behind(name):
    sorter, x = SORTERS[name](), torch.randn(2, 4, requires_grad=True)

    def live_blocks_after(calls):
        for _ in range(calls):
            sorter.rank(x)[0, 0].backward()
            sorter.sort(x)  # a graph that is dropped unused
        sys._clear_type_cache()  # it keeps up to 4,096 attribute names
        return sys.getallocatedblocks()

    gc.disable()  # a reference cycle would hold its tensors until a collection
    try:
        # Python's free lists, which a collection empties, keep up to 2,000 objects each.
        before = live_blocks_after(2200)
        assert live_blocks_after(400) - before < 200
    finally:
        gc.enable()
