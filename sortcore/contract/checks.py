"""The promises that every sorter keeps. A check's name states its promise."""

import copy
import math
import pickle
from collections.abc import Callable
from functools import partial
from itertools import permutations

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore.contract.subject import (
    NotApplicable,
    Subject,
    close,
    gradient,
    or_refusal,
    probe,
    require,
)

Check = Callable[[Subject], None]
CHECKS: dict[str, Check] = {}


def _check(function: Check) -> Check:
    CHECKS[function.__name__] = function
    return function


def _exact_ranks(x: Tensor) -> Tensor:
    return (x.argsort(stable=True).argsort() + 1).to(x.dtype)


# Order


@_check
def well_spaced_scores_are_ranked_in_order(subject: Subject) -> None:
    for n in (2, 3, 6):
        x = _exact_ranks(subject.scores(8, n))
        close(_exact_ranks(subject.sorter.rank(x)), x, "the order of the ranks")
        require(subject.sorter.sort(x).diff() >= 0, "sort does not ascend")
        top = subject.sorter.topk_weights(x, 1).argmax(-1)
        require(top == x.argmax(-1), "topk_weights does not favour the largest score")


@_check
def the_sharp_limit_is_the_hard_sort(subject: Subject) -> None:
    if subject.sharp is None:
        raise NotApplicable("give --sharp the settings at which the sorter is nearly exact")
    for n in (2, 3, 7, 12):
        ranks = _exact_ranks(subject.scores(6, n))
        x = (ranks - n / 2) / 4
        close(subject.sharp.sort(x), x.sort().values, "sort", 1e-2)
        close(subject.sharp.rank(x), ranks, "rank", 1e-2)
        close(subject.sharp.topk_weights(x, n // 2), (ranks > n - n // 2).double(), "top-k", 1e-2)
        if subject.sharp.has_permutation:
            truth = torch.nn.functional.one_hot(ranks.long() - 1).double()
            close(subject.sharp.permutation(x), truth, "permutation", 1e-2)


@_check
def a_shift_moves_the_values_and_no_rank(subject: Subject) -> None:
    for x in subject.batches():
        close(subject.sorter.sort(x + 3), subject.sorter.sort(x) + 3, "sort")
        close(subject.sorter.rank(x + 3), subject.sorter.rank(x), "rank")


@_check
def descending_is_ascending_on_negated_scores(subject: Subject) -> None:
    sorter, x = subject.sorter, subject.scores(3, 6)
    close(sorter.sort(x, descending=True), -sorter.sort(-x), "sort")
    close(sorter.rank(x, descending=True), sorter.rank(-x), "rank")
    if sorter.has_permutation:
        close(sorter.permutation(x, descending=True), sorter.permutation(-x), "permutation")
        close(sorter.reorder(x, x, descending=True), sorter.reorder(-x, x), "reorder")


@_check
def each_position_holds_weights_that_sum_to_one(subject: Subject) -> None:
    if not subject.sorter.has_permutation:
        raise NotApplicable("it has no matrix")
    for x in subject.batches():
        matrix = subject.sorter.permutation(x)
        require(matrix >= 0, "P has a negative entry")
        close(matrix.sum(-2), torch.ones_like(x), "the sums of P's columns", 1e-3)


@_check
def every_result_follows_from_the_matrix(subject: Subject) -> None:
    sorter = subject.sorter
    if not sorter.has_permutation:
        raise NotApplicable("it has no matrix")
    for x in subject.batches():
        matrix, items = sorter.permutation(x), subject.scores(*x.shape, 2, 3)
        positions = subject.tensor(range(1, x.shape[1] + 1))
        if sorter._works_through_matrix and not sorter._standardizes:
            close(sorter.sort(x), torch.einsum("bij,bi->bj", matrix, x), "sort")
            close(sorter.rank(x), matrix @ positions, "rank")
        close(sorter.topk_weights(x, 1), matrix[..., -1], "topk_weights")
        close(sorter.reorder(x, items), torch.einsum("bij,bi...->bj...", matrix, items), "reorder")


@_check
def topk_weights_sum_to_k(subject: Subject) -> None:
    for x in subject.batches():
        batch, n = x.shape
        for k in sorted({0, 1, n // 2, n - 1, n}):
            weights = subject.sorter.topk_weights(x, k)
            require(weights >= -1e-9, "a weight is negative")
            close(weights.sum(-1), subject.tensor([k] * batch), f"the sum for k = {k}", 1e-3)


@_check
def topk_gives_the_items_of_the_largest(subject: Subject) -> None:
    sorter = subject.sorter
    for n, k in [(1, 1), (5, 0), (5, 2), (5, 5), (19, 2)]:
        x, items = subject.scores(2, n), subject.scores(2, n, 3)
        top = sorter.topk(x, k, items)
        if sorter.has_permutation:
            close(top, sorter.reorder(x, items, descending=True)[:, :k], f"top {k} of {n}")
        if subject.sharp is not None:
            order = x.argsort(descending=True)[:, :k, None].expand(-1, -1, 3)
            sharp = subject.sharp.topk(_exact_ranks(x) / 4, k, items)
            close(sharp, items.gather(1, order), f"the sharp top {k} of {n}", 5e-2)
        close(sorter.topk(x, k, torch.ones_like(items)), torch.ones_like(top), "its weights", 1e-3)


@_check
def quantiles_are_those_of_the_sorted_values(subject: Subject) -> None:
    sorter, x = subject.sorter, subject.scores(2, 6, 3)
    for q in (0.0, 0.3, 1.0, subject.tensor([0.1, 0.5, 1.0])):
        close(sorter.quantile(x, q, 1), torch.quantile(sorter.sort(x, 1), q, 1), f"q = {q}")


# Shapes


@_check
def lists_in_a_batch_do_not_affect_each_other(subject: Subject) -> None:
    x = subject.scores(19, 5) * subject.scores(19, 1)
    for name, call in subject.calls().items():
        close(call(x), torch.stack([call(row) for row in x]), name)


@_check
def lists_may_lie_along_any_dim_with_any_strides(subject: Subject) -> None:
    x = subject.scores(3, 8, 2)[:, ::2]
    for name, call in subject.calls().items():
        for dim in (0, 1, -1):
            moved = x.movedim(dim, -1)
            flat = call(moved.reshape(-1, x.shape[dim]).contiguous())
            expected = flat.unflatten(0, moved.shape[:2])
            expected = expected if name == "permutation" else expected.movedim(-1, dim)
            close(call(x, dim=dim), expected, f"{name} along dim {dim}")
        strided = subject.scores(5, 4).T
        close(gradient(call, strided), gradient(call, strided.contiguous()), f"{name}'s gradient")


@_check
def single_items_and_empty_batches_work(subject: Subject) -> None:
    single, empty = subject.scores(3, 1), subject.scores(0, 4)
    for name, call in subject.calls().items():
        expected = single if name == "sort" else torch.ones_like(single)
        close(call(single).reshape(3, 1), expected, f"{name} of one item")
        require(call(empty).shape[:2] == (0, 4), f"{name} of no lists has the wrong shape")
        for x in (single, empty):
            require(gradient(call, x).isfinite(), f"{name}'s gradient is not finite")


@_check
def padding_changes_nothing_and_gets_no_gradient(subject: Subject) -> None:
    sorter = subject.sorter
    real = [[1, 0, 1, 1, 0], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 1, 1, 0, 1]]
    mask = subject.tensor(real, torch.bool)
    x = subject.scores(5, 5).where(mask, subject.tensor([1e30, math.nan, 0, 0, -math.inf]))
    for name, call in subject.calls().items():
        for row, own, result in zip(x, mask, call(x, mask=mask), strict=True):
            count = int(own.sum())
            if count:
                mine = result[:count] if name == "sort" else result[own]
                close(mine[..., :count], call(row[own]), f"{name} of the real items")
            tail = subject.tensor(range(count + 1, 6))
            padding = {"rank": tail, "permutation": torch.eye(5).to(x)[count:]}.get(name, 0 * tail)
            close(result[count:] if name == "sort" else result[~own], padding, f"{name}'s padding")
        grad = gradient(partial(call, mask=mask), x)
        require(grad.isfinite() & (mask | (grad == 0)), f"{name} gives padding a gradient")

    alone = [x[row, mask[row]] for row in (0, 1, 3, 4)]
    medians = sorter.quantile(x, 0.5, mask=mask)[[0, 1, 3, 4]]
    close(medians, torch.stack([sorter.quantile(row, 0.5) for row in alone]), "quantile")
    losses = torch.stack([sorter.loss(row, -row) for row in alone])
    close(sorter.loss(x, -x, mask=mask), losses.mean(), "loss")
    if sorter.has_permutation:
        reordered = sorter.reorder(x, x, mask=mask)[[0, 1, 3, 4]]
        expected = [pad(sorter.reorder(row, row), (0, 5 - len(row))) for row in alone]
        close(reordered, torch.stack(expected), "reorder")


@_check
def each_group_gets_what_it_would_get_alone(subject: Subject) -> None:
    sorter = subject.sorter
    ids = subject.tensor([7, -2, 7, 7, 10**12, -2, 7, -2, 7], torch.int64)
    x, members = subject.scores(9), [ids == each for each in ids.unique()]
    for name, call in subject.calls().items():
        result, expected = call(x, groups=ids), torch.zeros_like(call(x))
        for own in members:
            place = own[:, None] & own if name == "permutation" else own
            expected[place] = call(x[own]).flatten()
        close(result, expected, name)
    medians = [sorter.quantile(x[own], 0.5) for own in members]
    close(sorter.quantile(x, 0.5, groups=ids), torch.stack(medians), "quantile")
    losses = [sorter.loss(x[own], -x[own]) for own in members]
    close(sorter.loss(x, -x, groups=ids), torch.stack(losses).mean(), "loss")


# Numbers


@_check
def float32_agrees_with_float64(subject: Subject) -> None:
    x = subject.scores(4, 9, dtype=torch.float32)
    for name, call in subject.calls().items():
        close(call(x), call(x.double()).float(), name, 1e-3)
        close(gradient(call, x), gradient(call, x.double()).float(), f"{name}'s gradient", 1e-2)


@_check
def integers_are_promoted(subject: Subject) -> None:
    x = subject.tensor([3, 1, 2], torch.int64)
    for name, call in subject.calls().items():
        close(call(x), call(x.to(torch.get_default_dtype())), name)


@_check
def half_precision_is_computed_in_float32(subject: Subject) -> None:
    x = subject.scores(3, 6, dtype=torch.float32)
    for name, call in subject.calls().items():
        for dtype in (torch.float16, torch.bfloat16):
            wide = call(x.to(dtype).float())
            close(call(x.to(dtype)), wide if name == "rank" else wide.to(dtype), f"{name}, {dtype}")
            require(gradient(call, x.to(dtype)).isfinite(), f"{name}'s gradient is not finite")


@_check
def autocast_changes_nothing(subject: Subject) -> None:
    sorter, x = subject.sorter, subject.scores(3, 6, dtype=torch.float32)
    calls = subject.calls() | {"loss": lambda x: sorter.loss(x, -x)}
    if sorter.has_permutation:
        calls["reorder"] = lambda x: sorter.reorder(x, x)
    for name, call in calls.items():
        with torch.autocast(x.device.type, dtype=torch.bfloat16):
            result = call(x)
        close(result, call(x), name)


@_check
def ties_and_extreme_scales_stay_finite(subject: Subject) -> None:
    rows = [[1, 1, 0], [0, 0, 0], [7, 7, 7], [1e-30, 0, -1e-30], [1e30, 0, -1e30], [1e38, 0, 1]]
    for row in rows:
        x = subject.tensor(row, torch.float32)
        for name, call in subject.calls().items():
            require(call(x).isfinite(), f"{name} of {row} is not finite")
            require(gradient(call, x).isfinite(), f"{name}'s gradient at {row} is not finite")


@_check
def infinities_go_to_the_ends(subject: Subject) -> None:
    sorter = subject.sorter
    x = subject.tensor([0.5, math.inf, -math.inf, -0.5, 1.5], torch.float32)
    values, ranks = sorter.sort(x), sorter.rank(x)
    require(values[[0, -1]] == x[[2, 1]], f"sort gives {values.tolist()}")
    require(values[1:-1].isfinite() & (ranks.argmin() == 2) & (ranks.argmax() == 1), "misplaced")
    require(sorter.quantile(x, 0.5).isfinite(), "the median is not finite")
    require(sorter.loss(x, -x).isfinite(), "the loss is not finite")
    for name, call in subject.calls().items():
        require(name == "sort" or call(x).isfinite(), f"{name} is not finite")
        require(gradient(call, x).isfinite(), f"{name}'s gradient is not finite")


@_check
def a_nan_spoils_its_own_list_only(subject: Subject) -> None:
    sorter, clean = subject.sorter, subject.scores(3, 4)
    x = clean.clone()
    x[1, 2] = math.nan
    for name, call in (subject.calls() | {"quantile": partial(sorter.quantile, q=0.2)}).items():
        require(call(x)[1].isnan(), f"{name} hides the NaN")
        close(call(x)[::2], call(clean)[::2], f"{name} of the other lists")
        close(gradient(call, x)[::2], gradient(call, clean)[::2], f"{name}'s gradient")
    require(sorter.loss(x, clean).isnan(), "the loss hides a NaN score")
    require(sorter.loss(clean, x).isnan(), "the loss hides a NaN key")


@_check
def the_input_is_left_alone(subject: Subject) -> None:
    x = subject.scores(3, 5)
    before = x.clone()
    for name, call in subject.calls().items():
        call(x).zero_()
        require(x == before, f"{name} changes its input, or returns a view of it")


# Derivatives


@_check
def gradients_match_finite_differences(subject: Subject) -> None:
    if subject.is_straight_through():
        raise NotApplicable("its ranks are exact, so its gradient is a surrogate")
    x = (0.5 * subject.scores(2, 5)).requires_grad_()
    keys = x.detach().clone()  # far from the true order, a loss may cap its gradient
    calls = subject.calls() | {"loss": partial(subject.sorter.loss, keys=keys)}
    for call in calls.values():
        torch.autograd.gradcheck(call, x, atol=1e-4)


@_check
def other_derivatives_are_right_or_refused(subject: Subject) -> None:
    x, direction, step = 0.5 * subject.scores(2, 4), subject.scores(2, 4), 1e-6

    def squares(x: Tensor) -> Tensor:
        return subject.sorter.rank(x).square()

    with or_refusal():
        slope = torch.func.jvp(lambda x: probe(squares(x)), (x,), (direction,))[1]
        close(slope, (gradient(squares, x) * direction).sum(), "jvp", 1e-3)
    with or_refusal():
        curvature = torch.autograd.functional.vhp(lambda x: probe(squares(x)), x, direction)[1]
        ahead, behind = (gradient(squares, x + sign * step * direction) for sign in (1, -1))
        close(curvature, (ahead - behind) / (2 * step), "the second derivative", 1e-2)


@_check
def descending_the_loss_learns_the_order(subject: Subject) -> None:
    keys = subject.scores(8, 4)
    scores = (0.1 * subject.scores(8, 4)).requires_grad_()
    optimizer = torch.optim.Adam([scores], lr=0.05)
    for _ in range(80):
        optimizer.zero_grad()
        subject.sorter.loss(scores, keys).backward()
        optimizer.step()
    right = (scores.argsort() == keys.argsort()).double().mean()
    require(right >= 0.6, f"{right:.0%} of the positions are right after training; chance is 25%")


@_check
def equal_keys_may_come_in_any_order(subject: Subject) -> None:
    sorter = subject.sorter
    if not sorter._batch_loss_takes_ties:
        raise NotApplicable("its batch_loss takes no ties argument")
    keys = subject.tensor([0, 0, 0, 1])
    losses = {order: sorter.loss(subject.tensor(order), keys) for order in permutations(range(4))}
    right = max(loss for order, loss in losses.items() if order[3] == 3)
    require(
        right < min(loss for order, loss in losses.items() if order[3] != 3), "a wrong one wins"
    )
    equal = partial(sorter.loss, keys=subject.tensor([[5] * 4] * 3))
    require(gradient(equal, subject.scores(3, 4)) == 0, "keys that are all equal give a gradient")
    x = subject.scores(4)
    close(
        sorter.loss(x, keys, ties="stable"), sorter.loss(x, keys + x.new_tensor(range(4))), "stable"
    )


# PyTorch's tools


@_check
def vmap_and_func_grad_work(subject: Subject) -> None:
    x = subject.scores(2, 3, 5)
    for name, call in subject.calls().items():
        close(torch.vmap(call, in_dims=1, out_dims=1)(x), call(x), f"vmap of {name}")
        each = torch.vmap(torch.func.grad(lambda x, call=call: probe(call(x))))(x)
        close(each, torch.stack([gradient(call, part) for part in x]), f"func.grad of {name}")


@_check
def compile_needs_no_graph_break(subject: Subject) -> None:
    sorter, calls = subject.sorter, list(subject.calls().values())

    def everything(x: Tensor) -> Tensor:
        results = [call(x) for call in calls] + [sorter.quantile(x, 0.3), sorter.loss(x, -x)]
        return torch.cat([result.flatten() for result in results])

    torch.compiler.reset()
    # This backend traces both passes as the default one does, and needs no C++ compiler.
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    x = subject.scores(3, 5)
    close(gradient(compiled, x), gradient(everything, x), "the compiled gradient")
    close(compiled(x.requires_grad_()), everything(x), "the compiled results")


@_check
def copies_and_pickles_behave_alike(subject: Subject) -> None:
    sorter, x = subject.sorter, subject.scores(3, 5)
    ranks = sorter.rank(x)
    close(copy.deepcopy(sorter).rank(x), ranks, "a deep copy")
    close(pickle.loads(pickle.dumps(sorter)).rank(x), ranks, "a pickled copy")
