"""Figures of the perturbations themselves: examples, angles and decision regions."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline_lib.reporting.style import COLOURS, GREY, Plot, legend, panels
from pipeline_lib.storage import load_arrays, load_attributes

Arrays = dict[str, np.ndarray]


def _show(axes: Axes, image: np.ndarray, label: str) -> None:
    pixels = image[:3].transpose(1, 2, 0) if len(image) >= 3 else image[0]
    axes.imshow(pixels.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.set_xlabel(label, fontsize=8)


def _examples(geometry: Arrays, about: dict[str, Any]) -> Plot:
    names, (low, high) = ("dx", "nr", "noise"), about["pixel_range"]
    classes, roles = json.loads(about["classes"]), json.loads(about["roles"])
    deltas, answers = geometry["deltas"], geometry["answers"][:, [0, roles.index("held-out")]]
    peak = float(np.abs(deltas).max()) or 1

    def verdicts(delta: int, image: int) -> str:
        labels = answers[delta, :, image]
        return " / ".join(classes[n][:14] if n < len(classes) else str(n) for n in labels)

    figure, axes = panels(5, len(geometry["images"]), 1.65)
    for image, row in enumerate(axes.reshape(-1, 5)):
        for delta, panel in enumerate(row[:2]):
            pixels = geometry["images"][image] + deltas[delta, image]
            _show(panel, (pixels - low) / (high - low), verdicts(delta, image))
        for delta, panel in enumerate(row[2:], 1):
            _show(panel, 0.5 + deltas[delta, image] / (2 * peak), verdicts(delta, image))
    for panel, title in zip(axes, ["image", "image + dx", *names], strict=False):
        panel.set_title(title)
    caption = (
        f"The first test images that several models get right, and their components, "
        f"magnified {(high - low) / (2 * peak):.0f} times. Below each: the class that the "
        "original / a held-out model gives the image with that perturbation added."
    )
    return Plot("examples", caption, figure, after="table1", photographs=True)


def _arrows(axes: Axes, tips: dict[str, tuple[float, float]], colours: list[str]) -> None:
    for (name, tip), colour in zip(tips.items(), colours, strict=True):
        axes.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "-|>", "color": colour, "lw": 1.4})
        offset = (-12, -12) if name == "noise" else (3, 3)
        axes.annotate(name, tip, offset, textcoords="offset points", color=colour)


def _tips(a: float, b: float, length: float) -> dict[str, tuple[float, float]]:
    return {"dx": (a, b), "nr": (0, length), "noise": (a, 0)}


def _angles(geometry: Arrays) -> Plot:
    figure, (arrows, spread) = panels(2)
    a, b, length = (float(geometry[name].mean()) for name in ("a", "b", "nr_length"))
    angles = np.degrees(np.arccos(geometry["cosine"].clip(-1, 1)))
    _arrows(arrows, _tips(a, b, length), COLOURS[:3])
    arrows.plot([0, a, a], [b, b, 0], ":", color=GREY, lw=0.8)
    reach = max(a, length) or 1
    arrows.set(
        xlim=(-0.1 * reach, 1.25 * reach), ylim=(-0.15 * reach, 1.15 * reach), aspect="equal"
    )
    arrows.set(xlabel="length along noise", ylabel="length along nr")
    spread.hist(angles, np.arange(0, max(angles.max(), 90) + 2, 1.5), color=COLOURS[0])
    spread.set(xlabel="angle between dx and nr, degrees", ylabel="images")
    caption = (
        f"The components' mean lengths. dx and nr are {angles.mean():.0f} degrees "
        f"apart on average. The largest entry of noise is {geometry['noise_peak'].max():.3g}."
    )
    return Plot("angles", caption, figure, after="coefficients")


def _boundaries(geometry: Arrays, roles: list[str]) -> Plot:
    axis, planes = geometry["axis"], geometry["planes"]
    axis = axis if axis.any() else np.linspace(-1, 2, len(axis))
    styles = {"original": (0, "solid"), "ensemble": (1, "dashed"), "held-out": (2, "dotted")}
    figure, axes = panels(len(planes), height=3, sharey=True)
    for panel, plane, image, clean in zip(
        axes, planes, geometry["shown"], geometry["labels"], strict=True
    ):
        for role, classes in zip(roles, plane, strict=True):
            colour, dashes = styles[role]
            if (right := classes == clean).any() and not right.all():
                panel.contour(axis, axis, right, [0.5], colors=COLOURS[colour], linestyles=dashes)
        panel.contourf(axis, axis, plane[0] == clean, [0.5, 1.5], colors=COLOURS[0], alpha=0.1)
        _arrows(panel, _tips(*(geometry[n][image] for n in ("a", "b", "nr_length"))), ["black"] * 3)
        panel.set(xlabel="along noise", aspect="equal")
    for role, (colour, dashes) in styles.items():
        axes[0].plot([], [], color=COLOURS[colour], linestyle=dashes, label=role)
    axes[0].set_ylabel("along nr")
    legend(figure, axes[0])
    caption = (
        "The plane of nr and noise, through each example image. Each line is where one "
        "model stops giving the true class; the original gives it in the shaded region."
    )
    return Plot("boundaries", caption, figure, after="coefficients")


def pictures(path: Path) -> list[Plot]:
    """From what the geometry step stored."""
    geometry, about = load_arrays(path), load_attributes(path)
    roles = json.loads(about["roles"])
    return [_examples(geometry, about), _angles(geometry), _boundaries(geometry, roles)]
