"""Plans attacks on a sample of images, and the evaluations that score them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS
from pipeline_lib.attacks.specs import Attack, Budget, Evaluate, Perturbation, Tune
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.models.pools import PlannedModel
from pipeline_lib.settings import Precision

Grid = dict[str, list[int | float]]


def _label(models: Sequence[PlannedModel]) -> str:
    builders = "-".join(dict.fromkeys(model.builder for model in models))
    return f"{builders[:50]}-{'ensemble' if len(models) > 1 else 'single'}"


def _in_words(models: Sequence[PlannedModel]) -> str:
    architectures = ", ".join(dict.fromkeys(model.architecture for model in models))
    return f"{len(models)} models ({architectures})" if len(models) > 1 else models[0].name


@dataclass(frozen=True)
class AttackJobs:
    graph: Graph
    images: Artifact
    budget: Budget
    precision: Precision

    def attack(
        self,
        models: Sequence[PlannedModel],
        method: str,
        *,
        options: dict[str, JsonValue] | None = None,
        tuned_options: Artifact | None = None,
        start: Perturbation | None = None,
    ) -> Perturbation:
        """`method` is the `module:function` of the attack."""
        budget, name = self.budget, method.rpartition(":")[2]
        if method == BUILT_IN_ATTACKS["fgsm"]:
            budget = budget.model_copy(update={"iterations": 1})
        spec = Attack(
            images=self.images,
            models=[model.weights for model in models],
            method=self.graph.code(method, options or {}),
            options=options or {},
            tuned_options=tuned_options,
            budget=budget,
            precision=self.precision,
            start=start,
        )
        file = self.graph.add(
            spec,
            label=f"{_label(models)}-{name}{budget.iterations}-eps{budget.epsilon:.4g}",
            subject=f"{_in_words(models)} with {name}: epsilon {budget.epsilon:.4g}, "
            f"{budget.iterations} iterations",
        )
        return Perturbation(file=file)

    def tune(self, models: Sequence[PlannedModel], method: str, grid: Grid) -> Artifact:
        spec = Tune(
            images=self.images,
            models=[model.weights for model in models],
            method=self.graph.code(method, grid),
            grid=list(grid.items()),
            budget=self.budget,
            precision=self.precision,
        )
        name = method.rpartition(":")[2]
        return self.graph.add(
            spec,
            label=f"{_label(models)}-{name}",
            subject=f"{name} on {_in_words(models)}",
        )

    def evaluate(
        self, models: Sequence[PlannedModel], perturbations: list[Perturbation]
    ) -> Artifact:
        """With no perturbations, on the clean images."""
        spec = Evaluate(
            images=self.images,
            bounds=self.budget.bounds,
            models=[model.weights for model in models],
            perturbations=[*perturbations] or [None],
        )
        label = perturbations[-1].file.label if perturbations else "clean"
        under = f"under {len(perturbations)} perturbations" if perturbations else "on clean images"
        return self.graph.add(
            spec,
            label=f"{label}-on{len(models)}",
            subject=f"{_in_words(models)} {under}",
        )
