"""Class folders of images."""

import io
import posixpath
import unicodedata
from pathlib import PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from pipeline_lib.data.archives import Files, check_size
from pipeline_lib.data.sampling import Images, Sample
from pipeline_lib.errors import PerturblabError
from pipeline_lib.progress import track

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Where several folders could serve a split, the first listed does.
SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
}
Listing = list[tuple[str, PurePosixPath]]


def _by_split(files: Files) -> dict[str, Listing]:
    """Class and path of each image, by split, or under "" when the data have no splits."""
    paths = sorted(path for path in files if path.suffix.lower() in SUFFIXES)
    # An image outside every class folder is a stray, and archives often add an outer folder.
    paths = [path for path in paths if len(path.parts) > 1]
    depth = len(
        PurePosixPath(posixpath.commonpath([p.parent for p in paths] or [PurePosixPath()])).parts
    )
    tops = {path.parts[depth].lower() for path in paths if len(path.parts) > depth + 2}
    folders = {
        split: next((name for name in names if name in tops), None)
        for split, names in SPLIT_FOLDERS.items()
    }
    if not any(folders.values()):
        return {"": [(path.parts[depth], path) for path in paths if len(path.parts) > depth + 1]}
    return {
        split: [
            (path.parts[depth + 1], path)
            for path in paths
            if len(path.parts) > depth + 2 and path.parts[depth].lower() == folder
        ]
        for split, folder in folders.items()
    }


def _decode(
    path: PurePosixPath, content: bytes, size: tuple[int, int] | None, channels: int
) -> np.ndarray:
    try:
        image: Image.Image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        if image.mode.startswith("I;16"):  # Pillow's conversion would clip, not scale.
            image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
        if image.mode in ("I", "F"):
            raise PerturblabError("32-bit pixels have no fixed range")
        image = image.convert("L" if channels == 1 else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise PerturblabError(f"The image {path} is corrupt or unreadable: {cause}.") from error
    if size:
        image = ImageOps.fit(image, (size[1], size[0]))
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def read_folders(
    files: Files,
    sample: Sample,
    size: tuple[int, int] | None = None,
    channels: int | None = None,
    classes: list[str] | None = None,
) -> Images:
    if channels not in (None, 1, 3):
        raise PerturblabError("Images from class folders have 1 or 3 `channels`.")
    splits = _by_split(files)
    found = sorted({name for listing in splits.values() for name, _ in listing})
    classes = [unicodedata.normalize("NFC", name) for name in classes or found]
    if len(found) < 2:
        raise PerturblabError(
            "Found fewer than two class folders with images. The layout is "
            "train/<class>/<image> and test/<class>/<image>, or <class>/<image>."
        )
    if unlisted := set(found) - set(classes):
        raise PerturblabError(f"The folder {min(unlisted)!r} is not among `classes`.")
    trained = {name for name, _ in splits.get("train", [])}
    if trained and (unseen := set(found) - trained):
        raise PerturblabError(f"The class {min(unseen)!r} has test images but no training images.")

    listing = splits.get("") or splits[sample.split]
    number = {name: label for label, name in enumerate(classes)}
    labels = np.array([number[name] for name, _ in listing], np.int64)
    index = sample.balanced(labels, presplit="" not in splits)
    # One image fixes the size for every split.
    first = next(path for listing in splits.values() for _, path in listing)
    shape = _decode(first, files[first], size, channels or 3).shape
    check_size("The decoded sample of images", len(index) * int(np.prod(shape)))
    pixels = np.empty((len(index), *shape), np.uint8)
    for row in track(range(len(index)), "images"):
        path = listing[index[row]][1]
        decoded = _decode(path, files[path], size, channels or 3)
        if decoded.shape != shape:
            raise PerturblabError(
                f"{path} is {decoded.shape[1:]} pixels but {first} is {shape[1:]}. "
                "Set `image_size`."
            )
        pixels[row] = decoded
    return Images(pixels, labels[index], index, classes)
