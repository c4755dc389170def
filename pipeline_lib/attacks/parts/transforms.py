"""What a model sees in place of the images. Each takes (images, state), and gives images."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline_lib.attacks.parts.sampling import piece_of, resample, shuffled_and_turned
from pipeline_lib.attacks.state import State

# What `alter_blocks` can do to a block.
ALTERATIONS = range(7)
ROLL_DOWN, ROLL_ACROSS, FLIP_DOWN, FLIP_ACROSS, HALF_TURN, DARKEN, ADD_NOISE = ALTERATIONS


def resize_and_pad(
    images: Tensor, state: State, probability: float = 0.5, largest: float = 1.1
) -> Tensor:
    """Xie et al. 2019: enlarged, placed on black of `largest` times the size, and shrunk back."""
    chance, growth, *offsets = state.uniform(4).T[..., None]
    places = []
    for side, offset in zip(images.shape[2:], offsets, strict=True):
        canvas = int(side * largest)
        size = side + (growth * (canvas - side)).floor()
        inside = torch.arange(canvas, device=images.device) - (offset * (canvas - size)).floor()
        place = ((inside + 0.5) * side / size - 0.5).clamp(0, side - 1)
        places.append(torch.where((inside >= 0) & (inside < size), place, -2))
    padded = resample(images, places[0][:, :, None], places[1][:, None], state.problem.bounds[0])
    shrunk = F.interpolate(padded, images.shape[2:], mode="bilinear")
    return torch.where(chance[..., None, None] < probability, shrunk, images)


def shuffle_and_rotate(
    images: Tensor, state: State, blocks: int = 3, degrees: float = 24.0
) -> Tensor:
    """Wang et al. 2024: `blocks` bands, across or down, each turned and cut into as many blocks."""
    height, width = images.shape[2:]
    cuts, is_across = state.uniform(1 + blocks, 2, blocks), state.uniform(1, 1) < 0.5
    angles = (2 * state.uniform(blocks) - 1) * math.radians(degrees)
    across = shuffled_and_turned(cuts, angles, (height, width))
    down = across if height == width else shuffled_and_turned(cuts, angles, (width, height))
    rows, columns = torch.where(is_across, across, down.flip(0).transpose(2, 3))
    return resample(images, rows, columns, state.problem.bounds[0])


def _cut_anywhere(draws: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each pixel, (images, size): the number of its piece, its start and its length."""
    cuts = (1 + draws * (size - 1)).long().sort().values
    edges = F.pad(F.pad(cuts, (1, 0)), (0, 1), value=size)
    piece = piece_of(edges[:, 1:], size)
    return piece, edges.gather(1, piece), edges.diff().gather(1, piece)


def alter_blocks(images: Tensor, state: State, blocks: int = 3, noise: float = 16 / 255) -> Tensor:
    """Wang et al. 2023: each of `blocks` by `blocks` parts gets one of seven alterations."""
    (height, width), (black, white) = images.shape[2:], state.problem.bounds
    down = [each[:, :, None] for each in _cut_anywhere(state.uniform(blocks - 1), height)]
    across = [each[:, None] for each in _cut_anywhere(state.uniform(blocks - 1), width)]
    block = (down[0] * blocks + across[0]).flatten(1)

    def by_pixel(by_block: Tensor) -> Tensor:
        return by_block.gather(1, block).view(-1, height, width)

    kind = by_pixel((state.uniform(blocks**2) * len(ALTERATIONS)).to(torch.uint8))
    amount = by_pixel(state.uniform(blocks**2))

    def source(pixel: Tensor, start: Tensor, length: Tensor, *, roll: int, flip: int) -> Tensor:
        rolled = pixel - (amount * length).floor()
        rolled = torch.where(rolled < start, rolled + length, rolled)
        is_flipped = (kind == flip) | (kind == HALF_TURN)
        kept = torch.where(is_flipped, 2 * start + length - 1 - pixel, pixel)
        return torch.where(kind == roll, rolled, kept).long()

    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    rows = source(rows[:, None], down[1], down[2], roll=ROLL_DOWN, flip=FLIP_DOWN)
    columns = source(columns, across[1], across[2], roll=ROLL_ACROSS, flip=FLIP_ACROSS)
    places = (rows * width + columns).view(len(images), 1, -1).expand(-1, images.shape[1], -1)
    moved = images.flatten(2).gather(2, places).view(images.shape)
    darkened = (moved - black) * torch.where(kind == DARKEN, amount, 1)[:, None] + black
    noisy = (moved + noise * state.problem.span * state.noise()).clamp(black, white)
    return torch.where((kind == ADD_NOISE)[:, None], noisy, darkened)


def warp(
    images: Tensor,
    state: State,
    zoom: float = 1.5,
    degrees: float = 20.0,
    shift: float = 0.1,
    mirror: float = 0.5,
) -> Tensor:
    """Stretched by up to `zoom` either way, turned, and moved by a share of the size.

    A share of the images is mirrored.
    """
    draws = (2 * state.uniform(7) - 1).T[..., None, None]
    (height, width), angle = images.shape[2:], draws[0] * math.radians(degrees)
    rows, columns = (torch.arange(n, device=images.device) - (n - 1) / 2 for n in (height, width))
    down = rows[:, None] * zoom ** (0.75 * draws[1] + 0.25 * draws[2])
    across = columns * zoom ** (0.75 * draws[1] + 0.25 * draws[3])
    across = torch.where(draws[4] < 2 * mirror - 1, -across, across)
    top, left = (
        (height - 1) / 2 + draws[5] * shift * height,
        (width - 1) / 2 + draws[6] * shift * width,
    )
    rows = top + angle.cos() * down + angle.sin() * across
    columns = left + angle.cos() * across - angle.sin() * down
    return resample(images, rows, columns, state.problem.bounds[0])


def recolour(images: Tensor, state: State, contrast: float = 1.5, tint: float = 0.05) -> Tensor:
    """Contrast changes by up to that factor, and each channel by a share of the image range."""
    gain = contrast ** (2 * state.uniform(1, 1, 1) - 1)
    tints = (2 * state.uniform(images.shape[1], 1, 1) - 1) * tint * state.problem.span
    grey = sum(state.problem.bounds) / 2
    return torch.addcmul(grey * (1 - gain) + tints, images, gain)
