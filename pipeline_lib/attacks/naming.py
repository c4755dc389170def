"""From the names of an attack and its parts to `module:function`. It is light, for planning."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS, LIBRARIES, check_method
from pipeline_lib.errors import PerturblabError

Options = dict[str, Any]
# By the option of `combined` that takes them: the module of the built-in parts, and their names.
PARTS = {
    "objective": ("objectives", ("cross_entropy", "margin", "logit")),
    "transforms": (
        "transforms",
        ("resize_and_pad", "shuffle_and_rotate", "alter_blocks", "warp", "recolour"),
    ),
    "filters": ("filters", ("momentum", "blur", "variance", "common_weakness")),
    "rule": ("rules", ("constant", "falling")),
}


def _part(slot: str, given: Any) -> Options:
    """Its function under `use`, beside its options."""
    module, names = PARTS[slot]
    part = given if isinstance(given, dict) else {"use": given}
    if (use := part.get("use")) in names:
        return part | {"use": f"pipeline_lib.attacks.parts.{module}:{use}"}
    if not (callable(use) or (isinstance(use, str) and ":" in use)):
        raise PerturblabError(
            f"`{slot}` takes {', '.join(names)} or file.py:function, alone or under `use` beside "
            f"its options (got {given!r})."
        )
    return part


def _parts(slot: str, given: Any) -> Options | list[Options]:
    if slot in ("objective", "rule"):
        return _part(slot, given)
    return [_part(slot, each) for each in (given if isinstance(given, list | tuple) else [given])]


def resolve(method: str, options: Options) -> tuple[str, Options]:
    """The function to call, and its options."""
    if method == "combined":
        options = {k: _parts(k, value) if k in PARTS else value for k, value in options.items()}
    if check_method(method) in BUILT_IN_ATTACKS or ":" in method:
        return BUILT_IN_ATTACKS.get(method, method), options
    if "eps" in options:
        raise PerturblabError(f"{method} is given `epsilon`. Take `eps` out of its options.")
    library, _, name = method.partition("/")
    return LIBRARIES[library], options | {"attack": name}


def parts_in(options: Options) -> Iterator[Options]:
    """Among the resolved options of `combined`."""
    for slot in PARTS:
        found = options.get(slot, [])
        yield from found if isinstance(found, list) else [found]


def storable(name: str) -> str:
    """As HDF5 takes it."""
    return re.sub(r"/|^\.$", "-", name)


def in_words(method: str, options: Options) -> str:
    """As captions name an attack."""
    listed = (
        f"{name} {value:.3g}"
        if isinstance(value, float)
        else f"{name} {json.dumps(value, ensure_ascii=False)}".replace('"', "")
        for name, value in options.items()
    )
    return f"{method} ({', '.join(listed)})" if options else method
