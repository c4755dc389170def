"""Tables, claims, figures and pages."""

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"
