"""Class folders of images."""

import io

import numpy as np
from PIL import Image, ImageOps

from pipeline_lib.data.archives import Files, Parts
from pipeline_lib.data.class_names import numbered
from pipeline_lib.data.layout import UNSPLIT, ImageFolder, composed, image_folders, shown
from pipeline_lib.data.sampling import Images, Reader, balanced
from pipeline_lib.data.specs import Reading, Sample
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import MAX_BYTES, printable
from pipeline_lib.progress import log

PRETRAINED_SIZE = (224, 224)


def _decode(files: Files, path: Parts, reading: Reading) -> np.ndarray:
    content = files.read(path)
    try:
        image: Image.Image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        if image.mode.startswith("I;16"):  # Pillow's conversion would clip, not scale.
            image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
        if image.mode in ("I", "F"):
            raise PerturblabError("32-bit pixels have no fixed range")
        image = image.convert("L" if reading.channels == 1 else "RGB")
    except Image.UnidentifiedImageError as error:
        raise PerturblabError(
            f"The image {shown(path)} is corrupt, or in a format that Pillow cannot read."
        ) from error
    except (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError) as error:
        raise PerturblabError(
            f"The image {shown(path)} is corrupt or unreadable: {error}."
        ) from error
    if reading.size:
        height, width = reading.size
        image = ImageOps.fit(image, (width, height))
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def reader_of(files: Files, paths: list[Parts], *, first: Parts, reading: Reading) -> Reader:
    """All images must come out at the size of `first`."""
    if reading.channels not in (None, 1, 3):
        raise PerturblabError("Images from files have 1 or 3 `channels`.")
    shape = _decode(files, first, reading).shape
    if reading.for_pretrained and not reading.size and max(shape[1:]) >= PRETRAINED_SIZE[0]:
        reading = reading.model_copy(update={"size": PRETRAINED_SIZE})
        shape = (shape[0], *PRETRAINED_SIZE)
    if len(paths) * int(np.prod(shape)) > MAX_BYTES:
        raise PerturblabError(
            f"{len(paths):,} images of shape {shape} take more than the limit of "
            f"{MAX_BYTES >> 30} GiB. Take fewer, or set `image_size`."
        )

    def read(rows: slice) -> np.ndarray:
        pixels = np.empty((len(paths[rows]), *shape), np.uint8)
        for row, path in enumerate(paths[rows]):
            if (decoded := _decode(files, path, reading)).shape != shape:
                raise PerturblabError(
                    f"{shown(path)} is {decoded.shape[1:]} pixels but {shown(first)} is "
                    f"{shape[1:]}. Set `image_size`."
                )
            pixels[row] = decoded
        return pixels

    return read


def _classes(folders: list[ImageFolder], reading: Reading) -> tuple[dict[str, int], list[str]]:
    found = [printable(name) for name in sorted({folder.class_name for folder in folders})]
    if len(found) < 2:
        raise PerturblabError(
            "Found fewer than two class folders with images. The layout is "
            "train/<class>/<image> and test/<class>/<image>, or <class>/<image>. "
            "The transfer study also takes a flat folder, with `labels`."
        )
    trained = {printable(folder.class_name) for folder in folders if folder.split == "train"}
    if trained and (unseen := set(found) - trained):
        raise PerturblabError(f"The class '{min(unseen)}' has test images but no training images.")
    return numbered(found, reading, are_numbers=reading.for_pretrained)


def read_folders(files: Files, sample: Sample, reading: Reading) -> Images:
    folders = image_folders(files, classes_are_given=bool(reading.classes))
    numbers, classes = _classes(folders, reading)
    label_of = {
        (*folder.parts, name): numbers[printable(folder.class_name)]
        for folder in folders
        if folder.split in (sample.split, UNSPLIT)
        for name in folder.names
    }
    paths = sorted(label_of, key=lambda path: [composed(part) for part in path])
    labels = np.array([label_of[path] for path in paths], np.int64)
    index = balanced(sample, labels, presplit=folders[0].split != UNSPLIT)
    log.info("The first %s image is %s.", sample.split, shown(paths[index[0]]))
    first = (*folders[0].parts, folders[0].names[0])  # One image fixes the size for every split.
    read = reader_of(files, [paths[position] for position in index], first=first, reading=reading)
    return Images.among(labels, index, read=read, classes=classes)
