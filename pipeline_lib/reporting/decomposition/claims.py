"""The paper's qualitative claims, each tested on paired differences in this run."""

from collections.abc import Iterator

from pipeline_lib.decomposition.scores import Estimate, mean
from pipeline_lib.reporting.decomposition.results import GROUPS, Results
from pipeline_lib.reporting.tables import Claim
from pipeline_lib.storage import load_arrays

# "As well as" means within five points, and "most" means over half.
MARGIN, MOST = 0.05, 0.5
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


def _noise(r: Results, position: int) -> Iterator[Claim]:
    f, name = r[f"split {position}"].fooling, r.names[position]
    dx, nr, noise = (f(c, "held-out") for c in ("dx", "nr", "noise"))
    kept = f("noise", "original") - f("dx", "original") * MOST
    yield above(f"On held-out {name} models, nr transfers better than dx.", {"nr - dx": nr - dx})
    yield above(
        f"On held-out {name} models, noise transfers worse than dx.", {"dx - noise": dx - noise}
    )
    yield above(
        f"Noise keeps most of dx's effect on the original {name}.", {"noise - dx / 2": kept}
    )


def _recombination(r: Results) -> Iterator[Claim]:
    f, ratios = r["ratios"].fooling, sorted(r.study.sweeps.ratios)
    a, b = (mean(v[None]) for v in load_arrays(r.inputs["geometry"], "ab").values())
    evidence = f"a = {a.value:.3f}, b = {b.value:.3f}. The 95% interval of a - b must lie above 0."
    yield Claim("Most of dx is noise: a exceeds b.", (a - b).interval[0] > 0, evidence)

    def best(compare: dict[tuple[str, str], float]) -> Differences:
        """The ratio that comes closest to beating each rival on each group by the given amount."""
        options = [
            {
                f"{ratio:g}:1 - {rival}, {group}": (f(repr(ratio), group) - f(rival, group), bar)
                for (rival, group), bar in compare.items()
            }
            for ratio in ratios
        ]
        top = max(options, key=lambda o: min(d.interval[0] - bar for d, bar in o.values()))
        return {name: difference for name, (difference, _) in top.items()}

    pair = best({("dx", "original"): -MARGIN, ("dx", "held-out"): 0})
    kept, gained = (difference.interval[0] for difference in pair.values())
    yield Claim(
        "A recombination matches dx on the original and transfers better.",
        kept > -MARGIN and gained > 0,
        f"{_evidence(pair)}. The 95% intervals must lie above {-100 * MARGIN:g} and 0 points.",
    )
    everywhere = best({(rival, group): 0 for rival in ("dx", "nr") for group in GROUPS})
    yield above("A recombination beats both dx and nr on every group of models.", everywhere)
    if len(ratios) > 1:
        least, most = repr(ratios[0]), repr(ratios[-1])
        trade = {
            "gain on held-out": f(most, "held-out") - f(least, "held-out"),
            "loss on the original": f(least, "original") - f(most, "original"),
        }
        yield above("More weight on nr buys transfer at the original's expense.", trade)


def _architecture(r: Results) -> Iterator[Claim]:
    def preference(reading: str, component: str) -> Differences:
        return {
            name: r.side(reading, n, component, "held-out source")
            - r.side(reading, n, component, "held-out other")
            for n, name in enumerate(r.names)
        }

    own = "arch transfers better to held-out models of its own architecture than to others"
    if "table4" in r.study.wanted:
        yield above(f"{own}.", preference("joint", "arch"))
        yield alike("data transfers equally to every architecture.", preference("joint", "data"))
    if "table4_equation2" in r.study.wanted:
        yield above(f"With Equation 2 as printed, {own}.", preference("printed", "arch"))


def _ablations(r: Results) -> Iterator[Claim]:
    sweeps, wanted = r.study.sweeps, r.study.wanted

    def order(prefix: str, values: list[float] | list[int]) -> Differences:
        return {
            f"{a} - {b} at {value:g}": r[f"{prefix} {value!r}"].fooling(a, "held-out")
            - r[f"{prefix} {value!r}"].fooling(b, "held-out")
            for value in values
            if value
            for a, b in (("nr", "dx"), ("dx", "noise"))
        }

    if "table5" in wanted:
        gaps = {alpha: r.gap("alphas", repr(alpha)).value for alpha in sweeps.alphas}
        peak = max(gaps, key=gaps.__getitem__)
        evidence = f"The gap peaks at alpha {peak:g}, with {100 * gaps[peak]:.1f} points."
        claim = "The gap between original and ensemble is widest near orthogonality."
        yield Claim(claim, 0.8 <= peak <= 1.2, f"{evidence} The peak must lie from 0.8 to 1.2.")
        claim = "The widest gap lies past exact orthogonality, at an alpha above 1."
        yield Claim(claim, peak > 1, evidence)
    ordered = "On held-out models nr beats dx and dx beats noise at every"
    if "table6" in wanted and any(sweeps.epsilons):
        yield above(f"{ordered} epsilon.", order("epsilon", sweeps.epsilons))
    if "table7" in wanted:
        yield above(f"{ordered} number of iterations.", order("iterations", sweeps.iterations))
    if "table8" in wanted and len(counts := sweeps.model_counts) > 1:
        few, many = (
            r[f"models {n}"].fooling("noise", "held-out") for n in (min(counts), max(counts))
        )
        change = {f"noise on held-out models, {min(counts)} - {max(counts)} models": few - many}
        yield above("More models isolate noise better.", change)


def claims(r: Results) -> list[Claim]:
    found = [c for n in (0, 1) if f"table{n + 1}" in r.study.wanted for c in _noise(r, n)]
    if "table3" in r.study.wanted:
        found += _recombination(r)
    return [*found, *_architecture(r), *_ablations(r)]
