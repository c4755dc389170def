"""The artifacts of the membership study."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

from pipeline_lib.cache.artifact import Artifact, Step, numbered
from pipeline_lib.cache.fingerprint import check_options, code_version
from pipeline_lib.config.membership import Descent, Membership
from pipeline_lib.data.known import Source
from pipeline_lib.membership.experiments import cells_by_table, repeats_of
from pipeline_lib.membership.recipe import Recipe

TABULATE, CLASSIFY, DEFEND, EXTRACT, RELEASE = (
    Step(name, f"pipeline_lib.membership.steps.{name}")
    for name in ("tabulate", "classify", "defend", "extract", "release")
)
SMOOTH, AUDIT = (
    Step(name, f"pipeline_lib.membership.steps.{name}", ".json") for name in ("smooth", "audit")
)
# For the estimate shown before a run: one AVX2 core, per weight and record, and per logistic step.
SECONDS_PER_WEIGHT, SECONDS_PER_STEP = 6e-11, 5e-5


def _seconds(hidden: list[int], records: float) -> float:
    return SECONDS_PER_WEIGHT * records * sum(a * b for a, b in pairwise([100, *hidden, 30]))


class Experiments:
    def __init__(self, study: Membership) -> None:
        self.study, self.source = study, Source(study.data, ("location30", "digits"))
        reading = {"label_column", "ignore_columns", "members", "seed"}
        self.records = self.source.artifact(TABULATE, study.model_dump(include=reading))
        self.network: dict[str, Any] = {"hidden": study.target.hidden}
        if builder := study.target.builder:
            check_options(builder, study.target.options)
            self.network = {"code": code_version(builder), "options": study.target.options}
        self.target = self.classifier("target", 0, "members")
        self.guarded = self.defend(self.target, "audited", "public")
        self.own_shadow = self.classifier("own_shadow", 0, "shadow_members")

    def job(
        self, step: Step, settings: dict[str, Any], seconds: float, **inputs: Artifact
    ) -> Artifact:
        return Artifact(step, settings, {"records": self.records} | inputs, core_seconds=seconds)

    def _trained(
        self, step: Step, descent: Descent, settings: dict[str, Any], **inputs: Artifact
    ) -> Artifact:
        schedule = descent.model_dump(include=set(Descent.model_fields))
        return Artifact(
            step,
            settings | {"network": self.network, "descent": schedule},
            {"records": self.records} | inputs,
            {"builder": self.study.target.builder},
            settings["seed"][1],
            _seconds(self.study.target.hidden, self.study.members * descent.epochs),
        )

    def classifier(self, role: str, number: int, rows: str) -> Artifact:
        settings = {"rows": rows, "seed": [self.study.seed, role, number]}
        return self._trained(CLASSIFY, self.study.target, settings)

    def surrogate(self, budget: float) -> Artifact:
        extraction = self.study.extraction
        settings = {"rows": extraction.queries, "budget": budget}
        seed = {"seed": [self.study.seed, "surrogate", 0]}
        return self._trained(EXTRACT, extraction, settings | seed, guarded=self.guarded)

    def defend(self, model: Artifact, *rows: str) -> Artifact:
        defence = self.study.defence
        settings = {"defence": defence.model_dump(), "rows": rows, "seed": model.settings["seed"]}
        seconds = _seconds(defence.hidden, 6 * self.study.members * defence.epochs)
        return self.job(DEFEND, settings, seconds, model=model)

    def _fit_seconds(self, recipe: Recipe) -> float:
        study = self.study
        records = study.members * study.smoothing.epochs * (4 if recipe.augment else 1)
        draws = study.smoothing.training_samples if recipe.z == "expected" else 1
        p = _seconds(study.smoothing.hidden, records) if recipe.p == "network" else 0
        f = _seconds(study.own_attack.hidden, records * draws) if recipe.f == "network" else 0
        return p + f + SECONDS_PER_STEP * records / study.smoothing.batch_size

    def fits(self, repeat: int) -> list[Artifact]:
        """A job for each kind of f and of outputs. Tables that share a run name it once."""
        study = self.study
        tables = cells_by_table(study)
        cells = [cell for id in tables if repeat < repeats_of(id, study) for cell in tables[id]]
        shadow, jobs = self.classifier("shadow", repeat, "members"), []
        for f, extracted in sorted({(cell.recipe.f, cell.recipe.extracted) for cell in cells}):
            mine = [c for c in cells if (c.recipe.f, c.recipe.extracted) == (f, extracted)]
            runs = sorted({(cell.recipe, cell.budget) for cell in mine})
            settings = {
                "runs": [[asdict(recipe), budget] for recipe, budget in runs],
                "smoothing": study.smoothing.model_dump(exclude={"classifier", "tuned"}),
                "network": study.own_attack.model_dump() if f == "network" else None,
                "seed": [study.seed, repeat],
            }
            surrogates = {f"surrogate {b!r}": self.surrogate(b) for b in study.budgets}
            outputs = surrogates if extracted else {"guarded": self.guarded}
            seconds = sum(self._fit_seconds(recipe) for recipe, _ in runs)
            jobs.append(self.job(SMOOTH, settings, seconds, shadow=shadow, **outputs))
        return jobs

    def audit(self, repeat: int) -> Artifact:
        study = self.study
        count, defended = study.audit.references, study.audit.defend_references
        references = [self.classifier("reference", number, "audited") for number in range(count)]
        inputs = {"target": self.target, "target guarded": self.guarded, "shadow": self.own_shadow}
        inputs |= numbered("reference", references)
        if defended:
            inputs["shadow guarded"] = self.defend(self.own_shadow, "shadowed")
            guarded = [self.defend(model, "audited") for model in references]
            inputs |= numbered("reference guarded", guarded)
        settings = {"budgets": study.budgets, "seed": [study.seed, repeat]}
        seconds = 4 * (len(study.budgets) + 4) * study.members / 1000
        return self.job(AUDIT, settings | study.audit.model_dump(), seconds, **inputs)

    def results(self) -> dict[str, Artifact]:
        study, repeats = self.study, range(self.study.repeats)
        settings = study.model_dump(include={"own_attack", "budgets", "seed"})
        seconds = _seconds(study.own_attack.hidden, study.members * study.own_attack.epochs)
        release = self.job(RELEASE, settings, seconds, shadow=self.own_shadow, guarded=self.guarded)
        return (
            {"release": release}
            | numbered("fits", [job for repeat in repeats for job in self.fits(repeat)])
            | numbered("audit", map(self.audit, repeats))
        )
