"""Every sorter against the contract, and the contract against sorters that break it."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

import sortcore
from sortcore import SORTERS, Sorter
from sortcore.contract.__main__ import main
from sortcore.contract.checks import CHECKS
from sortcore.contract.subject import NotApplicable, Subject

SHARP = {"steepness": 1e6, "temperature": 1e-3, "epsilon": 1e-4, "strength": 1e-3}


class Pairwise(Sorter):
    """A user's sorter that has only ranks."""

    def __init__(self, temperature=1.0):
        super().__init__()
        self.temperature = temperature

    def batch_rank(self, x):
        return 0.5 + torch.sigmoid((x[:, :, None] - x[:, None]) / self.temperature).sum(-1)


class MatrixOnly(Sorter):
    """A user's sorter that has only a matrix."""

    def __init__(self, temperature=1.0):
        super().__init__()
        self.temperature = temperature

    def batch_permutation(self, x):
        distances = (x[:, :, None] - x.sort().values[:, None]).abs()
        return (-distances / self.temperature).softmax(dim=1)


CASES = {name: (kind, {}) for name, kind in SORTERS.items()} | {
    "DiffSort-bitonic": (sortcore.DiffSort, {"network": "bitonic", "sigmoid": "cauchy"}),
    "ErrorFreeSort-bitonic": (
        sortcore.ErrorFreeSort,
        {"network": "bitonic", "sigmoid": "logistic"},
    ),
    "FastSort-kl": (sortcore.FastSort, {"regularizer": "kl"}),
    "DiffSort-fixed": (sortcore.DiffSort, {"steepness": 10.0}),
    "SinkhornSort-fixed": (sortcore.SinkhornSort, {"epsilon": 0.005}),
    "FastSort-fixed": (sortcore.FastSort, {"strength": 1.0}),
    "LapSum-fixed": (sortcore.LapSum, {"temperature": 0.1}),
    "Pairwise": (Pairwise, {}),
    "MatrixOnly": (MatrixOnly, {}),
}


def subject(case):
    kind, settings = CASES[case]
    sorter = kind(**settings)
    sharp = {name: value for name, value in SHARP.items() if hasattr(sorter, name)}
    return Subject(sorter, kind(**settings | sharp))


def applies(case, check):
    if check == "gradients_match_finite_differences":
        return not case.startswith("ErrorFreeSort")
    if check in (
        "each_position_holds_weights_that_sum_to_one",
        "every_result_follows_from_the_matrix",
    ):
        return not case.startswith(("FastSort", "Pairwise"))
    return True


# Compiling is slow, and a network's settings reach the compiler as mere arguments.
PAIRS = [
    (case, check)
    for case in CASES
    for check in CHECKS
    if not (check.startswith("compile") and case.endswith(("bitonic", "MatrixOnly")))
]


@pytest.mark.parametrize(("case", "check"), PAIRS)
def test_the_contract_holds(case, check):
    with nullcontext() if applies(case, check) else pytest.raises(NotApplicable):
        CHECKS[check](subject(case))


@pytest.mark.parametrize(
    "name", ["ErrorFreeSort", "NeuralSort", "SinkhornSort", "FastSort", "LapSum"]
)
def test_shuffling_a_list_shuffles_its_ranks(name):
    # DiffSort is left out: what a soft comparator leaks depends on where the items start.
    sorter = SORTERS[name]()
    for x in Subject(sorter).batches():
        order = torch.randperm(x.shape[1], generator=torch.Generator().manual_seed(0))
        torch.testing.assert_close(sorter.rank(x[:, order]), sorter.rank(x)[:, order])
        torch.testing.assert_close(sorter.sort(x[:, order]), sorter.sort(x))


@pytest.mark.parametrize("name", ["ErrorFreeSort", "DiffSort", "SinkhornSort", "LapSum"])
def test_each_item_has_weights_that_sum_to_one(name):
    sorter = SORTERS[name]()
    for x in Subject(sorter).batches():
        sums = sorter.permutation(x).sum(-1)
        torch.testing.assert_close(sums, torch.ones_like(x), rtol=0, atol=1e-4)


class Squared(torch.autograd.Function):
    """A square whose second derivative is silently lost."""

    @staticmethod
    def forward(ctx, x):
        ctx.doubled = 2 * x
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.doubled


def soft(x):
    return MatrixOnly().batch_permutation(x)


FAULTS = {
    "well_spaced_scores_are_ranked_in_order": lambda x: soft(-x),
    "each_position_holds_weights_that_sum_to_one": lambda x: soft(x).mT,
    "a_shift_moves_the_values_and_no_rank": lambda x: soft(x**3),
    "lists_in_a_batch_do_not_affect_each_other": lambda x: soft(x / x.std()),
    "ties_and_extreme_scales_stay_finite": lambda x: soft(x / x.std(1, keepdim=True)),
    "float32_agrees_with_float64": lambda x: soft(x.float()),
    "the_input_is_left_alone": lambda x: soft(x.mul_(2)),
    "gradients_match_finite_differences": lambda x: soft(x + x.detach()),
    "other_derivatives_are_right_or_refused": lambda x: soft(Squared.apply(x)),
    "descending_the_loss_learns_the_order": lambda x: soft(2 * x.detach() - x),
    "vmap_and_func_grad_work": lambda x: soft(x - x.min().item()),
    "compile_needs_no_graph_break": lambda x: soft(x) if x.sum() > 0 else soft(x + 1),
}


@pytest.mark.parametrize("check", FAULTS)
def test_the_contract_catches_a_fault(check):
    class Faulty(Sorter):
        def batch_permutation(self, x):
            return FAULTS[check](x)

    with pytest.raises((AssertionError, RuntimeError)):
        CHECKS[check](Subject(Faulty()))


def test_one_command_checks_a_users_sorter(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import sortcore\n"
        "class Backwards(sortcore.NeuralSort):\n"
        "    def batch_permutation(self, x):\n"
        "        return super().batch_permutation(x).flip(-1)\n"
    )
    command = [sys.executable, "-m", "sortcore.contract", "mine:Backwards"]
    root = Path(sortcore.__file__).parents[1]
    result = subprocess.run(
        [*command, "--skip", "compile_needs_no_graph_break"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(root)},
        capture_output=True,
        text=True,
    )

    assert result.returncode == 1, result.stderr
    assert "FAILED  well_spaced_scores_are_ranked_in_order" in result.stdout
    assert "ok      topk_weights_sum_to_k" in result.stdout


def test_the_command_says_once_what_a_sorter_lacks(capsys):
    assert main(["sortcore:Sorter"]) == 1
    assert capsys.readouterr().out == "Sorter must define batch_permutation or batch_rank.\n"


def test_the_command_passes_a_right_sorter_with_its_settings(capsys):
    arguments = "sortcore:DiffSort sigmoid=logistic --sharp steepness=1e4"
    assert main([*arguments.split(), "--skip", "compile_needs_no_graph_break"]) == 0
    assert f"{len(CHECKS) - 1} ok, 0 failed, 1 skipped" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("no_such_module:Sorter", "No module named 'no_such_module'"),
        ("sortcore:Difsort", "no attribute 'Difsort'"),
        ("torch.nn:ReLU", "not a sortcore.Sorter"),
        ("sortcore:DiffSort steepness=-1", "steepness must be"),
        ("sortcore:DiffSort steepness", "NAME=VALUE"),
    ],
)
def test_the_command_names_what_it_cannot_build(arguments, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    assert cause in capsys.readouterr().err
