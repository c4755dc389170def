"""The types that settings are made of."""

import re
from collections.abc import Hashable
from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

T = TypeVar("T", bound=Hashable)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
    )


def _number(value: Any) -> Any:
    """YAML leaves `1e-3` and `8/255` as text, and `--config` leaves every nested number so."""
    if isinstance(value, list):
        return [_number(item) for item in value]
    if isinstance(value, str):
        with suppress(ValueError, ZeroDivisionError):
            return int(value) if re.fullmatch(r"-?\d+", value) else float(Fraction(value))
    return value


def _file_name(name: str) -> str:
    if not name.isprintable() or re.search(r"[/\\]|^\.|^\s*$", name) or len(name.encode()) > 100:
        raise ValueError("must be 1 to 100 bytes of text with no slash and no leading dot")
    return name


def _distinct(values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Precision = Literal["auto", "float32"]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0)]
Name = Annotated[str, AfterValidator(_file_name)]
Options = dict[str, Annotated[JsonValue, BeforeValidator(_number)]]
Sweep = Annotated[list[T], Field(min_length=1), AfterValidator(_distinct)]
