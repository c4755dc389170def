"""Reads config files and `--config` entries.

Snakemake reads them too, but by the rules of YAML 1.1, where `2:1` is 121, and it takes the last of
two equal keys in silence. Here every value stays text until its setting says what it is.
"""

import json
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from pipeline_lib.errors import PerturblabError
from pipeline_lib.settings import Unquoted

BASE = Path("config.yaml")
RESOLVED_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")
UNQUOTED_TAG = "tag:perturblab,unquoted"


class _Loader(yaml.SafeLoader):
    yaml_constructors: ClassVar = yaml.SafeLoader.yaml_constructors | {  # type: ignore[misc]
        UNQUOTED_TAG: lambda _, node: Unquoted(node.value)
    }

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        unquoted = kind is yaml.ScalarNode and implicit[0]
        return UNQUOTED_TAG if unquoted and tag not in RESOLVED_TAGS else tag

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, lines = super().compose_mapping_node(anchor), dict[str, int]()
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise PerturblabError(f"`{name}` is given twice, on lines {lines[name]} and {line}")
            lines[name] = line
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PerturblabError(f"`{twice[0]}` is given twice")
    return dict(pairs)


def _parse(text: str | bytes, source: str, is_json: bool = False) -> Any:
    try:
        if is_json:
            return json.loads(text, object_pairs_hook=_unique_keys)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise PerturblabError(f"Cannot read {source}, line {line}: {error.problem}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise PerturblabError(f"Cannot read {source}: {error}.") from error


def read_file(path: Path) -> dict[str, Any]:
    content = _parse(path.read_bytes(), str(path), is_json=path.suffix.lower() == ".json") or {}
    if not isinstance(content, dict):
        raise PerturblabError(f"{path} must hold keys and their values.")
    return content


def read_entry(entry: str) -> dict[str, Any]:
    """One `key=value` of `--config`."""
    key, _, value = entry.partition("=")
    return {key: _parse(value, f"--config {key}")}


def merged(base: Any, overlay: Any) -> Any:
    """Mappings are merged, and an empty section changes nothing. Anything else is replaced."""
    if not isinstance(base, dict) or not isinstance(overlay, dict | None):
        return overlay
    return base | {key: merged(base.get(key), value) for key, value in (overlay or {}).items()}


def read_layers(
    files: Iterable[Path] = (), entries: Iterable[str] = (), with_base: bool = True
) -> dict[str, Any]:
    """config.yaml if there is one, then `files`, then `entries`, each on top of the last."""
    base = [BASE] if with_base and BASE.exists() else []
    config: dict[str, Any] = {}
    for layer in [*map(read_file, [*base, *files]), *map(read_entry, entries)]:
        config = merged(config, layer)
    return config
