"""Loads an attack function, with its parts."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from pipeline_lib.attacks.loop import combined
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.plugins import Plugin

Method = Callable[[Problem], Tensor]


def _loaded(value: Any) -> Any:
    if isinstance(value, list):
        return [_loaded(each) for each in value]
    if not isinstance(value, dict):
        return value
    use, options = value["use"], {name: value[name] for name in value if name != "use"}
    return partial(use if callable(use) else Plugin.find(use).load(), **options)


def assemble(reference: str, options: dict[str, Any]) -> Method:
    """From what `naming.resolve` gives."""
    if (function := Plugin.find(reference).load()) is combined:
        options = {name: _loaded(value) for name, value in options.items()}
    return partial(function, **options)
