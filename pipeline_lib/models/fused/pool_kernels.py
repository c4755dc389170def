"""A 3x3 max pool with padding 1, on (images, height, width, channels).

It notes each window's winner in one byte, where torch takes eight. As in torch, the first of equal
values wins. A program takes ROWS pixels and COLUMNS channels.
"""

import triton
import triton.language as tl


@triton.jit
def _tile(
    count: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """The image, row and column of each pixel, the channels, and which of all these exist."""
    across = tl.cdiv(channels, COLUMNS)
    pixel = (tl.program_id(0) // across * ROWS + tl.arange(0, ROWS))[:, None]
    channel = (tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    exists = (pixel < count) & (channel < channels)
    return pixel // (height * width), pixel // width % height, pixel % width, channel, exists


@triton.jit
def _place(
    image: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    channel: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """Where a value lies, and whether its pixel is inside the image."""
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return ((image * height + row) * width + column).to(tl.int64) * channels + channel, inside


@triton.jit
def pool(
    x: tl.tensor,
    out: tl.tensor,
    winners: tl.tensor,
    count: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    out_height: tl.tensor,
    out_width: tl.tensor,
    channels: tl.tensor,
    STRIDE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    image, row, column, channel, exists = _tile(
        count, out_height, out_width, channels, ROWS, COLUMNS
    )
    best = tl.full((ROWS, COLUMNS), -float("inf"), tl.float32)
    winner = tl.zeros((ROWS, COLUMNS), tl.int32)
    for tap in tl.static_range(9):
        at_row, at_column = row * STRIDE + (tap // 3 - 1), column * STRIDE + (tap % 3 - 1)
        place, inside = _place(image, at_row, at_column, channel, height, width, channels)
        values = tl.load(x + place, exists & inside, -float("inf")).to(tl.float32)
        winner = tl.where(values > best, tap, winner)
        best = tl.maximum(best, values, propagate_nan=tl.PropagateNan.ALL)
    place, _ = _place(image, row, column, channel, out_height, out_width, channels)
    tl.store(out + place, best, exists)
    tl.store(winners + place, winner, exists)


@triton.jit
def unpool(
    slope: tl.tensor,
    out: tl.tensor,
    winners: tl.tensor,
    count: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    out_height: tl.tensor,
    out_width: tl.tensor,
    channels: tl.tensor,
    STRIDE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each pixel gathers the slopes of the windows that it won."""
    image, row, column, channel, exists = _tile(count, height, width, channels, ROWS, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    windows: tl.constexpr = 2 // STRIDE + 1  # Along one side, that can hold a pixel.
    for window in tl.static_range(windows * windows):
        at_row = (row + 1) // STRIDE - window // windows
        at_column = (column + 1) // STRIDE - window % windows
        down, right = row + 1 - at_row * STRIDE, column + 1 - at_column * STRIDE
        place, inside = _place(image, at_row, at_column, channel, out_height, out_width, channels)
        mask = exists & inside & (down < 3) & (right < 3)
        won = tl.load(winners + place, mask, 0) == down * 3 + right
        total += tl.where(won, tl.load(slope + place, mask, 0.0).to(tl.float32), 0.0)
    place, _ = _place(image, row, column, channel, height, width, channels)
    tl.store(out + place, total, exists)
