"""What the manual offers to a user's subclass."""

import pytest
import torch
from torch.testing import assert_close

from sortcore import ErrorFreeSort, FastSort, LapSum, NeuralSort, SoftSort, Sorter
from sortcore.contract.checks import CHECKS
from sortcore.contract.subject import NotApplicable, Subject

X, KEYS = torch.tensor([[0.3, -1.0, 2.0, 0.5]]), torch.tensor([[7, 7, 1, 9]])


class Mine(Sorter):
    def __init__(self):
        super().__init__()
        self.steepness, self.standardize = "own", "never"

    def batch_permutation(self, x):
        return SoftSort(1.0).batch_permutation(x)


def test_its_own_attributes_mean_nothing_to_the_library():
    sorter = Mine()
    sorter.load_state_dict({})

    assert_close(sorter(X), SoftSort(1.0)(X))
    assert (sorter.steepness, sorter.standardize, sorter.state_dict()) == ("own", "never", {})


def test_its_own_batch_loss_gets_the_keys_themselves_and_the_papers_loss_from_super():
    class Weighted(NeuralSort):
        def batch_loss(self, scores, keys):
            return keys.sum() * super().batch_loss(scores, keys)

    for ties in ("any", "stable"):
        assert_close(
            Weighted(1.0).loss(X, KEYS, ties=ties),
            24 * NeuralSort(1.0).loss(X, KEYS, ties="stable"),
        )
    with pytest.raises(NotApplicable):
        CHECKS["equal_keys_may_come_in_any_order"](Subject(Weighted(1.0)))


def test_its_own_loss_is_part_of_the_objective():
    class Constant(ErrorFreeSort):
        def loss(self, scores, keys, ties):
            return torch.tensor(5.0)

    assert Constant().objective(X.clone().requires_grad_(), X, X) == 5


def test_no_shortcut_goes_around_its_own_hook():
    class Doubled(FastSort):
        def __init__(self):
            super().__init__(1.0)
            self.steepness = 2

        def batch_rank(self, x):
            return self.steepness * super().batch_rank(x)

    expected = 2 * FastSort(1.0).rank(X)
    assert_close(Doubled().rank(X, mask=torch.tensor(True)), expected)
    assert_close(Doubled().rank(X[0], groups=[5] * 4), expected[0])
    assert_close(Doubled().loss(X, X, mask=torch.tensor(True)), Doubled().loss(X, X))


def test_no_shortcut_goes_around_a_mixins_hook():
    class Reversing:
        def batch_permutation(self, x):
            return super().batch_permutation(x).flip(-1)

    class Reversed(Reversing, LapSum):
        pass

    assert_close(Reversed(0.1).topk(X, 1, X), LapSum(0.1).reorder(X, X, descending=True)[:, -1:])


def test_a_subclass_that_replaces_no_hook_keeps_the_shortcuts():
    class Sharp(LapSum):
        def __init__(self):
            super().__init__(0.01)

    x = torch.arange(200_000.0)  # whose matrix would take 160 GB

    assert_close(Sharp().topk(x, 1, x), x[-1:])


def test_a_subclass_can_ask_for_standardizing():
    class Bare(Sorter):
        batch_permutation = Mine.batch_permutation

    assert_close(Bare(standardize=True).rank(X * 1000), Bare(standardize=True).rank(X))


def test_its_own_loss_costs_it_no_shortcut_elsewhere():
    class Doubled(LapSum):
        def loss(self, *arguments, **options):
            return 2 * super().loss(*arguments, **options)

    x = torch.randn(200_000)  # The whole matrix would not fit.

    assert_close(Doubled(0.1).topk(x, 2, x), LapSum(0.1).topk(x, 2, x))


def test_without_a_constructor_of_its_own_it_has_the_setting_standardize():
    class Bare(Sorter):
        pass

    sorter = Bare()
    sorter.load_state_dict(Bare(standardize=True).state_dict())

    assert sorter.standardize is True


def test_its_own_method_called_standardize_stays():
    class Scaled(LapSum):
        def standardize(self, x):
            return x / 2

    assert Scaled().standardize(4) == 2
