"""Describes attacks and evaluations as artifacts. Equal descriptions are one artifact."""

from collections.abc import Sequence
from typing import Any

from pipeline_lib.cache.artifact import Artifact, Step, numbered
from pipeline_lib.cache.fingerprint import check_options, code_version
from pipeline_lib.config import Compute
from pipeline_lib.config.decomposition import BUILT_IN_ATTACKS, Decomposition
from pipeline_lib.data.known import Source
from pipeline_lib.decomposition.cost import ATTACK_SHARE, FORWARD_SHARE
from pipeline_lib.decomposition.pools import Model

STEPS = "pipeline_lib.decomposition.steps"
PREPARE = Step("prepare", f"{STEPS}.prepare")
ATTACK = Step("attack", f"{STEPS}.attack")
TUNE = Step("tune", f"{STEPS}.tune", ".json")
EVALUATE = Step("evaluate", f"{STEPS}.evaluate")
EXPORT = Step("export", f"{STEPS}.export")
GEOMETRY = Step("geometry", f"{STEPS}.geometry")
Deltas = dict[str, Artifact]
Groups = dict[str, list[Model]]


class Planner:
    def __init__(self, study: Decomposition, compute: Compute) -> None:
        self.study, self.compute = study, compute
        self.source = Source(study.data, ("cifar10", "cifar100", "digits"))
        self.method = BUILT_IN_ATTACKS.get(study.attack.method, study.attack.method)
        check_options(self.method, study.attack.options)
        self.ball = study.attack.model_dump(include={"epsilon", "norm"})
        self.images = {
            "train": self._sample("train", 0, study.train_images),
            "test": self._sample("test", 0, study.test_images),
            "tuning": self._sample("test", study.test_images, study.tuning_images),
        }

    def _sample(self, split: str, start: int, count: int | None) -> Artifact:
        study = self.study
        trains = any(architecture.models for architecture in study.architectures)
        sample = {"split": split, "start": start, "count": count, "trains": trains}
        reading = {"size": study.image_size, "channels": study.channels, "classes": study.classes}
        return self.source.artifact(PREPARE, {"sample": sample, "reading": reading})

    def job(
        self,
        step: Step,
        settings: dict[str, Any],
        models: Sequence[Model] = (),
        deltas: Deltas | None = None,
        passes: float = 0,
        context: dict[str, Any] | None = None,
        **inputs: Artifact,
    ) -> Artifact:
        """A job on the test images. `passes` is its price, in training passes per model."""
        weights = [model.weights for model in models]
        architectures = [artifact.settings["architecture"] for artifact in weights]
        builders = {k: v for artifact in weights for k, v in artifact.context["builders"].items()}
        inputs = {"images": self.images["test"]} | inputs | numbered("model", weights)
        images = inputs["images"].settings["sample"]["count"]
        return Artifact(
            step,
            settings | {"architectures": architectures, "bounds": self.study.pixel_range},
            inputs | {f"delta/{name}": delta for name, delta in (deltas or {}).items()},
            (context or {}) | {"builders": builders},
            core_seconds=passes * images * sum(model.seconds_per_image for model in models),
        )

    def _attack_settings(self, method: str, changes: dict[str, Any]) -> dict[str, Any]:
        budget = self.study.attack.model_dump(exclude={"method", "options"}) | changes
        if method == BUILT_IN_ATTACKS["fgsm"]:
            budget["iterations"] = 1
        return {
            "method": code_version(method),
            "budget": budget | {"seed": self.study.seed},
            "precision": self.compute.precision,
        }

    def attack(
        self, models: list[Model], start: Artifact | None = None, **changes: Any
    ) -> Artifact:
        """The configured attack, with `changes` to its epsilon or iterations."""
        settings = self._attack_settings(self.method, changes)
        settings["options"] = self.study.attack.options
        passes = ATTACK_SHARE * settings["budget"]["iterations"]
        deltas = {"start": start} if start else {}
        return self.job(ATTACK, settings, models, deltas, passes, {"method": self.method})

    def tuned_attack(
        self, models: list[Model], method: str, grid: dict[str, list[Any]]
    ) -> Artifact:
        settings, context = self._attack_settings(method, {}), {"method": method}
        passes = ATTACK_SHARE * settings["budget"]["iterations"]
        search = settings | {"grid": list(grid.items())}
        trials = sum(map(len, grid.values()))
        tuning = self.images["tuning"]
        tuned = self.job(TUNE, search, models, {}, passes * trials * 0.8, context, images=tuning)
        return self.job(ATTACK, settings, models, {}, passes, context, tuned=tuned)

    def evaluate(self, groups: Groups, deltas: Deltas, recipes: dict[str, Any]) -> Artifact:
        models = [model for group in groups.values() for model in group]
        membership = [name for name, group in groups.items() for _ in group]
        settings = {"groups": membership, "recipes": recipes, "ball": self.ball if recipes else {}}
        return self.job(EVALUATE, settings, models, deltas, FORWARD_SHARE * (1 + len(recipes)))
