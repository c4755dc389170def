"""Which of a model's outputs each name of a class stands for."""

import re
from collections.abc import Sequence

from pipeline_lib.data.layout import composed
from pipeline_lib.data.specs import Reading
from pipeline_lib.errors import PerturblabError

MAX_CLASSES = 30_000


def _imagenet() -> list[str]:
    try:
        from timm.data import ImageNetInfo
    except ImportError as error:
        raise PerturblabError("ImageNet's class names need `pip install timm`.") from error
    return list(ImageNetInfo("imagenet-1k").label_names())


def _counted_from(first: int, names: Sequence[str]) -> tuple[dict[str, int], list[str]]:
    numbers = {name: int(name) - first for name in names}
    if min(numbers.values()) < 0:
        raise PerturblabError(f"There is a class {min(names, key=int)}, but `first` is {first}.")
    if (count := max(numbers.values()) + 1) > MAX_CLASSES:
        raise PerturblabError(f"The labels give {count:,} classes, of at most {MAX_CLASSES:,}.")
    return numbers, [str(number + first) for number in range(max(count, 2))]


def numbered(
    names: Sequence[str], reading: Reading, *, first: int = 0, are_numbers: bool
) -> tuple[dict[str, int], list[str]]:
    """Each name's label, and all classes in label order. `names` are distinct and sorted.

    With `are_numbers`, names that are all whole numbers are the labels themselves.
    """
    if reading.classes:
        classes = [composed(name) for name in reading.classes]
    elif are_numbers and all(name.isdecimal() for name in names):
        return _counted_from(first, names)
    elif reading.for_pretrained and all(re.fullmatch(r"n\d{8}", name) for name in names):
        classes = _imagenet()
    else:
        classes = list(names)
    if unlisted := set(names) - set(classes):
        raise PerturblabError(f"The class '{min(unlisted)}' is not among `classes`.")
    return {name: label for label, name in enumerate(classes)}, classes
