"""The paper's qualitative claims, each tested on paired differences in this run."""

from collections.abc import Callable, Iterator
from functools import partial

from pipeline_lib.attacks.scores import Estimate
from pipeline_lib.reporting.tables import Claim
from pipeline_lib.studies.decomposition.report.results import Estimates, Results

# "As well as" means within five points, and "most" means over half.
MARGIN, MOST = 0.05, 0.5
PREFERS_ITS_OWN = "arch transfers better to held-out models of its own architecture than to others"
Differences = dict[str, Estimate]


def _evidence(differences: Differences) -> str:
    return "; ".join(
        f"{name}: {100 * d.value:+.1f} [{100 * d.interval[0]:+.1f}, {100 * d.interval[1]:+.1f}]"
        for name, d in differences.items()
    )


def above(claim: str, differences: Differences, bar: float = 0.0) -> Claim:
    holds = all(difference.interval[0] > bar for difference in differences.values())
    rule = f"Each 95% interval must lie above {100 * bar:g} points."
    return Claim(claim, holds, f"{_evidence(differences)}. {rule}")


def alike(claim: str, differences: Differences) -> Claim:
    holds = all(max(map(abs, d.interval)) < MARGIN for d in differences.values())
    rule = f"Each 95% interval must lie within {100 * MARGIN:g} points of 0."
    return Claim(claim, holds, f"{_evidence(differences)}. {rule}")


def _rows(table: Estimates, *leaving_out: str) -> list[str]:
    """The labels down the side of a table."""
    return [row for row in dict.fromkeys(labels[0] for labels in table) if row not in leaving_out]


def _noise(table: Estimates, name: str) -> Iterator[Claim]:
    dx, nr, noise = (table[row, "held-out"] for row in ("dx", "nr", "noise"))
    kept = table["noise", "original"] - table["dx", "original"] * MOST
    yield above(f"On held-out {name} models, nr transfers better than dx.", {"nr - dx": nr - dx})
    yield above(
        f"On held-out {name} models, noise transfers worse than dx.", {"dx - noise": dx - noise}
    )
    yield above(
        f"Noise keeps most of dx's effect on the original {name}.", {"noise - dx / 2": kept}
    )


def _coefficients(table: Estimates) -> Iterator[Claim]:
    a, b = table["a", "mean"], table["b", "mean"]
    evidence = f"a = {a.value:.3f}, b = {b.value:.3f}. The 95% interval of a - b must lie above 0."
    yield Claim("Most of dx is noise: a exceeds b.", (a - b).interval[0] > 0, evidence)


def _recombinations(table: Estimates) -> Iterator[Claim]:
    rising = _rows(table, "dx", "nr")[::-1]

    def best(bars: dict[tuple[str, str], float]) -> Differences:
        """The ratio that comes closest to beating each rival on each group by the given amount."""

        def margin(ratio: str) -> float:
            return min(
                (table[ratio, group] - table[rival, group]).interval[0] - bar
                for (rival, group), bar in bars.items()
            )

        top = max(rising, key=margin)
        return {
            f"{top} - {rival}, {group}": table[top, group] - table[rival, group]
            for rival, group in bars
        }

    pair = best({("dx", "original"): -MARGIN, ("dx", "held-out"): 0})
    kept, gained = (difference.interval[0] for difference in pair.values())
    yield Claim(
        "A recombination matches dx on the original and transfers better.",
        kept > -MARGIN and gained > 0,
        f"{_evidence(pair)}. The 95% intervals must lie above {-100 * MARGIN:g} and 0 points.",
    )
    groups = ("original", "ensemble", "held-out")
    everywhere = best({(rival, group): 0 for rival in ("dx", "nr") for group in groups})
    yield above("A recombination beats both dx and nr on every group of models.", everywhere)
    if len(rising) > 1:
        least, most = rising[0], rising[-1]
        trade = {
            "gain on held-out": table[most, "held-out"] - table[least, "held-out"],
            "loss on the original": table[least, "original"] - table[most, "original"],
        }
        yield above("More weight on nr buys transfer at the original's expense.", trade)


def _preference(table: Estimates, component: str) -> Differences:
    return {
        source: table[source, component, "held-out source"]
        - table[source, component, "held-out other"]
        for source in _rows(table)
    }


def _architectures(table: Estimates) -> Iterator[Claim]:
    yield above(f"{PREFERS_ITS_OWN}.", _preference(table, "arch"))
    yield alike("data transfers equally to every architecture.", _preference(table, "data"))


def _architectures_as_printed(table: Estimates) -> Iterator[Claim]:
    yield above(f"With Equation 2 as printed, {PREFERS_ITS_OWN}.", _preference(table, "arch"))


def _alphas(table: Estimates) -> Iterator[Claim]:
    gaps = {float(row): table[row, "difference"].value for row in _rows(table, "dx", "nr")}
    peak = max(gaps, key=gaps.__getitem__)
    evidence = f"The gap peaks at alpha {peak:g}, with {100 * gaps[peak]:.1f} points."
    claim = "The gap between original and ensemble is widest near orthogonality."
    yield Claim(claim, 0.8 <= peak <= 1.2, f"{evidence} The peak must lie from 0.8 to 1.2.")
    claim = "The widest gap lies past exact orthogonality, at an alpha above 1."
    yield Claim(claim, peak > 1, evidence)


def _order_holds(table: Estimates, swept: str) -> Iterator[Claim]:
    differences = {
        f"{a} - {b} at {row}": table[row, a, "held-out"] - table[row, b, "held-out"]
        for row in _rows(table, "0")
        for a, b in (("nr", "dx"), ("dx", "noise"))
    }
    if differences:
        claim = f"On held-out models nr beats dx and dx beats noise at every {swept}."
        yield above(claim, differences)


def _model_counts(table: Estimates) -> Iterator[Claim]:
    if len(counts := sorted(_rows(table), key=float)) > 1:
        few, many = counts[0], counts[-1]
        change = table[few, "noise", "held-out"] - table[many, "noise", "held-out"]
        name = f"noise on held-out models, {few} - {many} models"
        yield above("More models isolate noise better.", {name: change})


def claims(results: Results, first_networks: list[str]) -> list[Claim]:
    """Each rests on one table, and is tested if the run has that table."""
    by_table: dict[str, Callable[[Estimates], Iterator[Claim]]] = {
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
        claim
        for id, test in by_table.items()
        if id in results.declared
        for claim in test(results.estimates(id))
    ]
