"""What the two swap networks compute."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from sortcore import DiffSort, ErrorFreeSort
from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.networks.wiring import NETWORKS, layers


@pytest.mark.parametrize("network", NETWORKS)
def test_every_list_of_zeros_and_ones_is_sorted_up_to_length_24(network):
    # By the 0-1 principle this proves the network. Bit b of a wire is its value in list b.
    inputs = []
    for n in range(1, 25):
        half = 1 << (n - 1)
        inputs = [wire | wire << half for wire in inputs] + [((1 << half) - 1) << half]
        wires = list(inputs)
        for low, high in itertools.chain(*layers(network, n)):
            wires[low], wires[high] = wires[low] & wires[high], wires[low] | wires[high]
        assert not any(left & ~right for left, right in itertools.pairwise(wires)), n


def awkward_orders(n):
    """Every rotation both ways, every single item sent to an end, ties, and random orders."""
    rising = torch.arange(n)
    rotations = (rising[:, None] + rising) % n
    one_hot = torch.eye(n, dtype=torch.int64)
    bits = torch.rand(200, n) < torch.rand(200, 1)
    pipes = (rising - rising[:, None]).abs()
    orders = [rotations, -rotations, rising + n * one_hot, rising - n * one_hot, one_hot, -one_hot]
    return torch.cat([*orders, pipes, -pipes, bits, torch.rand(300, n).argsort()]).float()


@pytest.mark.parametrize("network", NETWORKS)
def test_every_length_up_to_130_is_sorted(network):
    sorter = ErrorFreeSort(10.0, network=network)
    for n in range(1, 131):
        x = awkward_orders(n)
        assert torch.equal(sorter.sort(x), x.sort().values), n
        shuffled = x[-3:]
        assert torch.equal(sorter.rank(shuffled), shuffled + 1), n
        assert torch.equal(sorter.permutation(shuffled), torch.eye(n)[shuffled.long()]), n


@pytest.mark.parametrize("network", NETWORKS)
def test_no_wire_is_used_twice_in_a_layer(network):
    for n in range(1, 131):
        for layer in layers(network, n):
            wires = list(itertools.chain(*layer))
            assert len(set(wires)) == len(wires)


def test_the_networks_have_their_textbook_shape():
    assert layers("odd_even", 4) == [[(0, 1), (2, 3)], [(1, 2)], [(0, 1), (2, 3)], [(1, 2)]]
    assert layers("bitonic", 4) == [[(0, 1), (3, 2)], [(0, 2), (1, 3)], [(0, 1), (2, 3)]]
    for n in range(2, 131):
        stages = math.ceil(math.log2(n))
        assert len(layers("bitonic", n)) <= stages * (stages + 1) // 2


@pytest.mark.parametrize(
    ("network", "n"), [("odd_even", 2), ("odd_even", 7), ("odd_even", 12), ("bitonic", 16)]
)
@pytest.mark.parametrize("sigmoid", SIGMOIDS)
def test_diffsort_agrees(sigmoid, network, n):
    diffsort = pytest.importorskip("diffsort")
    distribution = {"logistic_art": "logistic_phi"}.get(sigmoid, sigmoid)
    peer = diffsort.DiffSortNet(network, n, steepness=7.0, distribution=distribution)
    sorter = DiffSort(7.0, sigmoid=sigmoid, network=network)
    x = torch.randn(5, n, dtype=torch.float64, requires_grad=True)

    for ours, theirs in zip([sorter.sort(x), sorter.permutation(x)], peer(x), strict=True):
        weights = torch.randn_like(ours)
        assert_close(ours, theirs)
        gradients = [torch.autograd.grad(y, x, weights, retain_graph=True) for y in (ours, theirs)]
        assert_close(*gradients, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_error_free_values_are_exact_over_the_whole_range(dtype, network):
    limits = torch.finfo(dtype)
    sizes = [limits.max, limits.max / 3, limits.tiny, limits.tiny * limits.eps, 1, 1 + limits.eps]
    pool = torch.tensor([0, *sizes, *[-size for size in sizes]], dtype=dtype)
    x = pool[torch.randint(len(pool), (200, 6))].requires_grad_()

    values = ErrorFreeSort(10.0, network=network).sort(x)
    values[:, 2].sum().backward()

    assert torch.equal(values, x.sort().values)
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("network", NETWORKS)
def test_error_free_ties_give_a_true_permutation_that_is_stable_on_odd_even(network):
    x = torch.randint(3, (50, 11)).float()
    matrix = ErrorFreeSort(10.0, network=network).permutation(x)

    order = matrix.argmax(dim=1)
    assert torch.equal(matrix.mT, torch.eye(11)[order])
    assert torch.equal(order.sort().values, torch.arange(11).expand(50, 11))
    assert torch.equal(x.gather(1, order), x.sort().values)
    if network == "odd_even":
        assert torch.equal(order, x.argsort(stable=True))


@pytest.mark.parametrize(
    ("sigmoid", "slope"),
    [("logistic", 1 / 4), ("reciprocal", 1 / 4), ("cauchy", 1 / math.pi), ("optimal", 1.0)],
)
@pytest.mark.parametrize("kind", [DiffSort, ErrorFreeSort])
def test_a_tie_gets_the_sigmoids_full_slope(kind, sigmoid, slope):
    x = torch.zeros(2, requires_grad=True)
    kind(3.0, sigmoid=sigmoid).rank(x)[0].backward()
    assert_close(x.grad, 3 * torch.tensor([slope, -slope]))


@pytest.mark.parametrize("sigmoid", SIGMOIDS)
def test_a_small_weight_keeps_its_relative_accuracy(sigmoid):
    # The loss takes its logarithm, and 1 - sigmoid(gap) would be 0.
    gap = 60.0 if sigmoid.startswith("logistic") else 1e9
    expected = {
        "logistic": math.exp(-gap),
        "logistic_art": math.exp(-(gap**0.75)),
        "reciprocal": 1 / gap,
        "cauchy": 1 / (math.pi * gap),
        "optimal": 1 / (16 * gap),
    }[sigmoid]
    fused = DiffSort(1.0, sigmoid=sigmoid).permutation(torch.tensor([0, gap]))[0, 1]
    plain = SIGMOIDS[sigmoid](torch.tensor(-gap), 1.0)
    np.testing.assert_allclose([fused, plain], expected, rtol=1e-4)


def test_diffsort_has_second_derivatives_in_every_mode():
    sorter, x = DiffSort(2.0, sigmoid="cauchy"), torch.randn(4, dtype=torch.float64)

    def energy(x):
        return sorter.rank(x).square().sum()

    assert torch.autograd.gradgradcheck(sorter.permutation, x.clone().requires_grad_())
    hessian = torch.autograd.functional.hessian(energy, x)
    assert hessian.abs().sum() > 0.1
    assert_close(torch.func.hessian(energy)(x), hessian)
    assert_close(torch.func.jacrev(torch.func.grad(energy))(x), hessian)


def test_error_free_refuses_a_second_derivative():
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.autograd.functional.hessian(lambda x: ErrorFreeSort(10.0).rank(x)[0], torch.randn(3))


def test_vectorised_jacobians_agree_with_looped_ones():
    rank, x = ErrorFreeSort(10.0).rank, torch.randn(5)
    looped = torch.autograd.functional.jacobian(rank, x)
    assert_close(torch.func.jacrev(rank)(x), looped)
    assert_close(torch.autograd.functional.jacobian(rank, x, vectorize=True), looped)


def test_a_compiled_caller_follows_an_annealed_steepness_and_new_shapes():
    sorter = DiffSort(10.0)
    torch.compiler.reset()
    compiled = torch.compile(lambda x: sorter.rank(x), fullgraph=True, backend="aot_eager")
    for step in range(12):  # more than the compiler's limit on recompiling
        sorter.steepness = 1.5 + step
        x = torch.randn(2 + step, 3 + step, requires_grad=True)
        assert_close(compiled(x), DiffSort(1.5 + step).rank(x))


def test_a_compiled_vmap_has_the_eager_gradient():
    rank, x = ErrorFreeSort(10.0).rank, torch.randn(3, 5, requires_grad=True)
    compiled = torch.compile(torch.vmap(rank), fullgraph=True, backend="aot_eager")
    assert_close(*[torch.autograd.grad(call(x)[:, 0].sum(), x) for call in (compiled, rank)])
