"""A rough price of the work, for the estimate shown before a run. No result depends on it."""

from typing import Any

from pipeline_lib.models.settings import Architecture

# Seconds to train on one 32x32 image on one AVX2 core, then the option that sets the width with
# its full value and direction, and the full number of blocks.
FULL_SIZE = {
    "resnet18": (0.045, "width", 64, 1, 8),
    "senet18": (0.045, "width", 64, 1, 8),
    "densenet121": (0.1, "growth", 32, 1, 58),
    "googlenet": (0.14, "divisor", 1, -1, 9),
}
# Narrow layers use the processor less well, so time falls more slowly than the arithmetic.
WIDTH_EXPONENT = 1.8
ATTACK_SHARE, FORWARD_SHARE = 0.45, 0.25


def seconds_per_image(architecture: Architecture, size: tuple[int, int]) -> float:
    """Other networks are priced like ResNet18."""
    built_in = architecture.builder in FULL_SIZE
    seconds, option, full, direction, blocks = FULL_SIZE[
        architecture.builder if built_in else "resnet18"
    ]
    options: dict[str, Any] = architecture.options if built_in else {}
    width = (options.get(option, full) / full) ** (direction * WIDTH_EXPONENT)
    depth = sum(options.get("blocks", [blocks])) / blocks
    return seconds * width * depth * size[0] * size[1] / 32**2
