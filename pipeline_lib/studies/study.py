"""What the workflow needs to know of a study."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from pipeline_lib.data.specs import Source
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.settings import Compute, Section


@dataclass(frozen=True)
class Outputs:
    rendered: Artifact
    """A folder of tables, and for the whole study also its figures and claims."""
    source: Source
    files: dict[str, Artifact] = field(default_factory=dict)
    """Artifacts that are copied to `results/<name>/`, by their path there."""
    notices: dict[str, str] = field(default_factory=dict)
    """By step, what to tell the user before a job of that step runs."""


@dataclass(frozen=True)
class Study:
    name: str
    """Of its config section, its target and its rules file."""
    settings: type[Section]
    table_ids: Collection[str]
    plan: Callable[[Graph, Any, Compute, str | None], Outputs]
    """From an instance of `settings`: all of the study, or only the table with the given id."""
    is_added_by_section: bool = False
    """Whether a section in the config adds it to `studies`."""
