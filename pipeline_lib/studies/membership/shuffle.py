"""One shuffle of the records: its target, and the other models that go with that target."""

from functools import cached_property

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.models.specs import Network
from pipeline_lib.seeds import derive
from pipeline_lib.settings import Precision
from pipeline_lib.studies.membership import specs
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.specs import Identity, RowSet

TRAINING_ROWS: dict[specs.Role, RowSet] = {
    "target": "members",
    "shadow": "members",  # As the slides say.
    "own_shadow": "shadow_members",
    "reference": "audited",
}


class Shuffle:
    def __init__(
        self,
        graph: Graph,
        study: Membership,
        number: int,
        *,
        data: Artifact,
        network: Network,
        precision: Precision,
    ) -> None:
        self.graph, self.study, self.number = graph, study, number
        self.network, self.precision = network, precision
        self.seed = derive(study.seed, "target", number) if number else study.seed
        self.records = specs.Records(file=data, members=study.members, seed=self.seed)

    def classifier(self, role: specs.Role, number: int = 0) -> Artifact:
        spec = specs.TrainClassifier(
            records=self.records,
            rows=TRAINING_ROWS[role],
            network=self.network,
            descent=self.study.target,
            precision=self.precision,
            identity=Identity(seed=self.seed, role=role, number=number),
        )
        label, subject = f"target{self.number}", f"target {self.number}"
        if role != "target":
            label = f"{role}{number}-{label}"
            subject = f"{role.replace('_', ' ')} model {number} of {subject}"
        return self.graph.add(spec, label=label, subject=subject)

    def noise(self, role: specs.Role, rows: list[RowSet], number: int = 0) -> Artifact:
        """What MemGuard would add to one model's outputs on `rows`."""
        model = self.classifier(role, number)
        spec = specs.Defend(
            records=self.records,
            model=model,
            identity=Identity(seed=self.seed, role=role, number=number),
            rows=rows,
            classifier=self.study.defence,
        )
        return self.graph.add(spec, label=model.label, subject=self.graph.tasks[model].subject)

    def robustness(self, role: specs.Role, number: int = 0) -> Artifact:
        model = self.classifier(role, number)
        spec = specs.QueryLabels(
            records=self.records,
            model=model,
            is_reference=role == "reference",
            queries=self.study.audit.queries,
            precision=self.precision,
        )
        return self.graph.add(spec, label=model.label, subject=self.graph.tasks[model].subject)

    @cached_property
    def target_noise(self) -> Artifact:
        return self.noise("target", ["audited", "public"])

    def surrogate(self, budget: float) -> Artifact:
        spec = specs.Extract(
            records=self.records,
            noise=self.target_noise,
            budget=budget,
            rows=self.study.extraction.queries,
            network=self.network,
            descent=self.study.extraction,
            precision=self.precision,
            identity=Identity(seed=self.seed, role="surrogate"),
        )
        return self.graph.add(
            spec,
            label=f"surrogate-budget{budget:g}-target{self.number}",
            subject=f"budget {budget:g}, from target {self.number}",
        )

    @cached_property
    def release(self) -> Artifact:
        spec = specs.Release(
            records=self.records,
            shadow=self.classifier("own_shadow"),
            noise=self.target_noise,
            own_attack=self.study.own_attack,
            budgets=self.study.budgets,
            seed=self.seed,
        )
        subject = f"the outputs of target {self.number} at {len(spec.budgets)} budgets"
        return self.graph.add(spec, label=f"target{self.number}", subject=subject)
