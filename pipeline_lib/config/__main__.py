"""Prints the configuration page: `python -m pipeline_lib.config > docs/configuration.md`."""

import json
from itertools import groupby

from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

from pipeline_lib.config import fields
from pipeline_lib.settings import Section

INTRODUCTION = """\
# Configuration

<!-- Made by `python -m pipeline_lib.config`. Edit the docstrings of the settings. -->

Settings come from the defaults below, then `config.yaml`, then each `--configfile` in order.
Mappings are merged and lists are replaced. An unknown key is an error. Paths are relative to the
folder that you run in. On the command line, write `--config 'membership={repeats: 3}'`.

- Each value is read as what its key takes, so `name: 1.10` and `classes: [no, yes]` are text. Where
  a key takes a fraction, `8/255` and `1e-3` work. One value can stand for a list of one.
- `options` have no declared types. There a quoted value is text. An unquoted one is a number or a
  fraction if it looks like one, and `true`, `false`, `yes`, `no`, `on` and `off` are truth values.
- A key that is given twice is an error. A section with nothing in it changes nothing.
- Limits: 20 architectures of 1,000 models each, 100 values in a sweep, 100 repeats, 1,024
  references, and 50 victims or attacks."""


def _row(key: str, field: FieldInfo, has_keys: bool) -> str:
    default = field.default
    if has_keys and default is None:
        shown = "not set"
    elif isinstance(default, list) and any(isinstance(each, Section) for each in default):
        shown = "as in `config.yaml`"
    else:
        shown = "required" if default is PydanticUndefined else f"`{json.dumps(default)}`"
    return f"| `{key.rpartition('.')[2]}` | {shown} | {field.description} |"


def main() -> None:
    described, first_with = dict(fields()), dict[str, str]()
    keys = [key for key, field in described.items() if not isinstance(field.default, Section)]
    sections = list(dict.fromkeys(key.rpartition(".")[0] for key in keys))
    keys.sort(key=lambda key: sections.index(key.rpartition(".")[0]))
    print(INTRODUCTION)
    for section, members in groupby(keys, lambda key: key.rpartition(".")[0]):
        print(f"\n## `{section}`\n" if section else "\n## Top level\n")
        if section and described[section].description:
            print(f"{described[section].description}\n")
        rows = "\n".join(_row(key, described[key], key in sections) for key in members)
        if (first := first_with.setdefault(rows, section)) != section:
            print(f"The keys and defaults are those of `{first}`.")
        else:
            print(f"| Key | Default | Meaning |\n| --- | --- | --- |\n{rows}")


main()
