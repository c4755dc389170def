"""Which run fills each cell of the slides' tables."""

from dataclasses import dataclass, replace
from typing import Any

from pipeline_lib.config.membership import Membership
from pipeline_lib.membership.recipe import Recipe

VARIANTS = {
    "None": "none",
    "Linear": "linear",
    "Non-Linear": "network",
    "Const Vec": "vector",
    "Const Scaler": "scalar",
}
READINGS: dict[str, dict[str, Any]] = {
    "logistic, tuned": {"f": "logistic", "tuned": True},
    "logistic, no shadow": {"f": "logistic", "tuned": True, "pretrained": False},
    "network, frozen": {"f": "network", "tuned": False},
    "network, tuned": {"f": "network", "tuned": True},
}


@dataclass(frozen=True)
class Cell:
    keys: dict[str, str]
    recipe: Recipe
    budget: float
    vote: bool = False


def repeats_of(table: str, study: Membership) -> int:
    return (
        min(study.repeats, study.reading_repeats) if table == "attack_readings" else study.repeats
    )


def cells_by_table(study: Membership) -> dict[str, list[Cell]]:
    def recipe(p: Any, z: Any, **rest: Any) -> Recipe:
        f: dict[str, Any] = {"f": study.smoothing.classifier, "tuned": study.smoothing.tuned}
        return Recipe(p, "ones" if p == "none" else z, **f | rest)

    def row(keys: dict[str, str], run: Recipe, vote: bool = False) -> list[Cell]:
        return [Cell({"budget": f"{b:g}"} | keys, run, b, vote) for b in study.budgets]

    def variants(z: str, names: Any = VARIANTS, **rest: Any) -> list[Cell]:
        runs = {name: recipe(VARIANTS[name], z, **rest) for name in names}
        return [cell for name, run in runs.items() for cell in row({"variant": name}, run)]

    def scales(z: str, powers: Any = study.scales.tables, **rest: Any) -> list[Cell]:
        runs = [recipe("fixed", z, scale=0.8**k, **rest) for k in sorted(powers)]
        return [cell for run in runs for cell in row({"scale": f"{run.scale:.3g}"}, run)]

    def remedies(run: Recipe) -> list[Cell]:
        augmented = replace(run, augment=True)
        return [
            *row({"variant": "Augment"}, augmented),
            *row({"variant": "One-Hot"}, run, vote=True),
            *row({"variant": "Augment + One-Hot"}, augmented, vote=True),
        ]

    constants = ["None", "Const Vec", "Const Scaler"]
    return {
        "exp1_randomized": variants("single", constants),
        "exp1_deterministic": variants("ones", constants),
        "exp2_randomized": variants("single"),
        "exp2_deterministic": variants("ones"),
        "exp3_scales": scales("single"),
        "exp4_variants": variants("expected"),
        "exp4_scales": scales("expected"),
        "exp5_randomized": remedies(
            recipe("fixed", "expected", scale=0.8**study.scales.experiment5)
        ),
        "exp5_deterministic": remedies(recipe("scalar", "ones")),
        "exp6_randomized": variants("expected", extracted=True),
        "exp6_deterministic": variants("ones", extracted=True),
        "exp6_scales": scales("expected", extracted=True),
        "appendix_scales": scales("single", range(1, study.scales.appendix + 1)),
        "attack_readings": [
            Cell(
                {"f": f, "variant": name, "budget": f"{b:g}"},
                recipe(VARIANTS[name], "ones", **how),
                b,
            )
            for f, how in READINGS.items()
            for name in ("None", "Non-Linear")
            for b in study.reading_budgets
        ],
    }
