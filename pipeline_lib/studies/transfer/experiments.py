"""The study's images, models and attacks. Each victim scores each perturbation in its own job."""

from dataclasses import replace
from pathlib import Path

from pipeline_lib.attacks.component_specs import Component, Cosine, Plain
from pipeline_lib.attacks.naming import in_words
from pipeline_lib.attacks.planning import AttackJobs, Perturbations
from pipeline_lib.attacks.settings import SAMPLES
from pipeline_lib.attacks.specs import Budget, Perturbation
from pipeline_lib.data.content import images_hash, table_hash
from pipeline_lib.data.sources import resolve
from pipeline_lib.data.specs import LabelFile, Prepare, Reading, Sample
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.pools import PlannedModel, came_from_train, compare_models
from pipeline_lib.settings import Compute
from pipeline_lib.studies.transfer.models import checkpoint_of, plan_model
from pipeline_lib.studies.transfer.settings import Attack, Labels, Transfer
from pipeline_lib.studies.transfer.specs import Scored

ITERATIONS, RELAY_ITERATIONS = 10, 100
COMPONENTS: dict[str, Component] = {
    "along data": Plain(part="projection"),
    "rest": Plain(part="residual"),
    "cosine": Cosine(),
}


def iterations_of(attack: Attack) -> int:
    return attack.iterations or (RELAY_ITERATIONS if attack.method == "relay" else ITERATIONS)


def scaled(attack: Attack, multiple: float) -> Attack:
    """An attack that averages several gradients in a step keeps its steps, and averages fewer."""
    option = "neighbours" if attack.method == "vmifgsm" else "copies"
    usual = SAMPLES if attack.method in ("vmifgsm", "sia", "bsr") else 1
    samples = attack.options.get(option, usual) if usual > 1 or attack.method == "combined" else 1
    if isinstance(samples, int) and samples > 1:
        fewer = max(round(multiple * samples), 1)
        options = attack.options | ({option: fewer} if fewer != samples else {})
        return attack.model_copy(update={"options": options})
    return attack.model_copy(update={"iterations": max(round(multiple * iterations_of(attack)), 1)})


def _label_file(graph: Graph, labels: Labels) -> LabelFile:
    if not (path := Path(labels.file).expanduser()).is_file():
        raise PerturblabError(f"The label file {path} does not exist.")
    graph.user_files.add(path)
    columns = labels.model_dump(exclude={"file"})
    return LabelFile(content=table_hash(path, graph.hashes), path=str(path), **columns)


class Experiments:
    def __init__(self, graph: Graph, study: Transfer, compute: Compute) -> None:
        if missing := [key for key in ("data", "surrogates", "victims") if not getattr(study, key)]:
            raise PerturblabError(f"The transfer study needs `transfer.{missing[0]}`.")
        self.graph, self.study = graph, study
        self.source = resolve(
            graph,
            study.data,
            names=("cifar10", "cifar100", "digits"),
            content_hash=lambda path: images_hash(
                path, graph.hashes, bool(study.classes), has_label_file=bool(study.labels)
            ),
        )
        self.images = self._images("scored", start=study.skip, count=study.images)
        self.surrogates, self.victims, self.further = (
            [plan_model(graph, model, self.images, attacked=attacked) for model in listed]
            for listed, attacked in (
                (study.surrogates, True),
                (study.victims, False),
                (study.further_models, True),
            )
        )
        budget = Budget(
            **study.model_dump(include={"epsilon", "norm", "average", "seed"}),
            iterations=ITERATIONS,
            bounds=(0, 1),
        )
        self.jobs = AttackJobs(
            graph,
            self.images,
            budget,
            precision=compute.precision,
            targeted=study.targeted,
            timed=True,
        )

    def _images(self, use: str, *, start: int, count: int) -> Artifact:
        study = self.study
        paths = map(checkpoint_of, (*study.surrogates, *study.victims, *study.further_models))
        sample = Sample(
            split="test",
            start=start,
            count=count,
            trains=any(came_from_train(path) for path in paths if path),
            if_none_is_left="skipped, or scored with none left to fit a universal perturbation "
            "on. Lower `transfer.skip` or `transfer.images`.",
        )
        reading = Reading(
            size=study.image_size,
            channels=study.channels,
            classes=study.classes,
            labels=_label_file(self.graph, study.labels) if study.labels else None,
            for_pretrained=any(model.is_pretrained for model in study.surrogates),
        )
        spec = Prepare(source=self.source, sample=sample, reading=reading)
        return self.graph.add(spec, label=use, subject=f"the {use} images, from {self.source.name}")

    def comparison(self, with_further: bool) -> Artifact:
        """A victim may be a surrogate, but a further model must be neither."""
        models = [*self.surrogates, *self.victims]
        return compare_models(self.graph, models + self.further * with_further, len(models))

    def _jobs(self, iterations: int) -> AttackJobs:
        budget = self.jobs.budget.model_copy(update={"iterations": iterations})
        return replace(self.jobs, budget=budget)

    def attack(self, attack: Attack, models: list[PlannedModel] | None = None) -> Perturbation:
        jobs = self._jobs(iterations_of(attack))
        title = in_words(attack.method, attack.options)
        return jobs.attack(
            models or self.surrogates,
            attack.method,
            options=attack.options,
            title=attack.name or title,
        )

    def universal(self, models: list[PlannedModel]) -> Perturbation:
        study = self.study
        assert study.universal
        images = self._images(
            "fitting", start=study.skip + study.images, count=study.universal.images
        )
        return self._jobs(study.universal.passes).universal(models, images)

    def split(self, whole: Perturbation, along: Perturbation) -> Perturbations:
        return self.jobs.decompose(whole, [along], label="parts", components=COMPONENTS)

    def score(self, perturbation: Perturbation, in_8_bits: bool = True) -> list[Scored]:
        return [
            Scored(
                victim=number,
                clean=self.jobs.evaluate([victim], []),
                attacked=self.jobs.evaluate([victim], [perturbation], in_8_bits),
            )
            for number, victim in enumerate(self.victims)
        ]
