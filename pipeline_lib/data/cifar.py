"""The official CIFAR archives."""

import pickletools
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np

from pipeline_lib.data.archives import Files
from pipeline_lib.data.layout import CIFAR_LAYOUTS, cifar_files
from pipeline_lib.data.sampling import Images, window
from pipeline_lib.data.specs import Sample
from pipeline_lib.errors import PerturblabError

LIST_END = object()


def _literals(pickled: bytes) -> Iterator[Any]:
    """The strings, integers and list ends of a pickle. It is disassembled, never run."""
    for opcode, argument, _ in pickletools.genops(pickled):
        if isinstance(argument, bytes):
            yield argument.decode("latin-1")
        elif isinstance(argument, str) or opcode.name.startswith("BININT"):
            yield argument
        elif opcode.name == "APPENDS":
            yield LIST_END


def _after(literals: list[Any], key: str) -> list[Any]:
    return literals[literals.index(key) + 1 :]


def read_cifar(files: Files, sample: Sample) -> Images:
    by_name = cifar_files(files)
    meta = next(name for name in CIFAR_LAYOUTS if name in by_name)
    prefix, train, test = CIFAR_LAYOUTS[meta]
    pixels, labels, name = [], [], meta
    try:
        names = _after(list(_literals(files.read(by_name[meta]))), f"{prefix}label_names")
        classes = names[: names.index(LIST_END)]
        for name in train if sample.split == "train" else test:
            literals = list(_literals(files.read(by_name[name])))
            # Long lists are written in several runs, so the labels end at the next key.
            run = takewhile(lambda v: not isinstance(v, str), _after(literals, f"{prefix}labels"))
            labels.append([value for value in run if value is not LIST_END])
            data = max((value for value in literals if isinstance(value, str)), key=len)
            flat = np.frombuffer(data.encode("latin-1"), np.uint8)
            pixels.append(flat.reshape(len(labels[-1]), 3, 32, 32))
    except (KeyError, ValueError) as error:
        raise PerturblabError(f"{name} of the CIFAR archive is missing or corrupt.") from error
    index = window(sample, np.arange(sum(map(len, labels))))
    chosen = np.concatenate(pixels)[index]
    return Images.among(np.concatenate(labels), index, read=chosen.__getitem__, classes=classes)
