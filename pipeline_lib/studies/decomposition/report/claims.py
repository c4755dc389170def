"""The paper's qualitative claims, each tested on paired differences in this run."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from pipeline_lib.attacks.scores import Estimate
from pipeline_lib.reporting.claims import Claim, Condition, judge
from pipeline_lib.studies.decomposition.report.results import Estimates, Results

# "As well as" means within five points, and "most" means over half.
MARGIN, MOST = 5, 0.5
NEAR_ORTHOGONAL = (0.8, 1.2)
PREFERS_ITS_OWN = "arch transfers better to held-out models of its own architecture than to others"
# A claim in words, and the ways in which it can hold.
Case = tuple[str, list[list[Condition]]]


def points(name: str, difference: Estimate, above: float = 0, below: float = math.inf) -> Condition:
    scaled = difference * 100
    return Condition(name, scaled.value, scaled.interval_missing, above, below, written="+.1f")


def _rows(table: Estimates, *leaving_out: str) -> list[str]:
    """The labels down the side of a table."""
    return [row for row in dict.fromkeys(labels[0] for labels in table) if row not in leaving_out]


def _noise(table: Estimates, name: str) -> Iterator[Case]:
    dx, nr, noise = (table[row, "held-out"] for row in ("dx", "nr", "noise"))
    kept = table["noise", "original"] - table["dx", "original"] * MOST
    yield f"On held-out {name} models, nr transfers better than dx.", [[points("nr - dx", nr - dx)]]
    yield (
        f"On held-out {name} models, noise transfers worse than dx.",
        [[points("dx - noise", dx - noise)]],
    )
    yield (
        f"Noise keeps most of dx's effect on the original {name}.",
        [[points("noise - dx / 2", kept)]],
    )


def _coefficients(table: Estimates) -> Iterator[Case]:
    lead = table["a", "mean"] - table["b", "mean"]
    condition = Condition("a - b", lead.value, lead.interval_missing, above=0)
    yield "Most of dx is noise: a exceeds b.", [[condition]]


def _recombinations(table: Estimates) -> Iterator[Case]:
    rising = _rows(table, "dx", "nr")[::-1]

    def lead(ratio: str, rival: str, group: str, above: float = 0) -> Condition:
        difference = table[ratio, group] - table[rival, group]
        return points(f"{ratio} - {rival} ({group})", difference, above)

    yield (
        "A recombination matches dx on the original and transfers better.",
        [[lead(r, "dx", "original", -MARGIN), lead(r, "dx", "held-out")] for r in rising],
    )
    groups = ("original", "ensemble", "held-out")
    yield (
        "A recombination beats both dx and nr on every group of models.",
        [[lead(r, rival, group) for rival in ("dx", "nr") for group in groups] for r in rising],
    )
    if len(rising) > 1:
        least, most = rising[0], rising[-1]
        yield (
            "More weight on nr buys transfer at the original's expense.",
            [[lead(most, least, "held-out"), lead(least, most, "original")]],
        )


def _preference(
    table: Estimates, part: str, above: float = 0, below: float = math.inf
) -> list[Condition]:
    return [
        points(
            f"own - other ({source})",
            table[source, part, "held-out source"] - table[source, part, "held-out other"],
            above=above,
            below=below,
        )
        for source in _rows(table)
    ]


def _architectures(table: Estimates) -> Iterator[Case]:
    yield f"{PREFERS_ITS_OWN}.", [_preference(table, "arch")]
    alike = _preference(table, "data", above=-MARGIN, below=MARGIN)
    yield "data transfers equally to every architecture.", [alike]


def _architectures_as_printed(table: Estimates) -> Iterator[Case]:
    yield f"With Equation 2 as printed, {PREFERS_ITS_OWN}.", [_preference(table, "arch")]


def _alphas(table: Estimates) -> Iterator[Case]:
    gaps = {float(row): table[row, "difference"] for row in _rows(table, "dx", "nr")}
    low, high = NEAR_ORTHOGONAL
    peaks = {
        f"The gap between original and ensemble is widest near orthogonality, at an alpha from "
        f"{low:g} to {high:g}.": [alpha for alpha in gaps if low <= alpha <= high],
        "The widest gap lies past exact orthogonality, at an alpha above 1.": [
            alpha for alpha in gaps if alpha > 1
        ],
    }

    def wider(alpha: float, other: float) -> Condition:
        return points(f"The gap at {alpha:g} less that at {other:g}", gaps[alpha] - gaps[other])

    for claim, inside in peaks.items():
        if inside and (outside := [alpha for alpha in gaps if alpha not in inside]):
            yield claim, [[wider(alpha, other) for other in outside] for alpha in inside]


def _order_holds(table: Estimates, swept: str) -> Iterator[Case]:
    conditions = [
        points(f"{a} - {b} at {row}", table[row, a, "held-out"] - table[row, b, "held-out"])
        for row in _rows(table, "0")
        for a, b in (("nr", "dx"), ("dx", "noise"))
    ]
    if conditions:
        yield f"On held-out models nr beats dx and dx beats noise at every {swept}.", [conditions]


def _model_counts(table: Estimates) -> Iterator[Case]:
    if len(counts := sorted(_rows(table), key=float)) > 1:
        few, many = counts[0], counts[-1]
        change = table[few, "noise", "held-out"] - table[many, "noise", "held-out"]
        name = f"noise on held-out models, from {few} models less from {many},"
        yield "More models isolate noise better.", [[points(name, change)]]


def claims(results: Results, first_networks: list[str]) -> list[Claim]:
    """Each rests on one table, and is tested if the run has that table."""
    by_table: dict[str, Callable[[Estimates], Iterator[Case]]] = {
        "table1": partial(_noise, name=first_networks[0]),
        "table2": partial(_noise, name=first_networks[-1]),
        "coefficients": _coefficients,
        "table3": _recombinations,
        "table4": _architectures,
        "table4_equation2": _architectures_as_printed,
        "table5": _alphas,
        "table6": partial(_order_holds, swept="epsilon"),
        "table7": partial(_order_holds, swept="number of iterations"),
        "table8": _model_counts,
    }
    return [
        judge(claim, *ways, table=id)
        for id, cases in by_table.items()
        if id in results.declared
        for claim, ways in cases(results.estimates(id))
    ]
