"""The swap networks as CPU kernels: one list in each lane of a SIMD vector.

Numba compiles the loops. The arithmetic inside them is traced into LLVM vector instructions
by ``_vectorised``, because the auto-vectoriser gives up on wires that may alias and on
``exp`` and ``atan``. It all shares one file since Numba's cache sees edits to no other.

Scratch arrays have the lanes as their last axis. Each kernel handles the groups of lists
from ``start`` to ``stop``, where a group is as many lists as there are lanes.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import uint64

from sortcore._runtime.cpu import Array, inlined, kernel

# Comparators (low, high), where each layer of the cycle starts among them, and the depth.
Wiring = tuple[Array, Array, int]

VECTOR_BYTES = 64  # LLVM splits a vector that is wider than the processor's

# Vectors


class _Vector:
    """A value in every lane. Operators emit instructions; numbers are broadcast."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def limits(self) -> Any:
        return np.finfo(np.float32 if self.value.type.element == ir.FloatType() else np.float64)

    def _lift(self, other: "_Operand") -> Any:
        if isinstance(other, _Vector):
            return other.value
        return ir.Constant(self.value.type, [float(other)] * self.value.type.count)

    def _emit(self, operation: str, left: "_Operand", right: "_Operand") -> "_Vector":
        emit = getattr(self.builder, operation)
        return _Vector(self.builder, emit(self._lift(left), self._lift(right), flags=["contract"]))

    def __add__(self, other: "_Operand") -> "_Vector":
        return self._emit("fadd", self, other)

    def __sub__(self, other: "_Operand") -> "_Vector":
        return self._emit("fsub", self, other)

    def __rsub__(self, other: float) -> "_Vector":
        return self._emit("fsub", other, self)

    def __mul__(self, other: "_Operand") -> "_Vector":
        return self._emit("fmul", self, other)

    def __truediv__(self, other: "_Operand") -> "_Vector":
        return self._emit("fdiv", self, other)

    def __rtruediv__(self, other: float) -> "_Vector":
        return self._emit("fdiv", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def if_below(self, limit: "_Operand", then: "_Operand", otherwise: "_Operand") -> "_Vector":
        below = self.builder.fcmp_ordered("<", self.value, self._lift(limit))
        chosen = self.builder.select(below, self._lift(then), self._lift(otherwise))
        return _Vector(self.builder, chosen)

    def at_most(self, limit: float) -> "_Vector":
        return self.if_below(limit, self, limit)

    def sqrt(self) -> "_Vector":
        kind = self.value.type
        name = f"llvm.sqrt.v{kind.count}f{self.limits.bits}"
        root = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind]), name
        )
        return _Vector(self.builder, self.builder.call(root, [self.value]))

    def shifted_left(self, places: int) -> "_Vector":
        kind = self.value.type
        integers = ir.VectorType(ir.IntType(self.limits.bits), kind.count)
        bits = self.builder.bitcast(self.value, integers)
        bits = self.builder.shl(bits, ir.Constant(integers, [places] * kind.count))
        return _Vector(self.builder, self.builder.bitcast(bits, kind))


_Operand = _Vector | float


class _Scratch:
    """An array of shape (rows, columns, lanes), read and written a vector at a time."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self._context, self._builder, self._array_type = context, builder, array_type
        self._array = context.make_array(array_type)(context, builder, value)
        lanes = 8 * VECTOR_BYTES // array_type.dtype.bitwidth
        self.vector_type = ir.VectorType(context.get_value_type(array_type.dtype), lanes)

    def _address(self, index: tuple[Any, Any]) -> Any:
        place = [cgutils.intp_t(i) if isinstance(i, int) else i for i in (*index, 0)]
        first = cgutils.get_item_pointer(
            self._context, self._builder, self._array_type, self._array, place
        )
        return self._builder.bitcast(first, self.vector_type.as_pointer())

    def __getitem__(self, index: tuple[Any, Any]) -> _Vector:
        return _Vector(self._builder, self._builder.load(self._address(index), align=4))

    def __setitem__(self, index: tuple[Any, Any], vector: _Vector) -> None:
        self._builder.store(vector.value, self._address(index), align=4)


def _vectorised(function: Callable[..., None]) -> Any:
    """Let a kernel call ``function``, whose first argument is a scratch array.

    It is traced once, with a ``_Scratch`` for each array, a ``_Vector`` for each float, and
    an LLVM value for each integer or flag.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        arguments: list[Any] = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Array):
                arguments.append(_Scratch(context, builder, kind, value))
            elif isinstance(kind, types.Float):
                number = context.cast(builder, value, kind, signature.args[0].dtype)
                vector = ir.Constant(arguments[0].vector_type, None)
                for lane in range(vector.type.count):
                    vector = builder.insert_element(vector, number, cgutils.int32_t(lane))
                arguments.append(_Vector(builder, vector))
            else:
                arguments.append(context.cast(builder, value, kind, types.intp))
        function(*arguments)
        return context.get_dummy_value()

    def typer(typing_context: Any, *kinds: Any) -> Any:
        return types.void(*kinds), emit

    # Numba would pack *kinds into a tuple unless it is shown one parameter for each.
    names = ["typing_context", *inspect.signature(function).parameters]
    parameters = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
    typer.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return intrinsic(typer)


def _switch(
    builder: Any, index: Any, branches: Sequence[Callable[[], Sequence[_Vector]]]
) -> list[_Vector]:
    """The vectors of ``branches[index]``, with only that branch run."""
    blocks = [builder.append_basic_block() for _ in branches]
    after = builder.append_basic_block()
    switch = builder.switch(index, blocks[0])
    outcomes = []
    for number, (block, branch) in enumerate(zip(blocks, branches, strict=True)):
        switch.add_case(index.type(number), block)
        builder.position_at_end(block)
        outcomes.append((branch(), builder.block))
        builder.branch(after)
    builder.position_at_end(after)
    merged = [builder.phi(vector.value.type) for vector in outcomes[0][0]]
    for vectors, block in outcomes:
        for phi, vector in zip(merged, vectors, strict=True):
            phi.add_incoming(vector.value, block)
    return [_Vector(builder, phi) for phi in merged]


# Sigmoids. Each takes the size of a gap, and gives sigmoid(-size) and the slope there.


def _polynomial(x: _Vector, coefficients: Sequence[float]) -> _Vector:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def _exp_of_minus(u: _Vector) -> _Vector:
    """``2^k exp(r)`` with ``|r| <= ln(2) / 2``, or 0 where that would be subnormal."""
    limits = u.limits
    # Adding this rounds to a whole number, and leaves k's biased exponent in the low bits.
    shifter = 1.5 * 2.0**limits.nmant + (limits.maxexp - 1)
    shifted = shifter - u * (1 / math.log(2))
    k = shifted - shifter
    ln2_head, ln2_rest = 0.693359375, -2.1219444005469057e-4  # k times the head is exact
    r = k * -ln2_head - u - k * ln2_rest
    series = [1 / math.factorial(i) for i in range(8 if limits.bits == 32 else 14)]
    result = _polynomial(r, series) * shifted.shifted_left(limits.nmant)
    return u.if_below(-math.log(limits.tiny) - 1, result, 0)


def _logistic(size: _Vector, steepness: _Vector) -> tuple[_Vector, _Vector]:
    odds = _exp_of_minus(steepness * size)
    tail = odds / (1 + odds)
    return tail, steepness * (tail * (1 - tail))


def _logistic_art(size: _Vector, steepness: _Vector) -> tuple[_Vector, _Vector]:
    padded = size + 1e-10
    scale = 1 / padded.sqrt().sqrt()
    tail, slope = _logistic(size * scale, steepness)
    return tail, slope * scale * (1 - 0.25 * size / padded)


def _reciprocal(size: _Vector, steepness: _Vector) -> tuple[_Vector, _Vector]:
    tail = 1 / (2 + steepness * size)
    return tail, steepness * tail * tail


def _cauchy(size: _Vector, steepness: _Vector) -> tuple[_Vector, _Vector]:
    v = steepness * size

    def by_range(small: _Operand, middle: _Operand, large: _Operand) -> _Vector:
        return v.if_below(math.sqrt(2) - 1, small, v.if_below(math.sqrt(2) + 1, middle, large))

    # atan(1 / v) is a multiple of pi / 4 plus atan(z), with |z| <= tan(pi / 8).
    z = by_range(0 - v, 1 - v, 1) / by_range(1, 1 + v, v)
    terms = 9 if v.limits.bits == 32 else 20
    series = [(-1) ** i / (2 * i + 1) / math.pi for i in range(terms)]
    tail = by_range(0.5, 0.25, 0) + z * _polynomial(z * z, series)
    return tail, steepness / (math.pi * (1 + v * v))


def _optimal(size: _Vector, steepness: _Vector) -> tuple[_Vector, _Vector]:
    v = steepness * size
    tail = v.if_below(0.25, 0.5 - v, 0.0625 / v)
    return tail, v.if_below(0.25, steepness, steepness * tail * (16 * tail))


_SIGMOIDS = {
    "logistic": _logistic,
    "logistic_art": _logistic_art,
    "reciprocal": _reciprocal,
    "cauchy": _cauchy,
    "optimal": _optimal,
}
SIGMOID_CODES = {name: code for code, name in enumerate(_SIGMOIDS)}

# One comparator, in every lane


class _Comparator:
    """A comparator that finds ``a`` on its low wire and ``b`` on its high wire."""

    def __init__(self, a: _Vector, b: _Vector, sigmoid: Any, steepness: _Vector) -> None:
        self._sigmoid, self._steepness = sigmoid, steepness
        self._gap = b - a
        self._least, self._most = b.if_below(a, b, a), b.if_below(a, a, b)
        self._size = (self._most - self._least).at_most(a.limits.max)

    def soft(self) -> list[_Vector]:
        """The weight of the wrong order, and the sigmoid's slope."""
        branches = [partial(each, self._size, self._steepness) for each in _SIGMOIDS.values()]
        return _switch(self._gap.builder, self._sigmoid, branches)

    def error(self, exact: Any) -> _Vector:
        """The weight of the wrong order in the forward pass."""
        branches = [lambda: self.soft()[:1], lambda: [self._size * 0]]
        return _switch(self._gap.builder, exact, branches)[0]

    def weights(self, error: _Vector) -> tuple[_Vector, _Vector]:
        """The weights of keeping the wires and of swapping them."""
        return self._gap.if_below(0, error, 1 - error), self._gap.if_below(0, 1 - error, error)

    def values(self, error: _Vector) -> tuple[_Vector, _Vector]:
        """What leaves on the two wires. With no error, the inputs themselves."""
        least, most, shift = self._least, self._most, error * self._size
        nothing = float(shift.limits.smallest_subnormal)
        return shift.if_below(nothing, least, least + shift), most - shift

    def gradients(
        self, low: _Vector, high: _Vector, pull: _Vector, error: _Vector, slope: _Vector
    ) -> tuple[_Vector, _Vector]:
        """The inputs' gradients, from the outputs' and ``pull``: that of ``keep``, by ``P``."""
        gap = self._gap.if_below(0, 0 - self._size, self._size)
        through_gap = slope * pull - slope * gap * (low - high)
        low, high = _mixed(low, high, *self.weights(error))
        return low - through_gap, high + through_gap


def _mixed(a: _Vector, b: _Vector, keep: _Vector, swap: _Vector) -> tuple[_Vector, _Vector]:
    return keep * a + swap * b, swap * a + keep * b


@kernel
def _scratch(like: Array, rows: int, columns: int) -> Array:
    """Uninitialised vectors that start on a cache line."""
    # An odd width keeps the rows from competing for the same cache sets.
    shape = (rows, columns | 1, VECTOR_BYTES // like.itemsize)
    size = shape[0] * shape[1] * shape[2]
    memory = np.empty(size + shape[2], like.dtype)
    skipped = np.int64(-memory.ctypes.data % uint64(VECTOR_BYTES)) // like.itemsize
    return memory[skipped : skipped + size].reshape(shape)


@inlined
def _in_lane(number: int, copies: int) -> tuple[int, int]:
    """The list in a lane and which copy of it that is. Dividing is slow, and rarely needed."""
    return (number, 0) if copies == 1 else divmod(number, copies)


@kernel
def _load(scratch: Array, row: int, lists: Array, first: int, copies: int) -> None:
    """Fill the lanes from list ``first`` on, with each list ``copies`` times over."""
    for lane in range(scratch.shape[2]):
        source = uint64(min(_in_lane(first + lane, copies)[0], len(lists) - 1))
        for wire in range(lists.shape[1]):
            scratch[uint64(row), wire, lane] = lists[source, wire]


@kernel
def _store(scratch: Array, row: int, lists: Array, first: int, copies: int) -> None:
    """Undo ``_load``, adding up the copies of each list."""
    for lane in range(min(scratch.shape[2], len(lists) * copies - first)):
        target, copy = _in_lane(first + lane, copies)
        for wire in range(lists.shape[1]):
            value = scratch[uint64(row), wire, lane]
            lists[uint64(target), wire] = lists[uint64(target), wire] + value if copy else value


# Values, ranks and top-k weights: no matrix.
# A state is two rows of scratch: the wires' values, then a vector that is mixed like P's rows.


@_vectorised
def _compare(
    wires: _Scratch, low: Any, high: Any, sigmoid: Any, steepness: _Vector, exact: Any
) -> None:
    comparator = _Comparator(wires[0, low], wires[0, high], sigmoid, steepness)
    wires[0, low], wires[0, high] = comparator.values(comparator.error(exact))


@kernel
def sort(
    start: int, stop: int, x: Array, out: Array,
    wiring: Wiring, sigmoid: int, steepness: float, exact: bool,
) -> None:  # fmt: skip
    """Write the wires' final values to ``out``."""
    pairs, edges, depth = wiring
    wires = _scratch(x, 1, x.shape[1])
    for group in range(start, stop):
        _load(wires, 0, x, group * wires.shape[2], 1)
        for layer in range(depth):
            place = layer % (len(edges) - 1)
            for pair in range(edges[place], edges[place + 1]):
                _compare(wires, pairs[pair, 0], pairs[pair, 1], sigmoid, steepness, exact)
        _store(wires, 0, out, group * wires.shape[2], 1)


@_vectorised
def _copy(states: _Scratch, source: Any, target: Any, wire: Any) -> None:
    states[target, wire] = states[source, wire]


@_vectorised
def _advance(
    states: _Scratch, values: Any, vector: Any, low: Any, high: Any,
    sigmoid: Any, steepness: _Vector, exact: Any,
) -> None:  # fmt: skip
    comparator = _Comparator(states[values, low], states[values, high], sigmoid, steepness)
    error = comparator.error(exact)
    states[values, low], states[values, high] = comparator.values(error)
    states[vector, low], states[vector, high] = _mixed(
        states[vector, low], states[vector, high], *comparator.weights(error)
    )


@_vectorised
def _retreat(
    states: _Scratch, values: Any, vector: Any, low: Any, high: Any,
    sigmoid: Any, steepness: _Vector, exact: Any,
) -> None:  # fmt: skip
    """Take the gradient in rows 0 and 1 back through a comparator."""
    comparator = _Comparator(states[values, low], states[values, high], sigmoid, steepness)
    error, slope = _switch(steepness.builder, exact, [comparator.soft, lambda: [steepness * 0] * 2])
    behind = states[1, low], states[1, high]
    pull = (states[vector, low] - states[vector, high]) * (behind[0] - behind[1])
    states[0, low], states[0, high] = comparator.gradients(
        states[0, low], states[0, high], pull, error, slope
    )
    states[1, low], states[1, high] = _mixed(*behind, *comparator.weights(error))


@kernel
def sweep(
    start: int, stop: int, most_states: int, radix: int,
    x: Array, value_weights: Array, left: Array, right: Array, out: Array, wants_gradient: bool,
    wiring: Wiring, sigmoid: int, steepness: float, exact: bool,
) -> None:  # fmt: skip
    """Write ``P @ right``, or the gradient of ``values . value_weights + left @ P @ right``.

    Both walk the layers backwards, and need the state before each. Keeping all of them would
    take n^2 numbers, so a stack keeps those at multiples of the powers of ``radix``, and the
    rest are recomputed. A vector with one row stands for every list.
    """
    pairs, edges, depth = wiring
    states, layer_of = _scratch(x, 2 * most_states, x.shape[1]), np.empty(most_states, np.int64)
    exact_back = exact and not wants_gradient
    for group in range(start, stop):
        first = group * states.shape[2]
        for row, lists in enumerate((value_weights, right, x, left)):
            _load(states, row, lists, first, 1)
        top = 1
        layer_of[top] = 0
        for layer in range(depth - 1, -1, -1):
            while layer_of[top] < layer:
                stride = 1
                while stride * radix <= layer - layer_of[top]:
                    stride *= radix
                top += 1
                layer_of[top] = layer_of[top - 1] + stride
                for row in range(2 * top, 2 * top + 2):
                    for wire in range(x.shape[1]):
                        _copy(states, row - 2, row, wire)
                for passed in range(layer_of[top - 1], layer_of[top]):
                    place = passed % (len(edges) - 1)
                    for pair in range(edges[place], edges[place + 1]):
                        low, high = pairs[pair, 0], pairs[pair, 1]
                        _advance(states, 2 * top, 2 * top + 1, low, high, sigmoid, steepness, exact)
            place = layer % (len(edges) - 1)
            for pair in range(edges[place], edges[place + 1]):
                low, high = pairs[pair, 0], pairs[pair, 1]
                _retreat(states, 2 * top, 2 * top + 1, low, high, sigmoid, steepness, exact_back)
            top -= 1
        _store(states, 0 if wants_gradient else 1, out, first, 1)


# The matrix. The values go through first and leave a tape with a column for each comparator.
# Then P's rows follow, a tile at a time, in the rows of scratch below the values.
# A batch too small to fill the lanes is copied, and each copy takes a share of the rows.

TILE = 4  # rows that share one reading of the tape, and still fit the fastest cache
_KEEP, _SWAP, _SOFT_KEEP, _SOFT_SWAP, _LOW, _HIGH, _PULL, _LEADS = range(8)
FORWARD_TAPE_ROWS, BACKWARD_TAPE_ROWS = 2, _LEADS + TILE


@_vectorised
def _record(
    tape: _Scratch, step: Any, wires: _Scratch, low: Any, high: Any,
    sigmoid: Any, steepness: _Vector, exact: Any,
) -> None:  # fmt: skip
    comparator = _Comparator(wires[0, low], wires[0, high], sigmoid, steepness)
    error = comparator.error(exact)
    tape[_KEEP, step], tape[_SWAP, step] = comparator.weights(error)
    wires[0, low], wires[0, high] = comparator.values(error)


@_vectorised
def _record_for_backward(
    tape: _Scratch, step: Any, wires: _Scratch, low: Any, high: Any,
    sigmoid: Any, steepness: _Vector, exact: Any,
) -> None:  # fmt: skip
    tape[_LOW, step], tape[_HIGH, step] = inputs = wires[0, low], wires[0, high]
    comparator = _Comparator(*inputs, sigmoid, steepness)
    soft_error, zero = comparator.soft()[0], steepness * 0
    tape[_SOFT_KEEP, step], tape[_SOFT_SWAP, step] = comparator.weights(soft_error)
    tape[_PULL, step] = zero
    (error,) = _switch(steepness.builder, exact, [lambda: [soft_error], lambda: [zero]])
    tape[_KEEP, step], tape[_SWAP, step] = comparator.weights(error)
    wires[0, low], wires[0, high] = comparator.values(error)


def _mix_row(
    wires: _Scratch, row: int, low: Any, high: Any, keep: _Vector, swap: _Vector
) -> _Vector:
    """Mix two columns in one row of the tile, and return by how much the low one led.

    A whole tile at once would not fit the registers of AVX2.
    """
    a, b = wires[1 + row, low], wires[1 + row, high]
    wires[1 + row, low], wires[1 + row, high] = _mixed(a, b, keep, swap)
    return a - b


@_vectorised
def _mix(tape: _Scratch, step: Any, wires: _Scratch, low: Any, high: Any) -> None:
    weights = tape[_KEEP, step], tape[_SWAP, step]
    for row in range(TILE):
        _mix_row(wires, row, low, high, *weights)


@_vectorised
def _mix_noting_leads(
    tape: _Scratch, step: Any, wires: _Scratch, low: Any, high: Any, keep: Any, swap: Any
) -> None:
    weights = tape[keep, step], tape[swap, step]
    for row in range(TILE):
        tape[_LEADS + row, step] = _mix_row(wires, row, low, high, *weights)


@_vectorised
def _mix_adding_pull(tape: _Scratch, step: Any, wires: _Scratch, low: Any, high: Any) -> None:
    weights, pull = (tape[_SOFT_KEEP, step], tape[_SOFT_SWAP, step]), tape[_PULL, step]
    for row in range(TILE):
        pull = pull + tape[_LEADS + row, step] * _mix_row(wires, row, low, high, *weights)
    tape[_PULL, step] = pull


@_vectorised
def _undo(
    tape: _Scratch, step: Any, wires: _Scratch, low: Any, high: Any,
    sigmoid: Any, steepness: _Vector,
) -> None:  # fmt: skip
    comparator = _Comparator(tape[_LOW, step], tape[_HIGH, step], sigmoid, steepness)
    wires[0, low], wires[0, high] = comparator.gradients(
        wires[0, low], wires[0, high], tape[_PULL, step], *comparator.soft()
    )


@_vectorised
def _clear(wires: _Scratch, wire: Any, zero: _Vector) -> None:
    for row in range(TILE + 1):
        wires[row, wire] = zero


@kernel
def _start_tile(wires: Array, n: int, first: int, used: int, copies: int, done: int) -> None:
    """Put the rows of the identity, from ``done`` on, into the tile."""
    for wire in range(n):
        _clear(wires, wire, 0.0)
    for lane in range(used):
        top = done + _in_lane(first + lane, copies)[1] * TILE
        for row in range(min(TILE, n - top)):
            wires[uint64(1 + row), uint64(top + row), lane] = 1


@kernel
def permutation(
    start: int, stop: int, x: Array, out: Array,
    copies: int, pairs: Array, sigmoid: int, steepness: float, exact: bool,
) -> None:  # fmt: skip
    """Write ``P`` to ``out``. ``pairs`` lists every comparator of the network."""
    batch, n = x.shape
    wires, tape = _scratch(x, 1 + TILE, n), _scratch(x, FORWARD_TAPE_ROWS, len(pairs))
    lanes = wires.shape[2]
    for group in range(start, stop):
        first = group * lanes
        used = min(lanes, batch * copies - first)
        _load(wires, 0, x, first, copies)
        for step in range(len(pairs)):
            _record(tape, step, wires, pairs[step, 0], pairs[step, 1], sigmoid, steepness, exact)
        for done in range(0, n, copies * TILE):
            _start_tile(wires, n, first, used, copies, done)
            for step in range(len(pairs)):
                _mix(tape, step, wires, pairs[step, 0], pairs[step, 1])
            for lane in range(used):
                target, copy = _in_lane(first + lane, copies)
                top = done + copy * TILE
                for row in range(min(TILE, n - top)):
                    for wire in range(n):
                        value = wires[uint64(1 + row), wire, lane]
                        out[uint64(target), uint64(top + row), wire] = value


@kernel
def permutation_gradient(
    start: int, stop: int, x: Array, grad: Array, out: Array,
    copies: int, pairs: Array, sigmoid: int, steepness: float, exact: bool,
) -> None:  # fmt: skip
    """Write the gradient of ``(P * grad).sum()`` to ``out``."""
    batch, n = x.shape
    wires, tape = _scratch(x, 1 + TILE, n), _scratch(x, BACKWARD_TAPE_ROWS, len(pairs))
    lanes = wires.shape[2]
    # Soft weights serve both ways, and reading one pair of rows spares the cache.
    keep, swap = (_KEEP, _SWAP) if exact else (_SOFT_KEEP, _SOFT_SWAP)
    for group in range(start, stop):
        first = group * lanes
        used = min(lanes, batch * copies - first)
        _load(wires, 0, x, first, copies)
        for step in range(len(pairs)):
            low, high = pairs[step, 0], pairs[step, 1]
            _record_for_backward(tape, step, wires, low, high, sigmoid, steepness, exact)
        for done in range(0, n, copies * TILE):
            _start_tile(wires, n, first, used, copies, done)
            for step in range(len(pairs)):
                _mix_noting_leads(tape, step, wires, pairs[step, 0], pairs[step, 1], keep, swap)
            for lane in range(used):  # a row past the last stays 0
                source, copy = _in_lane(first + lane, copies)
                top = done + copy * TILE
                for row in range(min(TILE, n - top)):
                    for wire in range(n):
                        value = grad[uint64(source), uint64(top + row), wire]
                        wires[uint64(1 + row), wire, lane] = value
            for step in range(len(pairs) - 1, -1, -1):
                _mix_adding_pull(tape, step, wires, pairs[step, 0], pairs[step, 1])
        for wire in range(n):
            _clear(wires, wire, 0.0)
        for step in range(len(pairs) - 1, -1, -1):
            _undo(tape, step, wires, pairs[step, 0], pairs[step, 1], sigmoid, steepness)
        _store(wires, 0, out, first, copies)
