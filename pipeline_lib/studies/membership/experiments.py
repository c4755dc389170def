"""The models, defences, fits and audits that tables are made from."""

from collections import defaultdict
from functools import cached_property

from pipeline_lib.audit.settings import OutputDefence
from pipeline_lib.data.content import table_hash
from pipeline_lib.data.sources import resolve
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.models.specs import Network
from pipeline_lib.settings import Precision
from pipeline_lib.studies.membership import specs
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.shuffle import Shuffle
from pipeline_lib.studies.membership.specs import Queried, RowSet
from pipeline_lib.studies.membership.variants import Run, Variant

PERCEPTRON = "pipeline_lib.models.perceptron:perceptron"


def _family(variant: Variant) -> str:
    """Names the runs that make one job. Those with a network take long, so they go apart."""
    words = ["surrogate" if variant.extracted else "target", f"{variant.f} f"]
    if variant.p == "network":
        words += ["non-linear p", f"z {variant.z}"]
    return ", ".join(words)


class Experiments:
    def __init__(self, graph: Graph, study: Membership, precision: Precision) -> None:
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
        )
        data = graph.add(spec, label=f"members{study.members}", subject=self.source.name)
        target = study.target
        if target.builder:
            builder = graph.code(target.builder, target.options)
            network = Network(builder=builder, options=target.options)
        else:
            hidden = target.model_dump(include={"hidden"})
            network = Network(builder=graph.code(PERCEPTRON), options=hidden)
        self.shuffles = [
            Shuffle(graph, study, number, data=data, network=network, precision=precision)
            for number in range(min(study.targets, study.repeats))
        ]

    def _shuffle_of(self, repeat: int) -> Shuffle:
        return self.shuffles[repeat % len(self.shuffles)]

    def _fit_family(self, family: str, runs: list[Run], repeat: int) -> Artifact:
        study, variant, shuffle = self.study, runs[0].variant, self._shuffle_of(repeat)
        budgets = sorted({run.budget for run in runs}) if variant.extracted else []
        spec = specs.FitAttacks(
            records=shuffle.records,
            shadow=shuffle.classifier("shadow", repeat),
            noise=None if variant.extracted else shuffle.target_noise,
            surrogates=[(budget, shuffle.surrogate(budget)) for budget in budgets],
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
        )

    def fits(self, repeats: dict[Run, int]) -> dict[Run, list[specs.Fit]]:
        """Fits each run so many times."""
        found = defaultdict(list)
        for repeat in range(max(repeats.values())):
            families, target = defaultdict(list), self._shuffle_of(repeat).number
            for run in sorted(run for run, count in repeats.items() if repeat < count):
                families[_family(run.variant)].append(run)
            for family, runs in families.items():
                file = self._fit_family(family, runs, repeat)
                for position, run in enumerate(runs):
                    found[run].append(specs.Fit(file=file, position=position, target=target))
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
        shuffle = self.shuffles[0]
        noise = shuffle.noise(role, [rows], number) if self.study.audit.defend_references else None
        return Queried(model=shuffle.classifier(role, number), noise=noise)

    @cached_property
    def audits(self) -> list[Artifact]:
        """Of the first target. Each repeat has its own split of the audited records."""
        study, numbers, shuffle = self.study, range(self.study.audit.references), self.shuffles[0]
        first = specs.AuditDefences(
            records=shuffle.records,
            target=Queried(model=shuffle.classifier("target"), noise=shuffle.target_noise),
            shadow=self._attackers_own("own_shadow", "shadowed"),
            references=[self._attackers_own("reference", "audited", n) for n in numbers],
            robustness=[
                shuffle.robustness("target"),
                *(shuffle.robustness("reference", number) for number in numbers),
            ],
            label_queries=study.audit.queries,
            defences=list(self.defences.values()),
            seed=study.seed,
            repeat=0,
        )
        return [
            self.graph.add(
                first.model_copy(update={"repeat": repeat}),
                label=f"target-split{repeat}",
                subject=f"{len(self.defences)} defences, on split {repeat}",
            )
            for repeat in range(study.repeats)
        ]


def memguard(budget: float) -> OutputDefence:
    return OutputDefence(kind="memguard", strength=budget)


def counted_targets(count: int) -> str:
    return "one target" if count == 1 else f"{count} targets"
