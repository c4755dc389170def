"""Plans attacks on a sample of images, and the evaluations that score them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from pipeline_lib.attacks.component_specs import Component, Decompose, Export
from pipeline_lib.attacks.naming import parts_in, resolve
from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS, LIBRARIES
from pipeline_lib.attacks.specs import (
    Attack,
    Ball,
    Budget,
    Evaluate,
    FitUniversal,
    Perturbation,
    Tune,
)
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.models.pools import PlannedModel
from pipeline_lib.plugins import library_version
from pipeline_lib.settings import Precision

Grid = dict[str, list[int | float]]
Perturbations = dict[str, Perturbation]


def _checks(models: Sequence[PlannedModel]) -> list[Artifact]:
    return [model.check for model in models if model.check]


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
    targeted: bool = False
    timed: bool = False

    def attack(
        self,
        models: Sequence[PlannedModel],
        method: str,
        *,
        options: dict[str, JsonValue] | None = None,
        tuned_options: Artifact | None = None,
        start: Perturbation | None = None,
        title: str = "",
    ) -> Perturbation:
        """`method` is as in a config. `title` names the attack while it runs."""
        budget, name = self.budget, method.rpartition(":")[2]
        reference, options = resolve(method, options or {})
        if reference == BUILT_IN_ATTACKS["fgsm"]:
            budget = budget.model_copy(update={"iterations": 1})
        parts = list(parts_in(options)) if method == "combined" else []
        library = method.partition("/")[0] if ":" not in method else ""
        spec = Attack(
            images=self.images,
            models=[model.weights for model in models],
            method=self.graph.code(reference, options),
            options=options,
            parts=[self.graph.code(part["use"], part.keys() - {"use"}) for part in parts],
            library_version=library_version(library, method) if library in LIBRARIES else "",
            targeted=self.targeted,
            timed=self.timed,
            after=_checks(models),
            tuned_options=tuned_options,
            budget=budget,
            precision=self.precision,
            start=start,
        )
        file = self.graph.add(
            spec,
            label=f"{_label(models)}-{name}{budget.iterations}-eps{budget.epsilon:.4g}",
            subject=f"{_in_words(models)} with {title or name} (epsilon {budget.epsilon:.4g}, "
            f"{budget.iterations} iteration{'s' * (budget.iterations > 1)})",
        )
        return Perturbation(file=file)

    def universal(self, models: Sequence[PlannedModel], fitting_images: Artifact) -> Perturbation:
        spec = FitUniversal(
            fitting_images=fitting_images,
            images=self.images,
            models=[model.weights for model in models],
            after=_checks(models),
            budget=self.budget,
            precision=self.precision,
        )
        label = f"{_label(models)}-eps{self.budget.epsilon:.4g}"
        subject = f"{_in_words(models)} with one perturbation for all images"
        return Perturbation(file=self.graph.add(spec, label=label, subject=subject))

    def decompose(
        self,
        whole: Perturbation,
        along: list[Perturbation],
        *,
        label: str,
        components: dict[str, Component],
    ) -> Perturbations:
        spec = Decompose(
            images=self.images,
            bounds=self.budget.bounds,
            epsilon=self.budget.epsilon,
            norm=self.budget.norm,
            whole=whole,
            along=along,
            components=components,
        )
        file = self.graph.add(
            spec,
            label=f"{label}-{whole.file.label}",
            subject=f"the attack on {self.graph.tasks[whole.file].subject}: {label}",
        )
        return {name: Perturbation(file=file, name=name) for name in components}

    def export(
        self,
        perturbations: Perturbations,
        made_by: dict[str, JsonValue],
        *,
        label: str,
        subject: str,
    ) -> Artifact:
        spec = Export(
            images=self.images,
            bounds=self.budget.bounds,
            epsilon=self.budget.epsilon,
            norm=self.budget.norm,
            perturbations=perturbations,
            made_by=made_by,
        )
        return self.graph.add(spec, label=f"{label}-eps{self.budget.epsilon:.4g}", subject=subject)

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
        self,
        models: Sequence[PlannedModel],
        perturbations: list[Perturbation],
        in_8_bits: bool = False,
    ) -> Artifact:
        """With no perturbations, on the clean images."""
        spec = Evaluate(
            images=self.images,
            bounds=self.budget.bounds,
            models=[model.weights for model in models],
            perturbations=[*perturbations] or [None],
            rounded_within=Ball(epsilon=self.budget.epsilon, norm=self.budget.norm)
            if in_8_bits
            else None,
        )
        label = perturbations[-1].file.label if perturbations else "clean"
        return self.graph.add(
            spec,
            label=f"{label}-on{len(models)}",
            subject=f"{_in_words(models)} {self._under(perturbations)}",
        )

    def _under(self, perturbations: list[Perturbation]) -> str:
        if not perturbations:
            return "on clean images"
        if len(perturbations) > 1:
            return f"under {len(perturbations)} perturbations"
        task, part = self.graph.tasks[perturbations[0].file], perturbations[0].name
        if isinstance(task.spec, Decompose):
            attacked = self.graph.tasks[task.spec.whole.file].subject
            return f"under the part “{part}” of the attack on {attacked}"
        return f"under the attack on {task.subject}"
