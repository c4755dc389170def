"""The whole config. Unknown keys are errors, and every default is the published setting."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import ValidationError, create_model, field_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from pipeline_lib.errors import PerturblabError
from pipeline_lib.settings import Compute, Distinct, Name, Section
from pipeline_lib.studies.registry import STUDIES


class Config(Section):
    """`validate` adds a section for each study."""

    name: Name = "paper"
    """Results go to `results/<name>/`."""
    studies: Distinct[str] = ["decomposition", "membership"]
    """What a run with no target makes. A `transfer` or `privacy` section adds its study."""
    compute: Compute = Compute()

    @property
    def default_studies(self) -> list[str]:
        optional = [name for name, study in STUDIES.items() if study.is_added_by_section]
        added = [name for name in optional if name in self.model_fields_set]
        return list(dict.fromkeys([*self.studies, *added]))

    def section(self, study: str) -> Section:
        return getattr(self, study)

    @field_validator("name")
    @classmethod
    def _not_the_cache(cls, name: str) -> str:
        if name.casefold() == "cache":
            raise ValueError("is taken by the cache")
        return name

    @field_validator("studies")
    @classmethod
    def _known(cls, studies: list[str]) -> list[str]:
        if not set(studies) <= STUDIES.keys():
            raise ValueError(f"the studies are {', '.join(STUDIES)}")
        return studies


_SECTIONS: dict[str, Any] = {name: (s.settings, s.settings()) for name, s in STUDIES.items()}
_WithStudies = create_model("Config", __base__=Config, **_SECTIONS)


def fields(
    section: type[Section] = _WithStudies, prefix: str = ""
) -> Iterator[tuple[str, FieldInfo]]:
    """Every key by its dotted name, with its description, inherited if need be."""
    for name, field in section.model_fields.items():
        bases = [base for base in section.__mro__ if issubclass(base, Section)]
        inherited = [base.model_fields[name] for base in bases if name in base.model_fields]
        description = next((each.description for each in inherited if each.description), None)
        yield prefix + name, FieldInfo(default=field.default, description=description)
        for kind in (field.annotation, *get_args(field.annotation)):
            if Section in getattr(kind, "__mro__", ()):
                yield from fields(kind, f"{prefix}{name}.")  # type: ignore[arg-type]


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        named = ".".join(part for part in problem["loc"] if isinstance(part, str))
        close = difflib.get_close_matches(named, dict(fields()), 1)
        return f"{key} is not a setting." + (f" Did you mean {close[0]}?" if close else "")
    given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.80})"
    return f"{key}: {problem['msg'].removeprefix('Value error, ')}{given}."


def validate(raw: Mapping[str, Any]) -> Config:
    try:
        return _WithStudies.model_validate(raw)
    except ValidationError as error:
        problems = dict.fromkeys(map(_explain, error.errors()))
        raise PerturblabError("Bad config: " + " ".join(problems)) from None
