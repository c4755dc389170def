"""The types that settings are made of."""

import math
import re
from collections.abc import Hashable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

T = TypeVar("T", bound=Hashable)
DECIMAL = r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Unquoted(str):
    """A value as it was typed. Its setting decides whether `1.10` is a number or a name."""


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: Any) -> Any:
        """A key with nothing after it stands for its default, if that is a section or is empty."""
        if not isinstance(given, dict):
            return given
        may_be_empty = {
            name
            for name, field in cls.model_fields.items()
            if isinstance(field.default, Section) or field.default in ("", [], {})
        }
        return {k: v for k, v in given.items() if v is not None or k not in may_be_empty}


def _quotient(value: Any, mark: str = "/") -> Any:
    """The value of text such as `8/255`. Anything else is left as it is."""
    pattern = rf"\s*({DECIMAL})\s*{mark}\s*({DECIMAL})\s*"
    if not isinstance(value, str) or not (match := re.fullmatch(pattern, value)):
        return value
    if not float(match[2]):
        raise ValueError("divides by zero")
    return float(match[1]) / float(match[2])


def _ratio(value: Any) -> Any:
    return _quotient(value, "[/:]")


def _option(value: Any) -> Any:
    """Options have no declared type, so an unquoted one is what it looks like."""
    if isinstance(value, list):
        return [_option(item) for item in value]
    if isinstance(value, dict):
        return {key: _option(item) for key, item in value.items()}
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in TRUTHS:
        return TRUTHS[value.lower()]
    if re.fullmatch(r"[-+]?\d[\d_]*", value):
        return int(value)
    if re.fullmatch(r"0x[\da-fA-F]+|0o[0-7]+", value):
        return int(value, 0)
    if re.fullmatch(r"[-+]?\.(inf|nan)", value.lower()):
        number = math.inf
    else:
        number = float(value) if re.fullmatch(DECIMAL, value) else _quotient(str(value))
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError("must be a finite number")
    return number


def _file_name(name: str) -> str:
    if not name.isprintable() or re.search(r"[/\\]|^\.|^\s*$", name) or len(name.encode()) > 100:
        raise ValueError("must be 1 to 100 bytes of text with no slash and no leading dot")
    return name


def _distinct(values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


def _square(size: Any) -> Any:
    return (size, size) if isinstance(size, str | int) else size


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Number = Annotated[float, BeforeValidator(_quotient)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_quotient)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_quotient)]
Ratio = Annotated[float, Field(gt=0), BeforeValidator(_ratio)]
Count = Annotated[int, Field(ge=1, le=10**9)]
# Each of these is a job or more, and all jobs are planned before the first one starts.
JobCount = Annotated[int, Field(ge=1, le=1000)]
Width = Annotated[int, Field(ge=1, le=2**16)]
Side = Annotated[int, Field(ge=1, le=8192)]
ImageSize = Annotated[tuple[Side, Side] | None, BeforeValidator(_square)]
Seed = Annotated[int, Field(ge=0)]
Name = Annotated[str, AfterValidator(_file_name)]
Options = dict[str, Annotated[JsonValue, BeforeValidator(_option)]]
# One value may stand for a list of one.
Several = Annotated[list[T], BeforeValidator(_listed)]
Distinct = Annotated[
    list[T], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_distinct)
]
Sweep = Annotated[Distinct[T], Field(max_length=100)]
Precision = Literal["auto", "float32"]
Device = Literal["auto", "cpu", "cuda"]


class Compute(Section):
    device: Device = "auto"
    """Where image models run. `auto` takes the GPUs if there are any, and stops if they fail."""
    precision: Precision = "auto"
    """`auto` trains classifiers and attacks images in 16 bits where the hardware has them."""
    compile: bool = True
    """On a GPU, compile long trainings. With no C compiler they run uncompiled."""
    jobs_per_gpu: JobCount = 2
    """Local jobs that share one GPU."""
