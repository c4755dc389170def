"""Fills the templates, with an escape for each of their formats."""

import base64
import re
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from pipeline_lib.reporting import TEMPLATES

LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
}


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", text)


def latex_text(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in text)


def inline_png(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


_templates = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"md": markdown_text, "tex": latex_text, "inline": inline_png}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values).rstrip() + "\n"
