"""Validated settings. Unknown keys are errors, and every default is the published setting."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError, field_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from pipeline_lib.config.base import Count, Name, Precision, Section
from pipeline_lib.config.decomposition import Architecture, Decomposition
from pipeline_lib.config.membership import Membership
from pipeline_lib.errors import PerturblabError


class Compute(Section):
    precision: Precision = "auto"
    """`auto` trains and attacks image models in 16 bits where the hardware does so natively."""
    compile: bool = True
    """On a GPU, compile long trainings. It needs Triton and a C compiler."""
    jobs_per_gpu: Count = 2
    """Local jobs that share one GPU."""


class Config(Section):
    name: Name = "paper"
    """Results go to `results/<name>/`."""
    compute: Compute = Compute()
    decomposition: Decomposition = Decomposition()
    membership: Membership = Membership()

    @field_validator("name")
    @classmethod
    def _not_the_cache(cls, name: str) -> str:
        if name.casefold() == "cache":
            raise ValueError("is taken by the cache")
        return name


def fields(section: type[Section] = Config, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every key by its dotted name, with its description, inherited if need be."""
    for name, field in section.model_fields.items():
        bases = (base for base in section.__mro__ if name in getattr(base, "model_fields", ()))
        described = (base.model_fields[name].description for base in bases)  # type: ignore[attr-defined]
        yield (
            prefix + name,
            FieldInfo(
                default=field.get_default(call_default_factory=True),
                description=next(filter(None, described), None),
            ),
        )
        if isinstance(field.default, Section):
            yield from fields(type(field.default), f"{prefix}{name}.")
        elif name == "architectures":
            yield from fields(Architecture, f"{prefix}{name}.")


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        named = ".".join(part for part in problem["loc"] if isinstance(part, str))
        close = difflib.get_close_matches(named, dict(fields()), 1)
        return f"{key} is not a setting." + (f" Did you mean {close[0]}?" if close else "")
    given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r})"
    return f"{key}: {problem['msg'].removeprefix('Value error, ')}{given}."


def validate(raw: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        raise PerturblabError("Bad config: " + " ".join(map(_explain, error.errors()))) from None
