"""Which files of a folder or archive are images, and of which split and class.

Keys and readers both go by this, so a file that is not read changes no key.
"""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

from pipeline_lib.data.archives import Files, Parts
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import printable

# Pillow reads only some of the last five without a plugin. They count, so that none is lost unseen.
SUFFIXES = tuple(
    f".{name}"
    for names in (
        ("jpg", "jpeg", "jpe", "jfif", "pjpeg", "png", "apng", "webp", "avif", "gif", "bmp", "dib"),
        ("tif", "tiff", "pbm", "pgm", "ppm", "pnm", "jp2", "j2k", "tga", "pcx", "qoi"),
        ("heic", "heif", "jxl", "dcm", "exr"),
    )
    for name in names
)
# Where several folders could serve a split, the one with the first of these words does.
SPLIT_WORDS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation", "eval", "evaluation"),
}
UNSPLIT = ""
# By the file that names the classes: prefix of the label fields, training files, test files.
CIFAR_LAYOUTS = {
    "batches.meta": ("", [f"data_batch_{n}" for n in range(1, 6)], ["test_batch"]),
    "meta": ("fine_", ["train"], ["test"]),
}


@dataclass(frozen=True)
class ImageFolder:
    split: str
    class_name: str
    parts: Parts
    names: list[str]


def composed(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def cifar_files(files: Files) -> dict[str, Parts]:
    """By name, the files of an official CIFAR archive, or nothing if it is not one."""
    for meta, (_, train, test) in CIFAR_LAYOUTS.items():
        for folder, names in files.names.items():
            if meta in names and test[0] in names:
                return {name: (*folder, name) for name in (meta, *train, *test) if name in names}
    return {}


def _rank(folder: str, split: str) -> tuple[int, bool] | None:
    """How well a name such as `test`, `test_set` or `valSet2` fits a split. Lower is better."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", folder)]
    words += [re.sub("(set|data|images)$", "", word) for word in words]
    for position, word in enumerate(SPLIT_WORDS[split]):
        if word in words:
            return position, folder.lower() != word
    return None


def _names_a_split(folder: str) -> bool:
    return any(_rank(folder, split) for split in SPLIT_WORDS)


def _split_folders(tops: Collection[str]) -> dict[str, str]:
    """Which of the folders that hold folders serves each split."""
    chosen = {}
    for split, other in (("train", "test"), ("test", "train")):
        ranks = {t: rank for t in tops if (rank := _rank(t, split)) and not _rank(t, other)}
        best = sorted(top for top in ranks if ranks[top] == min(ranks.values()))
        if len(best) > 1:
            raise PerturblabError(f"Both {best[0]!r} and {best[1]!r} could hold the {split} split.")
        if best:
            chosen[split] = best[0]
    is_exact = any(top.lower() in SPLIT_WORDS[split] for split, top in chosen.items())
    # One name with such a word in it could be a class: `steam train` beside `bus`.
    return chosen if is_exact or len(chosen) == 2 or all(map(_names_a_split, tops)) else {}


def _check_they_are_classes(inner: Collection[Parts]) -> None:
    """`inner` are the folders with images, from the supposed classes down."""
    below = defaultdict(set)
    for top, *rest in inner:
        below[top].add(rest[0] if rest else "")
    if len(below) > 1 and all(map(_names_a_split, below)):
        raise PerturblabError(
            f"{' and '.join(below)} look like splits, but hold no class folders. If they are "
            "classes, list them as `classes`."
        )
    shared = set.intersection(*below.values()) - {""} if len(below) > 1 else set()
    if len(shared) > 1 and all(map(_names_a_split, shared)):
        raise PerturblabError(
            f"The splits {min(shared)!r} and {max(shared)!r} lie inside the class folders. Arrange "
            "them as <split>/<class>/<image>, or list the `classes` to ignore these splits."
        )
    if len(shared) > 1:
        raise PerturblabError(
            f"The folders {', '.join(list(below)[:4])} each hold {min(shared)!r} and "
            f"{max(shared)!r}. If they are splits, name them train and test. If they are "
            "classes, list them as `classes`."
        )


def _is_a_picture(files: Files, path: Parts) -> bool:
    from PIL import Image

    try:
        kind = Image.open(io.BytesIO(files.read(path))).format
    except (OSError, ValueError):
        return False
    return kind not in ("HDF5", "MPEG", "EPS")  # Pillow knows these too, but not as pictures.


def _check_no_class_is_lost(files: Files, root: Parts, found: Collection[str]) -> None:
    """A class that went unseen would shift the labels of those after it."""
    for name in files.names.get(root, ()):
        if "." not in name and files.is_broken_link((*root, name)):
            raise PerturblabError(
                f"{shown((*root, name))} could be a class, but is a link that cannot be followed."
            )
    for folder, names in files.names.items():
        unused = folder and folder[:-1] == root and folder[-1] not in found
        if unused and _is_a_picture(files, path := (*folder, names[0])):
            raise PerturblabError(
                f"{shown(path)} is an image, but no file in its folder has the suffix of one. "
                "Rename them, or move the folder away."
            )


def _common_folder(folders: Collection[Parts]) -> Parts:
    """Archives often add an outer folder, or two."""
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    return tuple(names[0] for names in levels)


def image_files(files: Files) -> dict[Parts, list[str]]:
    """By folder."""
    return {
        folder: found
        for folder, names in files.names.items()
        if (found := [name for name in names if name.lower().endswith(SUFFIXES)])
    }


def image_folders(files: Files, classes_are_given: bool) -> list[ImageFolder]:
    """An image outside every class folder is a stray, and is left out."""
    images = {folder: names for folder, names in image_files(files).items() if folder}
    root = _common_folder(images)
    inner = [folder[len(root) :] for folder in images if folder != root]
    splits = _split_folders({folder[0] for folder in inner if len(folder) > 1})
    if not splits and not classes_are_given:
        _check_they_are_classes(inner)

    roots = {split: (*root, top) for split, top in splits.items()} or {UNSPLIT: root}
    found_folders = []
    for split, start in roots.items():
        below = [folder for folder in images if folder[: len(start)] == start and folder != start]
        if (deeper := _common_folder(below)) not in below:  # Such as test_set/test_set/<class>.
            start = deeper or start
        depth = len(start)
        _check_no_class_is_lost(files, start, {folder[depth] for folder in below})
        found_folders += [
            ImageFolder(split, composed(folder[depth]), folder, images[folder]) for folder in below
        ]
    return found_folders


def shown(parts: Parts) -> str:
    return printable("/".join(parts))
