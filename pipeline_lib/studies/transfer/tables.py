"""Each table of the study, with the experiments that fill it."""

from collections.abc import Callable

from pipeline_lib.attacks.naming import in_words
from pipeline_lib.attacks.specs import Perturbation
from pipeline_lib.reporting.declared import Labels
from pipeline_lib.studies.transfer.experiments import Experiments, scaled
from pipeline_lib.studies.transfer.specs import MEAN, Cost, Kind, Measure, Rate, TransferTable

Cells = list[tuple[Labels, Measure]]
PARTS = (
    "The part along data is the projection on that direction, image by image, and the rest is "
    "what remains. The two are neither rescaled nor rounded."
)


def _success(targeted: bool) -> str:
    result = "takes for their target class" if targeted else "gets wrong"
    return f"The success rate is the share of the images that a victim got right, and now {result}."


def transfer(experiments: Experiments) -> TransferTable:
    study, cells = experiments.study, Cells()
    kinds: list[Kind] = ["success rate", "error rate"]
    kinds += ["target rate"] if study.targeted else []
    for attack in study.attacks:
        delta = experiments.attack(attack)
        cells += [
            (
                (attack.title, victim.name, kind),
                Rate(kind=kind, targeted=study.targeted, scored=[scored], attack=delta.file),
            )
            for victim, scored in zip(experiments.victims, experiments.score(delta), strict=True)
            for kind in kinds
        ]
    named = [
        f" {attack.name + ' is' if attack.name else 'Settings:'} "
        f"{in_words(attack.method, attack.options)}."
        for attack in study.attacks
        if attack.name or attack.options
    ]
    others = "error and target rates count" if study.targeted else "error rate counts"
    return TransferTable(
        title="Transfer to each victim",
        caption=f"On 8-bit images. {_success(study.targeted)} The {others} all images."
        + "".join(named),
        keys=["attack", "victim", "measure"],
        cells=cells,
    )


def budget(experiments: Experiments) -> TransferTable:
    study, cells = experiments.study, Cells()
    for attack in study.attacks:
        multiples = sorted({*(study.budgets if attack.budgets is None else attack.budgets)} - {1})
        runs = {experiments.attack(scaled(attack, each)): each for each in multiples}
        runs[experiments.attack(attack)] = 1
        for delta, multiple in sorted(runs.items(), key=lambda run: run[1]):
            measures: dict[str, Measure] = {
                "gradients": Cost(name="gradients", attack=delta.file),
                "seconds": Cost(name="seconds", attack=delta.file),
                "success rate": Rate(
                    kind="success rate",
                    targeted=study.targeted,
                    scored=experiments.score(delta),
                    attack=delta.file,
                ),
            }
            cells += [((attack.title, f"{multiple:g}", name), measures[name]) for name in measures]
    return TransferTable(
        title="Success against gradients spent",
        caption="The budget is a multiple of the attack's own gradients. Gradients and seconds "
        "(of one core, or of the GPU) are for each image, and the success rate is the mean over "
        "the victims.",
        keys=["attack", "budget", "measure"],
        cells=cells,
    )


def _parts(
    experiments: Experiments,
    name: str,
    whole: Perturbation,
    along: Perturbation | None,
    *,
    targeted: bool,
) -> Cells:
    """A row for each victim and their mean, and a column for each part."""
    scores, cosines = {"whole": experiments.score(whole)}, None
    if along:
        parts = experiments.split(whole, along)
        cosines = parts.pop("cosine").file
        scores |= {part: experiments.score(parts[part], in_8_bits=False) for part in parts}
    rows = [(victim.name, slice(n, n + 1)) for n, victim in enumerate(experiments.victims)]
    return [
        (
            (name, row, part),
            Rate(kind="success rate", targeted=targeted, scored=scored[chosen], cosines=cosines),
        )
        for row, chosen in [*rows, (MEAN, slice(None))]
        for part, scored in scores.items()
    ]


def _further(experiments: Experiments) -> str:
    return ", ".join(model.name for model in experiments.further)


def components(experiments: Experiments) -> TransferTable:
    study, cells = experiments.study, Cells()
    data = experiments.attack(study.direction, experiments.further)
    for attack in study.attacks:
        cells += _parts(
            experiments, attack.title, experiments.attack(attack), data, targeted=study.targeted
        )
    cells += _parts(experiments, "data direction", data, None, targeted=study.targeted)
    return TransferTable(
        title="Where the transfer comes from",
        caption=f"Success rates. The data direction is {study.direction.title} on "
        f"{_further(experiments)}, which are neither surrogates nor victims. {PARTS}",
        keys=["attack", "victim", "part"],
        cells=cells,
    )


def universal(experiments: Experiments) -> TransferTable:
    data = experiments.universal(experiments.further) if experiments.further else None
    whole = experiments.universal(experiments.surrogates)
    cells = _parts(experiments, "universal", whole, data, targeted=False)
    caption = "Success rates of one untargeted perturbation for all images, fitted on others."
    if data:
        cells += _parts(experiments, "data direction", data, None, targeted=False)
        caption += f" The data direction is such a one for {_further(experiments)}. {PARTS}"
    return TransferTable(
        title="Universal perturbations",
        caption=caption,
        keys=["attack", "victim", "part"],
        cells=cells,
    )


TABLES: dict[str, Callable[[Experiments], TransferTable]] = {
    "transfer": transfer,
    "transfer_budget": budget,
    "transfer_components": components,
    "transfer_universal": universal,
}
# The setting without which a table is not made.
NEEDS = {"transfer_components": "further_models", "transfer_universal": "universal"}
