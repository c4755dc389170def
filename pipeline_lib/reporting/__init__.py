"""Renders tables, figures and pages. It knows no study."""

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"
