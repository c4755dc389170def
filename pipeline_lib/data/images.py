"""Reads a sample of images from any supported source."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline_lib.data.archives import open_files
from pipeline_lib.data.arrays import SUFFIXES, naming_the_file, open_arrays, pick, whole_labels
from pipeline_lib.data.cifar import read_cifar
from pipeline_lib.data.class_names import MAX_CLASSES
from pipeline_lib.data.digits import load_digits
from pipeline_lib.data.folders import read_folders
from pipeline_lib.data.label_file import read_listed
from pipeline_lib.data.layout import cifar_files
from pipeline_lib.data.sampling import Images, balanced
from pipeline_lib.data.specs import Reading, Sample
from pipeline_lib.errors import PerturblabError
from pipeline_lib.storage import blocks

# A larger HDF5 data set stays on disk. Picking its rows there is slower.
HELD_BYTES = 2**30


def _has_channels_last(shape: tuple[int, ...], channels: int | None) -> bool:
    if len(shape) == 3:
        return False
    if len(shape) != 4:
        raise PerturblabError(f"Images need 3 or 4 dimensions, not the shape {shape}.")
    first, last = (n == channels if channels else n <= 4 for n in shape[1::2])
    if first == last:
        raise PerturblabError(f"Cannot tell the channel axis of {shape}. Set `channels`.")
    return last


def _stored_type(pixels: Any) -> type:
    if pixels.dtype.kind not in "biuf":
        raise PerturblabError(f"Images must be numbers, not {pixels.dtype}.")
    parts = (pixels[rows] for rows in blocks(len(pixels), pixels.shape[1:]))
    extremes = np.array([(part.min(), part.max()) for part in parts])
    low, high = extremes.min(), extremes.max()
    if low >= 0 and high <= 1:
        return np.float32
    if low >= 0 and high <= 255 and pixels.dtype.kind != "f":
        return np.uint8
    raise PerturblabError(
        f"Images are out of range: {pixels.dtype} from {low:g} to {high:g}. Save integers from 0 "
        "to 255 or floats from 0 to 1, and declare normalisation as `mean` and `std`."
    )


def from_arrays(
    arrays: Mapping[str, Callable[[], Any]], sample: Sample, channels: int | None = None
) -> Images:
    presplit = "x_train" in arrays or "x_test" in arrays
    names = [[f"{part}_{sample.split}"] for part in "xy"]
    images, labels = names if presplit else (["x", "images"], ["y", "labels"])
    pixels = pick(arrays, *images)()
    pixels = np.asarray(pixels) if pixels.nbytes <= HELD_BYTES else pixels
    channels_last = _has_channels_last(pixels.shape, channels)
    targets = whole_labels(np.asarray(pick(arrays, *labels)()), len(pixels))
    others = [np.asarray(arrays[name]()) for name in ("y_train", "y_test") if name in arrays]
    classes = 1 + max(whole_labels(y, len(y)).max() for y in [targets, *others])
    if not 2 <= classes <= MAX_CLASSES:
        raise PerturblabError(f"The labels give {classes} classes; 2 to {MAX_CLASSES} are allowed.")
    index, dtype = balanced(sample, targets, presplit), _stored_type(pixels)

    def read(rows: slice) -> np.ndarray:
        rising, order = np.unique(index[rows], return_inverse=True)  # As HDF5 needs them.
        chosen = pixels[rising][order].astype(dtype, copy=False)
        if chosen.ndim == 3:
            return chosen[:, None]
        return chosen.transpose(0, 3, 1, 2) if channels_last else chosen

    return Images.among(targets, index, read=read, classes=[str(n) for n in range(classes)])


def read_digits(sample: Sample) -> Images:
    pixels, labels = load_digits()
    return from_arrays({"x": lambda: pixels, "y": lambda: labels}, sample)


def _from_file_of_arrays(path: Path, sample: Sample, channels: int | None) -> Images:
    arrays = open_arrays(path)
    with naming_the_file(path):
        images = from_arrays(arrays, sample, channels)
    return replace(images, read=naming_the_file(path)(images.read))


def read_images(path: Path, sample: Sample, reading: Reading) -> Images:
    if reading.labels and path.suffix.lower() not in SUFFIXES:
        return read_listed(open_files(path), sample, reading, reading.labels)
    if path.suffix.lower() in SUFFIXES:
        images = _from_file_of_arrays(path, sample, reading.channels)
    elif cifar_files(files := open_files(path)):
        images = read_cifar(files, sample)
    else:
        return read_folders(files, sample, reading)
    if reading.size or reading.classes or reading.labels:
        raise PerturblabError("`image_size`, `classes` and `labels` apply to image files only.")
    return images
