"""The experiments of the decomposition study: which models attack, and which are scored."""

from collections.abc import Callable
from typing import Any

from pipeline_lib.cache.artifact import Artifact
from pipeline_lib.config.decomposition import BUILT_IN_ATTACKS, EQUATION_2_TABLES
from pipeline_lib.decomposition.planner import EXPORT, GEOMETRY, Deltas, Groups, Planner
from pipeline_lib.decomposition.pools import Model, Pool, plan_pools

NOISE = ["residual", "dx", "nr"]
EQUATION_1 = {"dx": "dx", "nr": "nr", "noise": NOISE}
EQUATION_2 = {"source_nr": "source_nr", "data": "data", "arch": ["residual", "source_nr", "data"]}
STEPS = [2.5, 1, 1.5, 4, 6, 10]
# Each entrant of `transfer_attacks`: its function, and the values that tuning may choose from.
ENTRANTS: dict[str, tuple[str, dict[str, list[Any]]]] = {
    "iFGSM": (BUILT_IN_ATTACKS["ifgsm"], {"step": STEPS}),
    "recombination": (
        "pipeline_lib.decomposition.attacks:recombination",
        {"step": STEPS, "ratio": [2, 1, 1.5, 4, 8]},
    ),
    "MI-FGSM": (BUILT_IN_ATTACKS["mifgsm"], {"step": STEPS, "momentum": [0.5, 0.25, 0.75, 1]}),
    "DI-FGSM": (
        BUILT_IN_ATTACKS["difgsm"],
        {"step": STEPS, "momentum": [0.5, 0, 1], "probability": [0.3, 0.1, 0.5, 0.8]},
    ),
    "relay": (
        BUILT_IN_ATTACKS["relay"],
        {"step": [0.5, 0.25, 1], "momentum": [0.8, 0.5, 0.9], "temperature": [0.5, 0.25, 1, 2]},
    ),
}
Results = dict[str, Artifact]


class Experiments:
    """Each method named after a table returns the results that the table reads, by name."""

    def __init__(self, planner: Planner) -> None:
        self.planner, self.study = planner, planner.study
        self.pools = plan_pools(planner.study, planner.compute, planner.images)
        self.first, self.sweeps = self.pools[0], planner.study.sweeps

    def groups(self, pool: Pool, original: int = 0, count: int | None = None) -> Groups:
        models = pool.attackable[: count or 1 + self.study.roles.ensemble]
        ensemble = models[:original] + models[original + 1 :]
        return {"original": [models[original]], "ensemble": ensemble, "held_out": pool.held_out}

    def equation_1(self, groups: Groups, **changes: Any) -> Deltas:
        attack = self.planner.attack
        return {
            "dx": attack(groups["original"], **changes),
            "nr": attack(groups["ensemble"], **changes),
        }

    def split(
        self, groups: Groups, recipes: dict[str, Any] = EQUATION_1, **changes: Any
    ) -> Artifact:
        return self.planner.evaluate(groups, self.equation_1(groups, **changes), recipes)

    def sources(self, pool: Pool) -> list[Model]:
        return pool.attackable[: self.study.roles.sources]

    def others(self, pool: Pool) -> list[Pool]:
        return [other for other in self.pools if other is not pool]

    def equation_2(self, pool: Pool) -> Deltas:
        joint = [model for other in self.others(pool) for model in self.sources(other)]
        attack = self.planner.attack
        return {"source_nr": attack(self.sources(pool)), "data": attack(joint)}

    def held_out_by_architecture(self) -> Groups:
        count = self.study.roles.held_out
        return {f"held_out {n}": pool.held_out[:count] for n, pool in enumerate(self.pools)}

    def by_architecture(self) -> Groups:
        attacked = {f"attacked {n}": self.sources(pool) for n, pool in enumerate(self.pools)}
        return attacked | self.held_out_by_architecture()

    def table1(self) -> Results:
        groups = self.groups(self.first)
        shown = groups["original"] + groups["ensemble"][:2] + groups["held_out"][:2]
        geometry = self.planner.job(GEOMETRY, {}, shown, self.equation_1(groups))
        return {"split 0": self.split(groups), "geometry": geometry}

    def table2(self) -> Results:
        return {"split 1": self.split(self.groups(self.pools[1]))}

    def table3(self) -> Results:
        recipes = {name: ["saturate", name] for name in ("nr", "dx")} | {
            repr(ratio): ["recombine", "nr", NOISE, ratio] for ratio in self.sweeps.ratios
        }
        return self.table1() | {"ratios": self.split(self.groups(self.first), recipes)}

    def table4(self) -> Results:
        groups, evaluate = self.by_architecture(), self.planner.evaluate
        return {
            f"joint {n}": evaluate(groups, self.equation_2(pool), EQUATION_2)
            for n, pool in enumerate(self.pools)
        }

    def table4_equation2(self) -> Results:
        results = {}
        for n, pool in enumerate(self.pools):
            nr = self.planner.attack(self.sources(pool))
            parts = {
                f"part {m}": self.planner.attack(self.sources(other), start=nr)
                for m, other in enumerate(self.others(pool))
            }
            data = ["mean", *parts]
            recipes = EQUATION_2 | {"data": data, "arch": ["residual", "source_nr", data]}
            deltas = parts | {"source_nr": nr}
            results[f"printed {n}"] = self.planner.evaluate(self.by_architecture(), deltas, recipes)
        return results

    def table5(self) -> Results:
        recipes = {repr(alpha): [*NOISE, alpha] for alpha in self.sweeps.alphas}
        return self.table1() | {"alphas": self.split(self.groups(self.first), recipes)}

    def table6(self) -> Results:
        groups = self.groups(self.first)
        return {f"epsilon {e!r}": self.split(groups, epsilon=e) for e in self.sweeps.epsilons}

    def table7(self) -> Results:
        groups, counts = self.groups(self.first), self.sweeps.iterations
        return {f"iterations {n}": self.split(groups, iterations=n) for n in counts}

    def table8(self) -> Results:
        counts = self.sweeps.model_counts
        return {f"models {n}": self.split(self.groups(self.first, count=n)) for n in counts}

    def controls(self) -> Results:
        groups = self.groups(self.first)
        nothing = self.planner.attack(groups["original"], epsilon=0.0)
        recipes = {
            "epsilon 0": "nothing",
            "random signs": ["saturate", ["random_signs", self.study.seed]],
            "noise, clipped to the ball": ["clip", NOISE],
            "noise, at the length of dx": ["match_length", NOISE, "dx"],
            "nr, at the length of dx": ["match_length", "nr", "dx"],
            "dx, at the length of noise": ["match_length", "dx", NOISE],
        }
        deltas = self.equation_1(groups) | {"nothing": nothing}
        return {"controls": self.planner.evaluate(groups, deltas, recipes)}

    def scores(self) -> Results:
        recipes = {name: ["8 bits", recipe] for name, recipe in EQUATION_1.items()}
        return self.table1() | {"8 bits": self.split(self.groups(self.first), recipes)}

    def _rotated(self, n: int) -> Results:
        turns = range(self.study.roles.originals)
        return {f"turn {n} {t}": self.split(self.groups(self.pools[n], t)) for t in turns}

    def table1_rotated(self) -> Results:
        return self._rotated(0)

    def table2_rotated(self) -> Results:
        return self._rotated(1)

    def transfer_matrix(self) -> Results:
        targets, evaluate = self.held_out_by_architecture(), self.planner.evaluate
        return self.table4() | {
            f"across {n}": evaluate(targets, self.equation_1(self.groups(pool)), EQUATION_1)
            for n, pool in enumerate(self.pools[:2])
        }

    def transfer_attacks(self) -> Results:
        models = self.first.attackable[: 1 + self.study.roles.ensemble]
        deltas = {
            name: self.planner.tuned_attack(models, method, grid)
            for name, (method, grid) in ENTRANTS.items()
        }
        groups = {f"held_out {n}": pool.held_out for n, pool in enumerate(self.pools)}
        contest = self.planner.evaluate(groups, deltas, {name: name for name in deltas})
        return {"contest": contest} | {f"tuned {k}": v.inputs["tuned"] for k, v in deltas.items()}

    def results(self) -> Results:
        """All that the wanted tables read."""
        everyone = {str(n): pool.attackable + pool.held_out for n, pool in enumerate(self.pools)}
        results = {"accuracy": self.planner.evaluate(everyone, {}, {})}
        for table in self.study.wanted:
            experiment: Callable[[], Results] = getattr(self, table)
            results |= experiment()
        return results

    def exports(self) -> Results:
        """The perturbation file of each architecture that has one, by its name."""
        files = {}
        for n, pool in enumerate(self.pools):
            deltas, recipes = Deltas(), dict[str, Any]()
            if n < 2 and len(pool.attackable) > self.study.roles.ensemble:
                deltas, recipes = self.equation_1(self.groups(pool)), dict(EQUATION_1)
            if EQUATION_2_TABLES & set(self.study.wanted):
                deltas, recipes = deltas | self.equation_2(pool), recipes | EQUATION_2
            made_by = self.study.model_dump(include={"training", "attack", "roles", "seed"}) | {
                "architecture": self.study.architectures[n].model_dump(include={"name", "options"}),
                "data": {"name": self.planner.source.name, "content": self.planner.source.content},
            }
            if recipes:
                settings = {"recipes": recipes, "ball": self.planner.ball, "made_by": made_by}
                files[pool.name] = self.planner.job(EXPORT, settings, deltas=deltas)
        return files
