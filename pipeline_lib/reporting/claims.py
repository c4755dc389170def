"""Whether a run bears out a claim of its source, contradicts it, or cannot tell."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["holds", "contradicted", "undecided"]
Interval = tuple[float, float]
# The chance of a wrong verdict that a claim's intervals allow, all of them together.
MISS = 0.05
MOST_SHOWN = 4


@dataclass(frozen=True)
class Claim:
    claim: str
    verdict: Verdict
    evidence: str
    table: str
    """The id of the table that it is shown beside."""


@dataclass(frozen=True)
class Condition:
    """A measured quantity, and where a claim needs it to lie."""

    name: str
    value: float
    interval: Callable[[float], Interval]
    """From the chance that it misses the true value. Its ends are NaN if there is none."""
    above: float = -math.inf
    below: float = math.inf
    written: str = "+.3f"

    def room(self, miss: float) -> float:
        """Positive if the whole interval lies where it must."""
        low, high = self.interval(miss)
        return -math.inf if math.isnan(low) else min(low - self.above, self.below - high)

    def is_refuted(self, miss: float) -> bool:
        low, high = self.interval(miss)
        return high < self.above or low > self.below

    def in_words(self, miss: float) -> str:
        value, low, high = (format(x, self.written) for x in (self.value, *self.interval(miss)))
        found = f"{value} (no interval)" if "nan" in low else f"{value} [{low}, {high}]"
        bars = {"above": self.above, "below": self.below}
        needed = " and ".join(f"{side} {bar:g}" for side, bar in bars.items() if math.isfinite(bar))
        return f"{self.name} is {found}, and must be {needed}."


def _evidence(shown: Sequence[Condition], *, among: int, comparisons: int) -> str:
    miss, lines = MISS / comparisons, []
    if len(shown) > MOST_SHOWN:
        shown = sorted(shown, key=lambda condition: condition.room(miss))[:2]
    if len(shown) < among:
        lines.append(f"Of {among} conditions, those that decide it:")
    lines += [condition.in_words(miss) for condition in shown]
    if comparisons > 1:
        lines.append(f"The 95% intervals are widened for a choice among {comparisons}.")
    return " ".join(lines)


def judge(claim: str, *ways: Sequence[Condition], table: str) -> Claim:
    """It holds if all conditions of one of the `ways` do. It is contradicted if each way has a
    condition that is refuted. Either choice, of a way or of a condition, widens the intervals."""

    def room(way: Sequence[Condition]) -> float:
        return min(condition.room(MISS / len(ways)) for condition in way)

    def refuted(way: Sequence[Condition]) -> list[Condition]:
        return [condition for condition in way if condition.is_refuted(MISS / len(way))]

    best = max(ways, key=room)
    if all(map(refuted, ways)):
        evidence = _evidence(refuted(best), among=len(best), comparisons=len(best))
        others = f" None of the {len(ways)} candidates meets them all." * (len(ways) > 1)
        return Claim(claim, "contradicted", evidence + others, table)
    evidence = _evidence(best, among=len(best), comparisons=len(ways))
    if room(best) > 0:
        return Claim(claim, "holds", evidence, table)
    if any(condition.is_refuted(MISS / len(ways)) for condition in best):
        evidence += " That is too little to contradict it, with so many comparisons."
    return Claim(claim, "undecided", evidence, table)
