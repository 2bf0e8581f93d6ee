"""NeuralSort against its formula, and the inputs on which that formula rounds badly."""

import pytest
import torch
from torch.testing import assert_close

from sortcore import NeuralSort


def published_matrix(x, temperature):
    """Grover et al.'s descending matrix, one position at a time, flipped to ascending."""
    n = x.shape[-1]
    distances = (x[..., :, None] - x[..., None, :]).abs().sum(-1)
    columns = [
        (((n + 1 - 2 * j) * x - distances) / temperature).softmax(-1) for j in range(n, 0, -1)
    ]
    return torch.stack(columns, dim=-1)


@pytest.mark.parametrize("temperature", [0.1, 1, 16])
@pytest.mark.parametrize("n", [2, 5, 12])
def test_matrix_and_gradient_are_the_published_ones_with_ties_too(n, temperature):
    normal = torch.randn(4, n, dtype=torch.float64)
    x = torch.cat([normal, normal.round(), 0 * normal]).requires_grad_()
    weights = torch.randn(12, n, n, dtype=torch.float64)
    matrices = NeuralSort(temperature).permutation(x), published_matrix(x, temperature)

    assert_close(*matrices)
    assert_close(*(torch.autograd.grad(matrix, x, weights)[0] for matrix in matrices))


def test_the_hessian_is_the_published_formulas():
    x = torch.randn(4, dtype=torch.float64)
    expected = torch.autograd.functional.hessian(lambda x: published_matrix(x, 2)[0, 1], x)

    assert_close(torch.func.hessian(lambda x: NeuralSort(2).permutation(x)[0, 1])(x), expected)


def test_an_outlier_or_an_offset_does_not_round_the_others_away():
    x = torch.tensor([0.25, 0.0, 0.5])
    expected = published_matrix(x, 1)
    with_outliers = torch.cat([x, torch.tensor([-3e38, 3e38])]).requires_grad_()
    matrix = NeuralSort(1.0).permutation(with_outliers)
    matrix[0, 1].backward()

    assert_close(matrix[:3, 1:4], expected)
    assert with_outliers.grad.isfinite().all()
    assert_close(NeuralSort(1.0).permutation(x + 2**20), expected)


@pytest.mark.parametrize("temperature", [1e-3, 1e-30])
def test_ties_share_their_ranks(temperature):
    ranks = NeuralSort(temperature).rank(torch.tensor([1.0, 1.0, 0.0]))

    assert_close(ranks, torch.tensor([2.5, 2.5, 1.0]))


def test_loss_is_the_cross_entropy_of_each_position():
    scores, keys = torch.randn(3, dtype=torch.float64), torch.tensor([7, 2, 7])
    matrix = published_matrix(scores, 2)
    expected = -(matrix[1, 0] * matrix[0, 1] * matrix[2, 2]).log() / 3

    assert_close(NeuralSort(2).loss(scores, keys, ties="stable"), expected)


def test_a_confident_mistake_still_has_a_gradient():
    scores = torch.tensor([0.0, 1000.0], requires_grad=True)
    loss = NeuralSort(1.0).loss(scores, torch.tensor([1, 0]))
    loss.backward()

    assert loss.item() == 1000
    assert scores.grad.tolist() == [-1, 1]
