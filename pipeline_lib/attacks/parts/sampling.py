"""Cuts images up and samples them anew. Each image has its own cuts and places."""

import torch
from torch import Tensor
from torch.nn import functional as F

OUTSIDE = -2.0


def resample(images: Tensor, rows: Tensor, columns: Tensor, black: float) -> Tensor:
    """Bilinear, at places that broadcast to (images, height, width). Pixel k is centred on k."""
    height, width = images.shape[2:]
    places = torch.broadcast_tensors((2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1)
    grid = torch.stack(places, 3)
    if not black:
        return F.grid_sample(images, grid, align_corners=False)
    return F.grid_sample(images - black, grid, align_corners=False) + black


def piece_of(ends: Tensor, size: int) -> Tensor:
    """For each of `size` pixels, the piece that it lies in. `ends` are (..., pieces)."""
    pixels = torch.arange(size, device=ends.device)
    return (pixels[:, None] >= ends[..., None, :-1]).sum(-1)


def shuffled_strips(draws: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Cuts `size` pixels into strips, of which none is twice as long as another, in a new order.

    `draws` are (..., 2, strips). For each pixel of the result it gives the number of its strip,
    its place in that strip, and the start and length that the strip had.
    """
    weights, order = 1 + draws[..., 0, :], draws[..., 1, :].argsort(-1)
    ends = (size * weights.cumsum(-1) / weights.sum(-1, keepdim=True)).round()
    lengths = ends.diff(prepend=torch.zeros_like(ends[..., :1]))
    starts, lengths = (ends - lengths).gather(-1, order), lengths.gather(-1, order)
    new_ends = lengths.cumsum(-1)
    strip = piece_of(new_ends, size)
    place = torch.arange(size, device=draws.device) - (new_ends - lengths).gather(-1, strip)
    return strip, place, starts.gather(-1, strip), lengths.gather(-1, strip)


def shuffled_and_turned(draws: Tensor, angles: Tensor, shape: tuple[int, int]) -> Tensor:
    """The rows and columns, (2, images, height, width), of bands that are shuffled, turned about
    their centres, and then cut across and shuffled again.

    `draws` are (images, 1 + bands, 2, bands), and `angles` (images, bands) in radians.
    """
    height, width = shape
    band, row, top, thickness = shuffled_strips(draws[:, 0], height)
    _, place, left, _ = shuffled_strips(draws[:, 1:], width)
    column = (left + place).gather(1, band[..., None].expand(-1, -1, width))
    angle, middle = angles.gather(1, band)[..., None], (thickness[..., None] - 1) / 2
    down, across = row[..., None] - middle, column - (width - 1) / 2
    turned = angle.cos() * down + angle.sin() * across
    rows = torch.where(turned.abs() <= middle + 0.5, turned + (top[..., None] + middle), OUTSIDE)
    return torch.stack([rows, angle.cos() * across + ((width - 1) / 2 - angle.sin() * down)])
