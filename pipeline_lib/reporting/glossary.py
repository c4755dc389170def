"""Explains each of a study's terms once, where a reader first meets it."""

import re
from collections.abc import Mapping


class Glossary:
    def __init__(self, terms: Mapping[str, str]) -> None:
        """`terms` has a sentence for each pattern, which matches whole words."""
        self._unexplained = dict(terms)

    def new_in(self, *texts: str) -> list[str]:
        text = " ".join(texts)
        found = [each for each in self._unexplained if re.search(rf"\b({each})\b", text)]
        return [self._unexplained.pop(pattern) for pattern in found]
