"""Where a run's settings differ from the published ones."""

from typing import Any

from pipeline_lib.settings import Section


def _differences(ours: Any, theirs: Any, key: str) -> list[str]:
    if isinstance(ours, dict):
        return [d for k in ours for d in _differences(ours[k], theirs.get(k), f"{key}{k}.")]
    return [key.rstrip(".")] if ours != theirs else []


def departures(settings: Section, *, same_data: bool, ignored: set[str]) -> list[str]:
    """The keys that differ from their defaults. Data are compared by content, not by their key."""
    ours, published = (
        s.model_dump(exclude={"data", *ignored}) for s in (settings, type(settings)())
    )
    return ["data"] * (not same_data) + _differences(ours, published, "")
