"""Self-contained HTML."""

import base64
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline_lib.reporting import TEMPLATES

_pages = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters["inline"] = lambda png: "data:image/png;base64," + base64.b64encode(png).decode()


def render(template: str, **values: Any) -> str:
    return _pages.get_template(template).render(values)
