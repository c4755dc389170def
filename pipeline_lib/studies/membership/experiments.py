"""The models, defences, fits and audits that tables are made from."""

from collections import defaultdict
from functools import cached_property
from itertools import pairwise

from pipeline_lib.data.content import table_hash
from pipeline_lib.data.sources import resolve
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.models.specs import Network
from pipeline_lib.studies.membership import specs
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.specs import Identity, OutputDefence, Queried, RowSet
from pipeline_lib.studies.membership.variants import Run, Variant

PERCEPTRON = "pipeline_lib.models.perceptron:perceptron"
TRAINING_ROWS: dict[specs.Role, RowSet] = {
    "target": "members",
    "shadow": "members",  # As the slides say.
    "own_shadow": "shadow_members",
    "reference": "audited",
}
# For the estimate shown before a run: one AVX2 core, per weight and record, and per logistic step.
SECONDS_PER_WEIGHT, SECONDS_PER_STEP = 6e-11, 5e-5


def _seconds(hidden: list[int], records: float) -> float:
    return SECONDS_PER_WEIGHT * records * sum(a * b for a, b in pairwise([100, *hidden, 30]))


def _family(variant: Variant) -> str:
    """Names the runs that make one job. Those with a network take long, so they go apart."""
    words = ["surrogate" if variant.extracted else "target", f"{variant.f} f"]
    if variant.p == "network":
        words += ["non-linear p", f"z {variant.z}"]
    return ", ".join(words)


class Experiments:
    def __init__(self, graph: Graph, study: Membership) -> None:
        self.graph, self.study = graph, study
        self.source = resolve(
            graph,
            study.data,
            names=("location30", "digits"),
            content_hash=lambda path: table_hash(path, graph.hashes),
        )
        spec = specs.ReadRecords(
            source=self.source,
            label_column=study.label_column,
            ignore_columns=sorted(study.ignore_columns),
            members=study.members,
            seed=study.seed,
        )
        self.records = graph.add(spec, label=f"members{study.members}", subject=self.source.name)
        target = study.target
        if target.builder:
            builder = graph.code(target.builder, target.options)
            self.network = Network(builder=builder, options=target.options)
        else:
            hidden = target.model_dump(include={"hidden"})
            self.network = Network(builder=graph.code(PERCEPTRON), options=hidden)

    def classifier(self, role: specs.Role, number: int = 0) -> Artifact:
        study = self.study
        spec = specs.TrainClassifier(
            records=self.records,
            rows=TRAINING_ROWS[role],
            network=self.network,
            descent=study.target,
            identity=Identity(seed=study.seed, role=role, number=number),
        )
        return self.graph.add(
            spec,
            label=f"{role}{number}",
            subject=f"{role.replace('_', ' ')} model {number}",
            core_seconds=_seconds(study.target.hidden, study.members * study.target.epochs),
        )

    def noise(self, role: specs.Role, rows: list[RowSet], number: int = 0) -> Artifact:
        """What MemGuard would add to one model's outputs on `rows`."""
        study, model = self.study, self.classifier(role, number)
        spec = specs.Defend(
            records=self.records,
            model=model,
            identity=Identity(seed=study.seed, role=role, number=number),
            rows=rows,
            classifier=study.defence,
        )
        return self.graph.add(
            spec,
            label=model.label,
            subject=self.graph.tasks[model].subject,
            core_seconds=_seconds(study.defence.hidden, 6 * study.members * study.defence.epochs),
        )

    @cached_property
    def target_noise(self) -> Artifact:
        return self.noise("target", ["audited", "public"])

    def surrogate(self, budget: float) -> Artifact:
        study = self.study
        spec = specs.Extract(
            records=self.records,
            noise=self.target_noise,
            budget=budget,
            rows=study.extraction.queries,
            network=self.network,
            descent=study.extraction,
            identity=Identity(seed=study.seed, role="surrogate"),
        )
        return self.graph.add(
            spec,
            label=f"surrogate-budget{budget:g}",
            subject=f"budget {budget:g}",
            core_seconds=_seconds(study.target.hidden, study.members * study.extraction.epochs),
        )

    @cached_property
    def release(self) -> Artifact:
        study = self.study
        spec = specs.Release(
            records=self.records,
            shadow=self.classifier("own_shadow"),
            noise=self.target_noise,
            own_attack=study.own_attack,
            budgets=study.budgets,
            seed=study.seed,
        )
        seconds = _seconds(study.own_attack.hidden, study.members * study.own_attack.epochs)
        subject = f"{len(study.budgets)} budgets"
        return self.graph.add(spec, label="target", subject=subject, core_seconds=seconds)

    def _fit_seconds(self, variant: Variant) -> float:
        study = self.study
        records = study.members * study.smoothing.epochs * (4 if variant.augment else 1)
        draws = study.smoothing.training_samples if variant.z == "expected" else 1
        p = _seconds(study.smoothing.hidden, records) if variant.p == "network" else 0
        f = _seconds(study.own_attack.hidden, records * draws) if variant.f == "network" else 0
        return p + f + SECONDS_PER_STEP * records / study.smoothing.batch_size

    def _fit_family(self, family: str, runs: list[Run], repeat: int) -> Artifact:
        study, variant = self.study, runs[0].variant
        budgets = sorted({run.budget for run in runs}) if variant.extracted else []
        spec = specs.FitAttacks(
            records=self.records,
            shadow=self.classifier("shadow", repeat),
            noise=None if variant.extracted else self.target_noise,
            surrogates=[(budget, self.surrogate(budget)) for budget in budgets],
            runs=runs,
            fit=study.smoothing,
            network_f=study.own_attack if variant.f == "network" else None,
            seed=study.seed,
            repeat=repeat,
        )
        return self.graph.add(
            spec,
            label=f"{family.replace(', ', '-')}-repeat{repeat}",
            subject=f"{len(runs)} attacks on the {family}, repeat {repeat}",
            core_seconds=sum(self._fit_seconds(run.variant) for run in runs),
        )

    def fits(self, repeats: dict[Run, int]) -> dict[Run, list[specs.Fit]]:
        """Fits each run so many times."""
        found = defaultdict(list)
        for repeat in range(max(repeats.values())):
            families = defaultdict(list)
            for run in sorted(run for run, count in repeats.items() if repeat < count):
                families[_family(run.variant)].append(run)
            for family, runs in families.items():
                file = self._fit_family(family, runs, repeat)
                for position, run in enumerate(runs):
                    found[run].append(specs.Fit(file=file, position=position))
        return found

    @cached_property
    def defences(self) -> dict[str, OutputDefence]:
        """By name: MemGuard at each budget, budget 0 among them, and the simple defences."""
        simple = self.study.audit
        named = {
            f"MemGuard, budget {budget:g}" if budget else "none": memguard(budget)
            for budget in [*self.study.budgets, 0.0]
        }
        return named | {
            f"top {simple.top_k}": OutputDefence(kind="top k", strength=simple.top_k),
            f"rounded to {10**-simple.decimals:g}": OutputDefence(
                kind="rounding", strength=simple.decimals
            ),
            f"temperature {simple.temperature:g}": OutputDefence(
                kind="temperature", strength=simple.temperature
            ),
            "label only": OutputDefence(kind="label only"),
        }

    def position(self, defence: OutputDefence) -> int:
        return list(self.defences.values()).index(defence)

    def _attackers_own(self, role: specs.Role, rows: RowSet, number: int = 0) -> Queried:
        noise = self.noise(role, [rows], number) if self.study.audit.defend_references else None
        return Queried(model=self.classifier(role, number), noise=noise)

    @cached_property
    def audits(self) -> list[Artifact]:
        """One for each repeat, which has its own split of the audited records."""
        study, numbers = self.study, range(self.study.audit.references)
        first = specs.AuditDefences(
            records=self.records,
            target=Queried(model=self.classifier("target"), noise=self.target_noise),
            shadow=self._attackers_own("own_shadow", "shadowed"),
            references=[self._attackers_own("reference", "audited", n) for n in numbers],
            defences=list(self.defences.values()),
            seed=study.seed,
            repeat=0,
        )
        return [
            self.graph.add(
                first.model_copy(update={"repeat": repeat}),
                label=f"target-split{repeat}",
                subject=f"{len(self.defences)} defences, on split {repeat}",
                core_seconds=4 * len(self.defences) * study.members / 1000,
            )
            for repeat in range(study.repeats)
        ]


def memguard(budget: float) -> OutputDefence:
    return OutputDefence(kind="memguard", strength=budget)
