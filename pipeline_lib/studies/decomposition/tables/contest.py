"""The table of attacks that are built to transfer."""

from pipeline_lib.attacks.planning import Grid
from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS
from pipeline_lib.errors import PerturblabError
from pipeline_lib.studies.decomposition.experiments import (
    Experiments,
)
from pipeline_lib.studies.decomposition.roles import Group
from pipeline_lib.studies.decomposition.specs import DecompositionTable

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
        {"step": [0.5, 0.25, 1], "momentum": [0.8, 0.5, 0.9], "temperature": [0.5, 0.25, 1, 2]},
    ),
}


def transfer_attacks(experiments: Experiments) -> DecompositionTable:
    if experiments.study.roles.ensemble < 2:
        raise PerturblabError("transfer_attacks needs roles.ensemble of at least 2, to tune on.")
    models = experiments.pools[0].attackable[: 1 + experiments.study.roles.ensemble]
    tuned = {
        name: experiments.tune(models, method, grid) for name, (method, grid) in ENTRANTS.items()
    }
    attacks = {
        name: experiments.jobs.attack(models, method, tuned_options=tuned[name])
        for name, (method, _) in ENTRANTS.items()
    }
    groups = [Group(experiments.targets(pool).name, pool.held_out) for pool in experiments.pools]
    scored = experiments.evaluate(groups, attacks)
    columns = {"same architecture": groups[:1], "other architectures": groups[1:]}
    gradients = len(models) * experiments.study.attack.iterations
    return DecompositionTable(
        title="Attacks built to transfer",
        caption=f"On held-out models, from {gradients} gradients of {experiments.pools[0].name} "
        "per image at one epsilon. Only relay also aims at each model's own prediction, which "
        "lifts its fooling ratio on images that are already wrong; the success rate leaves those "
        "out. Tuned on other images and models:",
        keys=["measure", "attack", "models"],
        cells=[
            ((kind, name, column), scored.rate(name, *chosen, kind=kind))
            for kind in ("fooling ratio", "success rate")
            for name in attacks
            for column, chosen in columns.items()
            if chosen
        ],
        tuned_options=tuned,
    )
