"""Where a run's settings differ from the published ones."""

from typing import Any

from pipeline_lib.config.base import Section


def departures(study: Section, data: str, ignored: set[str]) -> list[str]:
    """`study.data` holds the data's name, and `data` the name of the source's."""

    def differences(ours: Any, theirs: Any, key: str) -> list[str]:
        if isinstance(ours, dict):
            return [d for k in ours for d in differences(ours[k], theirs.get(k), f"{key}{k}.")]
        return [key.rstrip(".")] if ours != theirs else []

    published = type(study)().model_dump(exclude=ignored) | {"data": data}
    return differences(study.model_dump(exclude=ignored), published, "")
