"""The data, models and audits that the study's tables are made from."""

import re
from pathlib import Path

from pipeline_lib.audit.catalogue import DELTA
from pipeline_lib.data.content import images_hash, table_hash
from pipeline_lib.data.kinds import holds_a_table
from pipeline_lib.data.sources import resolve
from pipeline_lib.data.specs import Prepare, Reading, Sample
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.pools import find_builder
from pipeline_lib.models.settings import check_builder
from pipeline_lib.models.specs import Network, Normalisation
from pipeline_lib.reporting.declared import templates_hash
from pipeline_lib.seeds import derive
from pipeline_lib.settings import Compute
from pipeline_lib.studies.privacy import specs
from pipeline_lib.studies.privacy.defences import Defence
from pipeline_lib.studies.privacy.settings import MOST_SPARE, Privacy

NAMED_DATA = ("location30", "cifar10", "cifar100", "digits")
TABLE_KEYS = ("label_column", "ignore_columns", "text_columns", "group_column", "by")
PERCEPTRON = "pipeline_lib.models.perceptron:plain_perceptron"
HIDDEN, FEWEST_SPARE_IMAGES = [256, 128], 50


def _is_on_images(study: Privacy) -> bool:
    """The digits are both, and go with the model: as images only for a network known by name."""
    builder = study.model.builder
    if study.data == "digits":
        return builder not in ("", "perceptron") and ":" not in builder
    if study.data in NAMED_DATA:
        return study.data != "location30"
    path = Path(study.data).expanduser()
    return path.exists() and not holds_a_table(path)


def _check_fits_the_data(study: Privacy, builder: str, on_images: bool) -> None:
    what = "images" if on_images else "a table"
    for key in TABLE_KEYS if on_images else ("image_size", "channels"):
        if getattr(study, key):
            raise PerturblabError(f"privacy.{key} does not apply: {study.data} holds {what}.")
    if ":" not in builder and (builder == "perceptron") == on_images:
        raise PerturblabError(
            f"privacy.model: {builder} cannot read {study.data}, which holds {what}."
        )


class Experiments:
    def __init__(self, graph: Graph, study: Privacy, compute: Compute) -> None:
        if not study.data:
            raise PerturblabError("The privacy study needs `privacy.data`: a table, or images.")
        self.graph, self.study, self.compute = graph, study, compute
        self.on_images = _is_on_images(study)
        self.source = resolve(graph, study.data, names=NAMED_DATA, content_hash=self._content_hash)
        self.builder = study.model.builder or ("resnet18" if self.on_images else "perceptron")
        _check_fits_the_data(study, self.builder, self.on_images)
        self._table = specs.TableFile(
            source=self.source,
            label_column=study.label_column,
            ignore_columns=sorted(study.ignore_columns),
            text_columns=sorted(study.text_columns),
            group_column=study.group_column,
        )
        self.population = specs.Population(
            file=self._data(), members=study.members, seed=study.seed
        )

    def _content_hash(self, path: Path) -> str:
        hashes = self.graph.hashes
        return images_hash(path, hashes, False) if self.on_images else table_hash(path, hashes)

    def _data(self) -> Artifact:
        study, name = self.study, self.source.name
        if not self.on_images:
            return self.graph.add(specs.ReadTable(file=self._table), label="table", subject=name)
        members = study.members
        count = members and 2 * members + min(max(members // 2, FEWEST_SPARE_IMAGES), MOST_SPARE)
        spec = Prepare(
            source=self.source,
            sample=Sample(split="train", count=count, trains=False),
            reading=Reading(size=study.image_size, channels=study.channels),
        )
        return self.graph.add(spec, label="audited", subject=f"the images of {name}")

    def _subgroups(self) -> Artifact | None:
        if not self.study.by:
            return None
        spec = specs.ReadSubgroups(file=self._table, columns=self.study.by)
        return self.graph.add(spec, label="subgroups", subject=self.source.name)

    def _network(self, defence: Defence) -> Network:
        model = self.study.model
        options = model.options | defence.options
        try:
            check_builder(self.builder, options, also=["perceptron"])
        except ValueError as error:
            raise PerturblabError(f"privacy.model: {error}.") from error
        if self.builder == "perceptron":
            options.setdefault("hidden", [*HIDDEN])
        reference = PERCEPTRON if self.builder == "perceptron" else self.builder
        return Network(
            builder=find_builder(self.graph, reference, options),
            options=options,
            normalisation=Normalisation(mean=model.mean, std=model.std) if self.on_images else None,
        )

    def _answers(self, defence: Defence, reference: int | None) -> Artifact:
        """Of the target or of a reference. Defences of the outputs share the undefended models."""
        graph, study = self.graph, self.study
        procedure = specs.Procedure(
            network=self._network(defence),
            training=study.training,
            precision=self.compute.precision,
            weight_decay=defence.weight_decay.strength if defence.weight_decay else None,
            patience=defence.early_stopping.patience if defence.early_stopping else None,
            dp_sgd=defence.dp_sgd,
        )
        label = "target" if reference is None else f"reference{reference}"
        name = "the target" if reference is None else f"reference model {reference}"
        for kind in ("weight_decay", "early_stopping", "dp_sgd"):
            label += f"-{kind}" * bool(getattr(defence, kind))
        if defence.options or "-" in label:
            name += f" with {defence.name}"
        model = specs.OneModel(
            population=self.population, procedure=procedure, reference=reference, name=name
        )
        if not self.on_images:
            fit = specs.FitOnTable(**vars(model), queries=study.queries)
            return graph.add(fit, label=label, subject=name)
        train = specs.TrainOnImages(**vars(model), compile=self.compute.compile)
        is_augmented = not defence.dp_sgd
        query = specs.QueryImages(
            population=self.population,
            model=graph.add(train, label=label, subject=name),
            reference=reference,
            shift=is_augmented * -(-study.training.crop_padding // 2),
            flip=is_augmented and study.training.flip,
            queries=study.queries,
            precision=self.compute.precision,
        )
        return graph.add(query, label=label, subject=name)

    def _defended(self, defence: Defence, reference: int | None) -> Artifact:
        """The attacker knows the defence, and puts it on her references too."""
        answers = self._answers(defence, reference)
        if not defence.memguard:
            return answers
        seed = derive(self.study.seed, "memguard", str(reference))
        spec = specs.GuardAnswers(answers=answers, budget=defence.memguard.budget, seed=seed)
        label = f"{answers.label}-budget{spec.budget:g}"
        return self.graph.add(spec, label=label, subject=self.graph.tasks[answers].subject)

    def compared(self, defence: Defence, position: int) -> specs.Compared:
        spec = specs.AuditAnswers(
            population=self.population,
            subgroups=self._subgroups(),
            target=self._defended(defence, None),
            references=[self._defended(defence, n) for n in range(self.study.references)],
            defence=defence.on_outputs,
            delta=defence.dp_sgd.delta if defence.dp_sgd else DELTA,
            title=f"{self.source.name}, defence {defence.name}",
            templates=templates_hash(),
        )
        words = re.sub(r"[^A-Za-z0-9.]+", "_", defence.name).strip("_.")[:60]
        return specs.Compared(
            name=defence.name,
            folder=f"{position + 1}-{words}",
            audit=self.graph.add(spec, label=words, subject=defence.name),
            claimed_epsilon=defence.dp_sgd.epsilon if defence.dp_sgd else None,
        )
