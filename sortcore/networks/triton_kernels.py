"""The swap networks as GPU kernels: a program holds one list's wires and walks every layer.

Each wire fetches its partner's value and works out its own side of the comparator. An idle
wire is its own partner. ``table`` is ``wiring.partner_table``.
"""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl

# Longer lists trade values through memory, in their program's ``mailbox``. The code for tl.gather
# grows with the square of the axis, and at thousands of entries the assembler runs out of memory.
MOST_GATHERED = tl.constexpr(128)


@triton.jit
def _sigmoid(size, steepness, SIGMOID: tl.constexpr):
    """``sigmoid(-size)``, and the slope there."""
    v = steepness * size
    if SIGMOID == "logistic":
        odds = tl.exp(-v)
        tail = odds / (1 + odds)
        slope = tail * (1 - tail)
    elif SIGMOID == "logistic_art":
        padded = size + 1e-10
        scale = 1 / tl.sqrt(tl.sqrt(padded))
        odds = tl.exp(-steepness * (size * scale))
        tail = odds / (1 + odds)
        slope = tail * (1 - tail) * scale * (1 - 0.25 * size / padded)
    elif SIGMOID == "reciprocal":
        tail = 1 / (2 + v)
        slope = tail * tail
    elif SIGMOID == "cauchy":
        # atan(1 / v) is a multiple of pi / 4 plus atan(z), with |z| <= tan(pi / 8). A series,
        # since Triton's interpreter has no atan.
        small, large = v < 0.4142135623730951, v > 2.414213562373095
        z = tl.where(small, -v, tl.where(large, 1, 1 - v))
        z /= tl.where(small, 1, tl.where(large, v, 1 + v))
        TERMS: tl.constexpr = 9 if size.dtype == tl.float32 else 20
        series = tl.zeros_like(z)
        for term in tl.static_range(TERMS):
            series = 1 / (2 * (TERMS - term) - 1) - z * z * series
        tail = z * series * 0.3183098861837907 + tl.where(small, 0.5, tl.where(large, 0.0, 0.25))
        slope = 0.3183098861837907 / (1 + v * v)
    else:
        tail = tl.where(v < 0.25, 0.5 - v, 0.0625 / tl.maximum(v, 0.25))
        slope = tl.where(v < 0.25, 1, 16 * tail * tail)
    return tail, steepness * slope


@triton.jit
def _across(rows, partner, mailbox):
    """Each row's entries at the wires' partners."""
    if rows.shape[1] <= MOST_GATHERED:
        result = tl.gather(rows, tl.broadcast_to(partner[None, :], rows.shape), 1)
    else:
        starts = mailbox + tl.arange(0, rows.shape[0])[:, None] * rows.shape[1]
        tl.store(starts + tl.arange(0, rows.shape[1])[None, :], rows)
        tl.debug_barrier()
        result = tl.load(starts + partner[None, :])
        tl.debug_barrier()
    return result


@triton.jit
def _opposite(values, partner, mailbox):
    return tl.reshape(_across(values[None, :], partner, mailbox), values.shape)


@triton.jit
def _meet(values, mailbox, table, layer, cycle, n):
    """Each wire's partner and side, that partner's value, and the comparator's gap."""
    wires = tl.arange(0, values.shape[0])
    entry = table + (layer % cycle) * 2 * n + wires
    partner = tl.where(wires < n, tl.load(entry, wires < n), wires)
    side = tl.load(entry + n, wires < n, other=1).to(values.dtype)
    other = _opposite(values, partner, mailbox)
    LARGEST: tl.constexpr = 3.4028234e38 if values.dtype == tl.float32 else 1.7976931348623157e308
    largest = tl.full([], LARGEST, values.dtype)
    gap = tl.maximum(tl.minimum(side * (other - values), largest), -largest)
    return partner, side, other, gap


@triton.jit
def _mixed(own, other, gap, error):
    return tl.where(gap < 0, error, 1 - error) * own + tl.where(gap < 0, 1 - error, error) * other


@triton.jit
def _advance(
    values,
    rows,
    mailbox,
    table,
    layer,
    cycle,
    n,
    steepness,
    SIGMOID: tl.constexpr,
    EXACT: tl.constexpr,
):
    """Send the wires' values, and rows that are mixed like those of ``P``, through a layer."""
    partner, side, other, gap = _meet(values, mailbox, table, layer, cycle, n)
    values = tl.where(gap < 0, other, values)
    if EXACT:
        rows = tl.where(gap[None, :] < 0, _across(rows, partner, mailbox), rows)
    else:
        error, _ = _sigmoid(tl.abs(gap), steepness, SIGMOID)
        values += side * error * tl.abs(gap)
        rows = _mixed(rows, _across(rows, partner, mailbox), gap[None, :], error[None, :])
    return values, rows


# By default a view at an odd address would get code of its own, which no first-use check has seen.
@triton.jit(
    do_not_specialize=["n", "depth", "cycle"], do_not_specialize_on_alignment=["x", "mailboxes"]
)
def forward(
    x, out, mailboxes, table, n, depth, cycle, steepness: tl.float64,
    OUTPUT: tl.constexpr, SIGMOID: tl.constexpr, EXACT: tl.constexpr,
    ROWS: tl.constexpr, WIRES: tl.constexpr,
):  # fmt: skip
    """Write the sorted values, or ``ROWS`` rows of ``P``. The grid is (batch, tiles of rows)."""
    item = tl.program_id(0).to(tl.int64)
    mailbox = mailboxes + (item * tl.num_programs(1) + tl.program_id(1)) * ROWS * WIRES
    wires = tl.arange(0, WIRES)
    values = tl.load(x + item * n + wires, wires < n, other=0)
    beta = tl.full([], steepness, values.dtype)
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    rows = (row == wires[None, :]).to(values.dtype)
    for layer in range(depth):
        values, rows = _advance(values, rows, mailbox, table, layer, cycle, n, beta, SIGMOID, EXACT)
    if OUTPUT == "sort":
        tl.store(out + item * n + wires, values, wires < n)
    else:
        tl.store(
            out + (item * n + row) * n + wires[None, :], rows, (row < n) & (wires[None, :] < n)
        )


@triton.jit
def _places(state, n, ROWS: tl.constexpr, WIRES: tl.constexpr):
    """Where a saved state keeps its values and its rows, each with its mask."""
    wires, row = tl.arange(0, WIRES), tl.arange(0, ROWS)[:, None]
    inside = (row < n) & (wires[None, :] < n)
    return state + wires, wires < n, state + (row + 1) * n + wires[None, :], inside


@triton.jit
def _save(state, values, rows, n):
    value_places, real, row_places, inside = _places(state, n, rows.shape[0], rows.shape[1])
    tl.store(value_places, values, real)
    tl.store(row_places, rows, inside)


@triton.jit
def _fetch(state, n, ROWS: tl.constexpr, WIRES: tl.constexpr):
    value_places, real, row_places, inside = _places(state, n, ROWS, WIRES)
    return tl.load(value_places, real, other=0), tl.load(row_places, inside, other=0)


@triton.jit(
    do_not_specialize=["batch", "n", "k", "depth", "cycle", "span"],
    do_not_specialize_on_alignment=["x", "grad", "mailboxes"],
)
def sweep(
    x, grad, out, scratch, mailboxes, table,
    batch, n, k, depth, cycle, span, steepness: tl.float64,
    OUTPUT: tl.constexpr, GRADIENT: tl.constexpr, SIGMOID: tl.constexpr, EXACT: tl.constexpr,
    ROWS: tl.constexpr, WIRES: tl.constexpr,
):  # fmt: skip
    """Write the gradient of any output; or, without ``GRADIENT``, ranks or top-k weights.

    Both walk the layers backwards, and need the state before each. A program's scratch has
    ``2 * span`` states: the first of each span of layers, then all of the span in hand.
    """
    wires = tl.arange(0, WIRES)
    real = wires < n
    state_size = (tl.minimum(ROWS, n) + 1) * n
    firsts = scratch + tl.program_id(0).to(tl.int64) * 2 * span * state_size
    recent = firsts + span * state_size
    mailbox = mailboxes + tl.program_id(0).to(tl.int64) * ROWS * WIRES
    spans = tl.cdiv(depth, span)
    for index in range(tl.program_id(0), batch, tl.num_programs(0)):
        start = tl.cast(index, tl.int64) * n
        inputs = tl.load(x + start + wires, real, other=0)
        beta = tl.full([], steepness, inputs.dtype)
        total = tl.zeros_like(inputs)
        # The gradient is linear in P's rows, so tiles of them add up.
        for first_row in range(0, n if OUTPUT == "permutation" else 1, ROWS):
            # ``rows`` goes forwards through the network, and ``behind`` backwards.
            values, value_grad = inputs, tl.zeros_like(inputs)
            rows = tl.zeros([ROWS, WIRES], inputs.dtype)
            behind = rows
            if OUTPUT == "permutation":
                row = first_row + tl.arange(0, ROWS)[:, None]
                rows = (row == wires[None, :]).to(inputs.dtype)
                place = grad + (start + row) * n + wires[None, :]
                behind = tl.load(place, (row < n) & real[None, :], other=0)
            elif OUTPUT == "sort":
                value_grad = tl.load(grad + start + wires, real, other=0)
            else:
                weights = wires + 1 if OUTPUT == "rank" else wires >= n - k
                behind = weights.to(inputs.dtype)[None, :]
                if GRADIENT:
                    rows = tl.load(grad + start + wires, real, other=0)[None, :]

            _save(firsts, values, rows, n)
            for done in range(1, spans):
                for layer in range((done - 1) * span, done * span):
                    values, rows = _advance(
                        values, rows, mailbox, table, layer, cycle, n, beta, SIGMOID, EXACT
                    )
                _save(firsts + done * state_size, values, rows, n)

            for back in range(spans):
                current = spans - 1 - back
                length = tl.minimum(span, depth - current * span)
                tl.debug_barrier()  # one thread may fetch what another saved
                values, rows = _fetch(firsts + current * state_size, n, ROWS, WIRES)
                for step in range(length):
                    _save(recent + step * state_size, values, rows, n)
                    values, rows = _advance(
                        values,
                        rows,
                        mailbox,
                        table,
                        current * span + step,
                        cycle,
                        n,
                        beta,
                        SIGMOID,
                        EXACT,
                    )
                tl.debug_barrier()
                for undone in range(length):
                    at = length - 1 - undone
                    values, rows = _fetch(recent + at * state_size, n, ROWS, WIRES)
                    partner, side, _other, gap = _meet(
                        values, mailbox, table, current * span + at, cycle, n
                    )
                    error, slope = _sigmoid(tl.abs(gap), beta, SIGMOID)
                    if EXACT and not GRADIENT:
                        error = tl.zeros_like(gap)
                    behind_across = _across(behind, partner, mailbox)
                    if GRADIENT:
                        pull = tl.sum(
                            (rows - _across(rows, partner, mailbox)) * (behind - behind_across), 0
                        )
                        grad_across = _opposite(value_grad, partner, mailbox)
                        through_gap = side * slope * pull - slope * gap * (value_grad - grad_across)
                        value_grad = _mixed(value_grad, grad_across, gap, error) - through_gap
                    behind = _mixed(behind, behind_across, gap[None, :], error[None, :])
            tl.debug_barrier()
            total += value_grad if GRADIENT else tl.sum(behind, 0)
        tl.store(out + start + wires, total, real)
