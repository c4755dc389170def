"""What the declarations of several tables share."""

from pathlib import Path

from pipeline_lib.attacks.naming import in_words
from pipeline_lib.attacks.settings import AttackSettings
from pipeline_lib.reporting.declared import Labels
from pipeline_lib.studies.decomposition.experiments import (
    Evaluation,
    Experiments,
)
from pipeline_lib.studies.decomposition.roles import Group
from pipeline_lib.studies.decomposition.specs import DecompositionTable, Measure

PUBLISHED = Path(__file__).parents[1] / "published.csv"
FOOLING = "Fooling ratios; intervals resample images and models."
Cells = list[tuple[Labels, Measure]]


def has_the_papers_attack(experiments: Experiments) -> bool:
    attack = experiments.study.attack
    return (attack.method, attack.norm, attack.targeted) == ("ifgsm", "linf", False)


def attack_name(attack: AttackSettings) -> str:
    return "targeted " * attack.targeted + in_words(attack.method, attack.options)


def cited(
    experiments: Experiments, table: DecompositionTable, id: str, position: int = 0
) -> DecompositionTable:
    """The paper's figures belong to its ResNet18 (first) and DenseNet121 (second) under iFGSM."""
    builder = experiments.study.architectures[position].builder
    same = builder == ("resnet18", "densenet121")[position]
    return table.cite(PUBLISHED, id) if same and has_the_papers_attack(experiments) else table


def by_group(scored: Evaluation, groups: list[Group], *labels: str) -> Cells:
    """A row for each perturbation, and a column for each group of models."""
    return [
        ((*labels, name, group.name), scored.rate(name, group))
        for name in scored.perturbations
        for group in groups
    ]


def each_model(scored: Evaluation, groups: list[Group]) -> Cells:
    """A row for each model, and a column for the success of each perturbation."""
    return [
        ((model.name, name), scored.rate(name, Group(model.name, [model]), kind="success rate"))
        for group in groups
        for model in group.models
        for name in scored.perturbations
    ]
