"""The table of attacks that are built to transfer."""

from dataclasses import replace

from pipeline_lib.attacks.planning import Grid
from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.errors import PerturblabError
from pipeline_lib.studies.decomposition.experiments import (
    Evaluation,
    Experiments,
)
from pipeline_lib.studies.decomposition.roles import Group
from pipeline_lib.studies.decomposition.specs import DecompositionTable
from pipeline_lib.studies.decomposition.tables.shared import attack_name, each_model

STEPS: list[int | float] = [2.5, 1, 1.5, 4, 6, 10]
# Each entrant of `transfer_attacks`: its function, and the values that tuning may choose from.
ENTRANTS: dict[str, tuple[str, Grid]] = {
    "iFGSM": (BUILT_IN_ATTACKS["ifgsm"], {"step": STEPS}),
    "recombination": (
        "pipeline_lib.attacks.methods:recombination",
        {"step": STEPS, "ratio": [2, 1, 1.5, 4, 8]},
    ),
    "MI-FGSM": (BUILT_IN_ATTACKS["mifgsm"], {"step": STEPS, "momentum": [0.5, 0.25, 0.75, 1]}),
    "DI-FGSM": (
        BUILT_IN_ATTACKS["difgsm"],
        {"step": STEPS, "momentum": [0.5, 0, 1], "probability": [0.3, 0.1, 0.5, 0.8]},
    ),
    "relay": (
        BUILT_IN_ATTACKS["relay"],
        {
            "step": [0.5, 0.25, 1],
            "momentum": [0.85, 0.5],
            "temperature": [1, 0.5, 0.25],
            "variety": [0, 0.3],
            "sharpness": [2, 0],
        },
    ),
}


def _contest(experiments: Experiments) -> tuple[Evaluation, list[Group], dict[str, Artifact]]:
    """The scores, the held-out models of each architecture, and each entrant's tuning."""
    if experiments.study.roles.ensemble < 2:
        raise PerturblabError("transfer_attacks needs roles.ensemble of at least 2, to tune on.")
    models = experiments.pools[0].attackable[: 1 + experiments.study.roles.ensemble]
    jobs, attack = replace(experiments.jobs, targeted=False), experiments.study.attack
    tuned = {
        name: experiments.tune(models, method, grid) for name, (method, grid) in ENTRANTS.items()
    }
    attacks = {
        name: jobs.attack(models, method, tuned_options=tuned[name])
        for name, (method, _) in ENTRANTS.items()
    }
    if (attack.method, attack.options, attack.targeted) != ("ifgsm", {}, False):
        attacks[f"{attack.method} as configured"] = experiments.attack(models)
    groups = [Group(experiments.targets(pool).name, pool.held_out) for pool in experiments.pools]
    return experiments.evaluate(groups, attacks), groups, tuned


def transfer_attacks(experiments: Experiments) -> DecompositionTable:
    (scored, groups, tuned), study = _contest(experiments), experiments.study
    columns = {"same architecture": groups[:1], "other architectures": groups[1:]}
    gradients = (1 + study.roles.ensemble) * study.attack.iterations
    own = f" As configured: {attack_name(study.attack)}, with the gradients that it takes."
    return DecompositionTable(
        title="Attacks built to transfer",
        caption=f"On held-out models, from {gradients} gradients of {experiments.pools[0].name} "
        "per image. The success rate counts the images that a model gets right, and "
        f"the fooling ratio all.{own * (len(scored.perturbations) > len(tuned))}",
        keys=["measure", "attack", "models"],
        cells=[
            ((kind, name, column), scored.rate(name, *chosen, kind=kind))
            for kind in ("success rate", "fooling ratio")
            for name in scored.perturbations
            for column, chosen in columns.items()
            if chosen
        ],
        tuned_options=tuned,
    )


def by_model(experiments: Experiments) -> DecompositionTable:
    scored, groups, _ = _contest(experiments)
    return DecompositionTable(
        title="Attacks built to transfer, for each held-out model",
        caption="Success rates, among the images that the model gets right.",
        keys=["model", "attack"],
        cells=each_model(scored, groups),
    )
