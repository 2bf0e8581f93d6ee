"""Values and gradients against independent implementations."""

import json

import pytest
import torch

import sortcore


def read_cases(shared, name):
    return [json.loads(line) for line in (shared / "reference" / name).read_text().splitlines()]


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def assert_matches(result, expected, case):
    torch.testing.assert_close(
        result, tensor(expected), rtol=1e-6, atol=1e-7, msg=lambda text: f"{text}\n{case}"
    )


@pytest.mark.parametrize("name", ["DiffSort", "ErrorFreeSort", "FastSort"])
def test_operators_match_the_reference(shared, name):
    cases = [case for case in read_cases(shared, "operators.jsonl") if case["sorter"] == name]
    assert cases
    for case in cases:
        x = tensor(case["x"]).requires_grad_()
        result = getattr(getattr(sortcore, name)(**case["args"]), case["call"])(x)
        (result * tensor(case["weights"])).sum().backward()

        assert_matches(result, case["output"], case)
        assert_matches(x.grad, case["gradient"], case)


def test_losses_match_the_reference(shared):
    cases = read_cases(shared, "losses.jsonl")
    assert cases
    for case in cases:
        sorter = sortcore.ErrorFreeSort(
            case["steepness"], sigmoid=case["sigmoid"], network=case["network"]
        )
        scores, keys = tensor(case["scores"]).requires_grad_(), torch.tensor(case["keys"])
        matrix, items = sorter.permutation(scores), tensor(case["items"])
        losses = {
            "soft": sorter.loss(scores, keys),
            "hard": sortcore.hard_loss(matrix, keys, items, block=case["block"]),
        }

        for term, loss in losses.items():
            assert_matches(loss, case[f"{term}_loss"], case)
            assert_matches(torch.autograd.grad(loss, scores)[0], case[f"{term}_gradient"], case)
