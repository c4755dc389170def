"""Reads a sample of images from any supported source."""

from pathlib import Path

import numpy as np

from pipeline_lib.data.archives import open_files
from pipeline_lib.data.arrays import SUFFIXES, Arrays, pick, read_arrays, whole_labels
from pipeline_lib.data.cifar import read_cifar
from pipeline_lib.data.digits import load_digits
from pipeline_lib.data.folders import read_folders
from pipeline_lib.data.layout import cifar_files
from pipeline_lib.data.sampling import Images, balanced
from pipeline_lib.data.specs import Reading, Sample
from pipeline_lib.errors import PerturblabError

MAX_CLASSES = 30_000


def _channels_first(pixels: np.ndarray, channels: int | None) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[:, None]
    if pixels.ndim != 4:
        raise PerturblabError(f"Images need 3 or 4 dimensions, not the shape {pixels.shape}.")
    first, last = (n == channels if channels else n <= 4 for n in pixels.shape[1::2])
    if first == last:
        raise PerturblabError(f"Cannot tell the channel axis of {pixels.shape}. Set `channels`.")
    return pixels if first else pixels.transpose(0, 3, 1, 2)


def _in_range(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind not in "biuf":
        raise PerturblabError(f"Images must be numbers, not {pixels.dtype}.")
    low, high = pixels.min(), pixels.max()
    if low >= 0 and high <= 1:
        return pixels.astype(np.float32)
    if low >= 0 and high <= 255 and pixels.dtype.kind != "f":
        return pixels.astype(np.uint8)
    raise PerturblabError(
        f"Images are out of range: {pixels.dtype} from {low:g} to {high:g}. Save integers from 0 "
        "to 255 or floats from 0 to 1, and declare normalisation as `mean` and `std`."
    )


def from_arrays(arrays: Arrays, sample: Sample, channels: int | None = None) -> Images:
    presplit = "x_train" in arrays or "x_test" in arrays
    names = [[f"{part}_{sample.split}"] for part in "xy"]
    images, labels = names if presplit else (["x", "images"], ["y", "labels"])
    pixels = _channels_first(pick(arrays, *images), channels)
    targets = whole_labels(pick(arrays, *labels), len(pixels))
    others = [arrays[name] for name in ("y_train", "y_test") if name in arrays]
    classes = 1 + max(whole_labels(y, len(y)).max() for y in [targets, *others])
    if not 2 <= classes <= MAX_CLASSES:
        raise PerturblabError(f"The labels give {classes} classes; 2 to {MAX_CLASSES} are allowed.")
    index = balanced(sample, targets, presplit)
    numbers = [str(label) for label in range(classes)]
    return Images.among(targets, index, pixels=_in_range(pixels)[index], classes=numbers)


def read_digits(sample: Sample) -> Images:
    pixels, labels = load_digits()
    return from_arrays({"x": pixels, "y": labels}, sample)


def read_images(path: Path, sample: Sample, reading: Reading) -> Images:
    if path.suffix.lower() in SUFFIXES:
        images = from_arrays(read_arrays(path), sample, reading.channels)
    elif cifar_files(files := open_files(path)):
        images = read_cifar(files, sample)
    else:
        return read_folders(files, sample, reading)
    if reading.size or reading.classes:
        raise PerturblabError("`image_size` and `classes` apply to class folders only.")
    return images
