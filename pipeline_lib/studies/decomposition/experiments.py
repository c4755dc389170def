"""The experiments that tables are made from. Tables that ask for the same one share its jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pipeline_lib.attacks.component_specs import Component, Plain
from pipeline_lib.attacks.planning import AttackJobs, Grid, Perturbations
from pipeline_lib.attacks.specs import Budget, Perturbation
from pipeline_lib.data.content import images_hash
from pipeline_lib.data.sources import resolve
from pipeline_lib.data.specs import Prepare, Reading, Sample
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.models.pools import (
    PlannedModel,
    compare_models,
    imported_models,
    is_trained_here,
    trained_models,
)
from pipeline_lib.models.settings import Architecture
from pipeline_lib.settings import Compute
from pipeline_lib.studies.decomposition.roles import Group, Needs, Pool, assign
from pipeline_lib.studies.decomposition.settings import Decomposition
from pipeline_lib.studies.decomposition.specs import (
    Geometry,
    Rate,
    Rows,
)


@dataclass(frozen=True)
class Evaluation:
    """The predictions of some models under some perturbations."""

    clean: Artifact
    attacked: Artifact
    models: list[PlannedModel]
    perturbations: Perturbations

    def _rows(self, groups: Iterable[Group]) -> list[Rows]:
        position = {model: number for number, model in enumerate(self.models)}
        return [Rows(name=g.name, positions=[position[m] for m in g.models]) for g in groups]

    def accuracy(self, group: Group) -> Rate:
        return Rate(kind="accuracy", clean=self.clean, groups=self._rows([group]))

    def rate(
        self,
        perturbation: str,
        *groups: Group,
        kind: Literal["fooling ratio", "success rate"] = "fooling ratio",
    ) -> Rate:
        return Rate(
            kind=kind,
            clean=self.clean,
            attacked=self.attacked,
            groups=self._rows(groups),
            perturbation=list(self.perturbations).index(perturbation),
        )


@dataclass(frozen=True)
class AttackPair:
    """The two attacks of an equation: one to decompose, and those that give the direction."""

    whole: Perturbation
    along: list[Perturbation]
    budget: Budget


@dataclass(frozen=True)
class NoisePair(AttackPair):
    """Equation 1, with the models on which it is scored."""

    original: Group
    ensemble: Group
    held_out: Group

    @property
    def groups(self) -> list[Group]:
        return [self.original, self.ensemble, self.held_out]


class Experiments:
    def __init__(self, graph: Graph, study: Decomposition, compute: Compute, needs: Needs) -> None:
        self.graph, self.study, self.compute = graph, study, compute
        self.source = resolve(
            graph,
            study.data,
            names=("cifar10", "cifar100", "digits"),
            content_hash=lambda path: images_hash(path, graph.hashes, bool(study.classes)),
        )
        self._trains = any(map(is_trained_here, study.architectures))
        self.test_images = self._images("test", "test", count=study.test_images)
        budget = Budget(
            **study.attack.model_dump(exclude={"method", "options", "targeted"}),
            bounds=study.pixel_range,
            seed=study.seed,
        )
        self.jobs = AttackJobs(
            graph,
            self.test_images,
            budget,
            precision=compute.precision,
            targeted=study.attack.targeted,
        )
        models = {each.name: self._models(each) for each in study.architectures}
        self.pools = assign(models, study.roles, needs)
        self.comparison = None
        if any(each.checkpoints for each in study.architectures):
            self.comparison = compare_models(graph, [m for pool in models.values() for m in pool])

    def _images(
        self, use: str, split: Literal["train", "test"], *, count: int | None, start: int = 0
    ) -> Artifact:
        study = self.study
        spec = Prepare(
            source=self.source,
            sample=Sample(
                split=split,
                start=start,
                count=count,
                trains=self._trains,
                if_none_is_left="scored, so none is left to tune on. "
                "Lower `test_images`, or leave transfer_attacks out of `tables`.",
            ),
            reading=Reading(size=study.image_size, channels=study.channels, classes=study.classes),
        )
        return self.graph.add(spec, label=use, subject=f"the {use} images of {self.source.name}")

    def _models(self, architecture: Architecture) -> list[PlannedModel]:
        if architecture.checkpoints:
            return imported_models(self.graph, architecture, self.test_images)
        return trained_models(
            self.graph,
            architecture,
            self._images("training", "train", count=self.study.train_images),
            training=self.study.training,
            compute=self.compute,
            seed=self.study.seed,
        )

    def budget(self, **changes: float) -> Budget:
        return self.jobs.budget.model_copy(update=changes)

    def attack(
        self,
        models: list[PlannedModel],
        budget: Budget | None = None,
        start: Perturbation | None = None,
    ) -> Perturbation:
        """The configured attack."""
        jobs = replace(self.jobs, budget=budget or self.budget())
        return jobs.attack(
            models, self.study.attack.method, options=self.study.attack.options, start=start
        )

    def tune(self, models: list[PlannedModel], method: str, grid: Grid) -> Artifact:
        """On the images that follow the scored ones."""
        study = self.study
        images = self._images("tuning", "test", count=study.tuning_images, start=study.test_images)
        return replace(self.jobs, images=images).tune(models, method, grid)

    def decompose(
        self, pair: AttackPair, label: str, components: dict[str, Component]
    ) -> Perturbations:
        jobs = replace(self.jobs, budget=pair.budget)
        return jobs.decompose(pair.whole, pair.along, label=label, components=components)

    def evaluate(self, groups: Sequence[Group], perturbations: Perturbations) -> Evaluation:
        """Evaluations of the same models, in whichever roles, share the clean predictions."""
        wanted = {model for group in groups for model in group.models}
        models = [m for pool in self.pools for m in pool.attackable + pool.held_out if m in wanted]
        return Evaluation(
            clean=self.jobs.evaluate(models, []),
            attacked=self.jobs.evaluate(models, list(perturbations.values())),
            models=models,
            perturbations=perturbations,
        )

    # Equation 1

    def noise_pair(
        self,
        pool: Pool,
        *,
        original: int = 0,
        count: int | None = None,
        budget: Budget | None = None,
    ) -> NoisePair:
        """`count` is the number of models, the original among them."""
        models = pool.attackable[: count or 1 + self.study.roles.ensemble]
        ensemble, budget = models[:original] + models[original + 1 :], budget or self.budget()
        return NoisePair(
            whole=self.attack([models[original]], budget),
            along=[self.attack(ensemble, budget)],
            budget=budget,
            original=Group("original", [models[original]]),
            ensemble=Group("ensemble", ensemble),
            held_out=Group("held-out", pool.held_out),
        )

    def equation_1(self, pair: NoisePair) -> Perturbations:
        noise = self.decompose(pair, "noise", {"noise": Plain(part="residual")})
        return {"dx": pair.whole, "nr": pair.along[0]} | noise

    def score_equation_1(self, pair: NoisePair) -> Evaluation:
        return self.evaluate(pair.groups, self.equation_1(pair))

    def geometry(self) -> Artifact:
        pair = self.noise_pair(self.pools[0])
        shown = [(group.name, model) for group in pair.groups for model in group.models[:2]]
        spec = Geometry(
            images=self.test_images,
            bounds=self.study.pixel_range,
            models=[model.weights for _, model in shown],
            roles=[role for role, _ in shown],
            dx=pair.whole,
            nr=pair.along[0],
        )
        return self.graph.add(spec, label=pair.whole.file.label, subject=self.pools[0].name)

    # Equation 2

    def others(self, pool: Pool) -> list[Pool]:
        return [other for other in self.pools if other is not pool]

    def sources(self, pool: Pool) -> Group:
        return Group(f"attacked {pool.position}", pool.attackable[: self.study.roles.sources])

    def targets(self, pool: Pool) -> Group:
        return Group(f"held_out {pool.position}", pool.held_out[: self.study.roles.held_out])

    def equation_2(self, pool: Pool) -> Perturbations:
        """`data` is one joint attack on the other architectures, from zero."""
        nr = self.attack(self.sources(pool).models)
        data = self.attack([m for other in self.others(pool) for m in self.sources(other).models])
        arch = self.decompose(
            AttackPair(nr, [data], self.budget()), "arch", {"arch": Plain(part="residual")}
        )
        return {"source_nr": nr, "data": data} | arch

    def equation_2_as_printed(self, pool: Pool) -> Perturbations:
        """`data` is the mean of an attack on each other architecture, started at `nr`."""
        nr = self.attack(self.sources(pool).models)
        attacks = [self.attack(self.sources(other).models, start=nr) for other in self.others(pool)]
        parts: dict[str, Component] = {"data": Plain(part="along"), "arch": Plain(part="residual")}
        return {"source_nr": nr} | self.decompose(
            AttackPair(nr, attacks, self.budget()), "arch", parts
        )

    def score_equation_2(self, perturbations: Perturbations) -> Evaluation:
        groups = [*map(self.sources, self.pools), *map(self.targets, self.pools)]
        return self.evaluate(groups, perturbations)
