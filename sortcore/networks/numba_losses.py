"""The two losses of a permutation matrix on a CPU, each with its gradient in the same pass."""

import math
from typing import Any

import numpy as np

from sortcore._runtime.cpu import Array, kernel, reordering_kernel


@kernel
def soft(matrices: Array, orders: Array, repeats: Array, grad: Array) -> float:
    """``soft_loss``, with the floors of PyTorch's ``binary_cross_entropy``."""
    batch, n, _ = matrices.shape
    total, share = 0.0, 1 / matrices.size
    for row in range(batch):
        first = 0
        while first < n:
            stop = first + 1
            while stop < n and repeats[row, stop]:
                stop += 1
            product = 1.0  # of likelihoods, which saves most of the logarithms
            for place in range(n):
                weight = 1.0 if stop - first == n else 0.0  # With all keys equal, nothing is wrong.
                for tied in range(first, stop):
                    weight += matrices[row, orders[row, tied], place]
                truth = 1.0 if first <= place < stop else 0.0
                likelihood = min(max(weight if truth else 1 - weight, math.exp(-100)), 1.0)
                product *= likelihood
                if product < 1e-200:
                    total, product = total - math.log(product), 1.0
                slope = (weight - truth) / max(weight * (1 - weight), 1e-12)
                for tied in range(first, stop):
                    grad[row, orders[row, tied], place] = share * slope if 0 <= weight < 1 else 0.0
            total -= math.log(product)
            first = stop
    return total * share


@kernel
def follow_predictions(matrices: Array, orders: Array, repeats: Array) -> None:
    """Put the items with equal keys in the order that the hard `matrices` give them."""
    for row in range(len(orders)):
        for place in range(1, orders.shape[1]):
            if repeats[row, place]:
                item, slot = orders[row, place], place
                predicted = matrices[row, item].argmax()
                while (
                    repeats[row, slot] and matrices[row, orders[row, slot - 1]].argmax() > predicted
                ):
                    orders[row, slot] = orders[row, slot - 1]
                    slot -= 1
                orders[row, slot] = item


@reordering_kernel
def hard(matrices: Array, orders: Array, items: Array, block: int, grad: Array) -> float:
    """``hard_loss``. ``grad`` starts at zero. A position that is right reads no item."""
    batch, n, features = items.shape
    total, last = 0.0, max(n - 2, 0) // block
    columns, truths = np.empty(n, np.int64), np.empty(n, np.int64)
    error = np.empty(features, items.dtype)
    for row in range(batch):
        for number in range(last + 1):
            start = number * block
            stop = n if number == last else start + block
            size, share = 0, 1 / ((stop - start) * features * batch)
            for item in orders[row]:
                if start <= item < stop:
                    truths[size] = item
                    size += 1
            for item in range(start, stop):
                column, slot = matrices[row, item].argmax(), item - start
                while slot and columns[slot - 1] > column:
                    columns[slot] = columns[slot - 1]
                    slot -= 1
                columns[slot] = column
            for slot in range(size):
                is_wrong = False
                for item in range(start, stop):
                    truth = error.dtype.type(item == truths[slot])
                    excess = matrices[row, item, columns[slot]] - truth
                    if excess != 0:
                        if not is_wrong:
                            error[:], is_wrong = 0, True
                        for feature in range(features):
                            error[feature] += excess * items[row, item, feature]
                if is_wrong:
                    total += share * _dot(error, error)
                    for item in range(start, stop):
                        grad[row, item, columns[slot]] += 2 * share * _dot(error, items[row, item])
    return total


@reordering_kernel
def _dot(left: Array, right: Array) -> Any:
    total = left.dtype.type(0)
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
