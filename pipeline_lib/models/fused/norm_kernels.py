"""Batch norm and its ReLU, forward and backward, on matrices of pixels by channels.

A matrix may be some channels of a wider one, so each comes with its pitch: the distance between
its rows. A program takes COLUMNS channels, and every so-manyth tile of ROWS pixels.

In training, `means` has four rows. For each channel they hold the mean over the batch of x, of x
squared, of the slope at x, and of that slope times the standardised x. Otherwise it is None.
"""

import triton
import triton.language as tl


@triton.jit
def _channels(width: tl.tensor, COLUMNS: tl.constexpr) -> tuple[tl.tensor, ...]:
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    return columns, columns < width


@triton.jit
def _pixels(
    first: tl.tensor, count: tl.tensor, inside: tl.tensor, ROWS: tl.constexpr
) -> tuple[tl.tensor, ...]:
    rows = (first + tl.arange(0, ROWS))[:, None]
    return rows.to(tl.int64), (rows < count) & inside[None, :]


@triton.jit
def _load(
    matrix: tl.tensor, pitch: tl.tensor, rows: tl.tensor, columns: tl.tensor, mask: tl.tensor
) -> tl.tensor:
    return tl.load(matrix + rows * pitch + columns[None, :], mask, 0.0).to(tl.float32)


@triton.jit
def _of_batch(
    means: tl.tensor, means_pitch: tl.tensor, columns: tl.tensor, inside: tl.tensor
) -> tuple[tl.tensor, ...]:
    mean = tl.load(means + columns, inside, 0.0)
    square = tl.load(means + means_pitch + columns, inside, 0.0)
    return mean, tl.maximum(square - mean * mean, 0.0)


@triton.jit
def _statistics(
    means: tl.tensor,
    means_pitch: tl.tensor,
    running_mean: tl.tensor,
    running_var: tl.tensor,
    offset: tl.tensor,
    columns: tl.tensor,
    inside: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """The mean and variance of x. `offset` is a convolution's bias, which x comes without."""
    if means is not None:
        mean, variance = _of_batch(means, means_pitch, columns, inside)
    else:
        mean = tl.load(running_mean + columns, inside, 0.0)
        variance = tl.load(running_var + columns, inside, 0.0)
        if offset is not None:
            mean -= tl.load(offset + columns, inside, 0.0).to(tl.float32)
    return mean, variance


@triton.jit
def _move_toward(
    running: tl.tensor, value: tl.tensor, momentum: tl.tensor, inside: tl.tensor
) -> None:
    old = tl.load(running, inside, 0.0)
    tl.store(running, old + momentum * (value - old), inside)


@triton.jit
def measure(
    x: tl.tensor,
    x_pitch: tl.tensor,
    means: tl.tensor,
    means_pitch: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Adds to the first two rows of `means`."""
    columns, inside = _channels(width, COLUMNS)
    total, squares = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(tl.program_id(1) * ROWS, count, tl.num_programs(1) * ROWS):
        rows, mask = _pixels(first, count, inside, ROWS)
        values = _load(x, x_pitch, rows, columns, mask)
        total += values
        squares += values * values
    tl.atomic_add(means + columns, tl.sum(total, 0) / count, inside, sem="relaxed")
    tl.atomic_add(means + means_pitch + columns, tl.sum(squares, 0) / count, inside, sem="relaxed")


@triton.jit
def activate(
    x: tl.tensor,
    x_pitch: tl.tensor,
    means: tl.tensor,
    means_pitch: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    running_mean: tl.tensor,
    running_var: tl.tensor,
    offset: tl.tensor,
    eps: tl.tensor,
    batches: tl.tensor,
    momentum: tl.tensor,
    plus: tl.tensor,
    out: tl.tensor,
    out_pitch: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    RELU: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`out = relu(norm(x) + plus)`. In training it also updates the norm's running statistics."""
    columns, inside = _channels(width, COLUMNS)
    mean, variance = _statistics(
        means, means_pitch, running_mean, running_var, offset, columns, inside
    )
    scale = tl.load(weight + columns, inside, 0.0) / tl.sqrt(variance + eps)
    shift = tl.load(bias + columns, inside, 0.0) - mean * scale
    for first in range(tl.program_id(1) * ROWS, count, tl.num_programs(1) * ROWS):
        rows, mask = _pixels(first, count, inside, ROWS)
        values = _load(x, x_pitch, rows, columns, mask) * scale[None, :] + shift[None, :]
        if plus is not None:
            values += _load(plus, width, rows, columns, mask)
        if RELU:
            values = tl.where(values < 0, 0.0, values)
        tl.store(out + rows * out_pitch + columns[None, :], values, mask)
    if means is not None:
        if offset is not None:
            mean += tl.load(offset + columns, inside, 0.0)
        if tl.program_id(1) == 0:
            _move_toward(running_mean + columns, mean, momentum, inside)
            _move_toward(running_var + columns, variance * count / (count - 1), momentum, inside)
            if tl.program_id(0) == 0:
                tl.store(batches, tl.load(batches) + 1)


@triton.jit
def carry_back(
    x: tl.tensor,
    x_pitch: tl.tensor,
    means: tl.tensor,
    means_pitch: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    running_mean: tl.tensor,
    running_var: tl.tensor,
    offset: tl.tensor,
    eps: tl.tensor,
    slope: tl.tensor,
    slope_pitch: tl.tensor,
    gradients: tl.tensor,
    out: tl.tensor,
    out_pitch: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    RELU: tl.constexpr,
    ADD: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Writes or adds to `out` the slope at x, as if the statistics did not depend on x.

    In training it adds to the last two rows of `means`, and to `gradients`: the weight's, then
    the bias's.
    """
    columns, inside = _channels(width, COLUMNS)
    mean, variance = _statistics(
        means, means_pitch, running_mean, running_var, offset, columns, inside
    )
    deviation = tl.sqrt(variance + eps)
    scale = tl.load(weight + columns, inside, 0.0) / deviation
    shift = tl.load(bias + columns, inside, 0.0) - mean * scale
    total, products = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(tl.program_id(1) * ROWS, count, tl.num_programs(1) * ROWS):
        rows, mask = _pixels(first, count, inside, ROWS)
        values = _load(x, x_pitch, rows, columns, mask)
        slopes = _load(slope, slope_pitch, rows, columns, mask)
        if RELU:
            slopes = tl.where(values * scale[None, :] + shift[None, :] <= 0, 0.0, slopes)
        if means is not None:
            total += slopes
            products += slopes * (values - mean[None, :])
        slopes *= scale[None, :]
        if ADD:
            slopes += _load(out, out_pitch, rows, columns, mask)
        tl.store(out + rows * out_pitch + columns[None, :], slopes, mask)
    if means is not None:
        of_weight, of_bias = tl.sum(products, 0) / deviation, tl.sum(total, 0)
        tl.atomic_add(gradients + columns, of_weight, inside, sem="relaxed")
        tl.atomic_add(gradients + width + columns, of_bias, inside, sem="relaxed")
        share = scale / count
        tl.atomic_add(means + 2 * means_pitch + columns, of_bias * share, inside, sem="relaxed")
        tl.atomic_add(means + 3 * means_pitch + columns, of_weight * share, inside, sem="relaxed")


@triton.jit
def centre(
    x: tl.tensor,
    x_pitch: tl.tensor,
    means: tl.tensor,
    means_pitch: tl.tensor,
    eps: tl.tensor,
    slope: tl.tensor,
    slope_pitch: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Takes from the slopes that `carry_back` gave what goes through the batch's statistics."""
    columns, inside = _channels(width, COLUMNS)
    mean, variance = _of_batch(means, means_pitch, columns, inside)
    level = tl.load(means + 2 * means_pitch + columns, inside, 0.0)
    tilt = tl.load(means + 3 * means_pitch + columns, inside, 0.0) / tl.sqrt(variance + eps)
    for first in range(tl.program_id(1) * ROWS, count, tl.num_programs(1) * ROWS):
        rows, mask = _pixels(first, count, inside, ROWS)
        centred = _load(x, x_pitch, rows, columns, mask) - mean[None, :]
        slopes = _load(slope, slope_pitch, rows, columns, mask)
        slopes -= level[None, :] + tilt[None, :] * centred
        tl.store(out + rows * width + columns[None, :], slopes, mask)
